package main

import (
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/topics"
)

func newProduce() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "produce --brokers HOST:PORT --topic TOPIC FILE...",
		Short:   "Publish files, folders or standard input (-) to a topic as Arrow, JSON or Avro messages",
		Example: "  otstream produce --brokers 127.0.0.1:9092 --topic gas.target training.parquet\n  otstream produce --brokers 127.0.0.1:9092 --topic gas.labels lab-results.csv",
		Args:    cobra.MinimumNArgs(1),
	}
	var o topics.ProduceOptions
	cmd.Flags().StringVar(&o.Topic, "topic", "", "the topic, which is created if it is missing")
	cmd.Flags().IntVar(&o.Rows, "rows", 128, "the most rows in a message; with messages.format json it is 1 unless given, and with avro always")
	fileFlags(cmd, &o.Read)
	require(cmd, "topic")
	defer func() {
		cmd.Flag("by").Usage = "send the rows of each value of this column together, with it as the record's key"
		cmd.Flag("features").Usage = "the fleet's features; a JSON object that holds one, as with 'fields.*', is sent as a struct and not as text"
	}()
	return action(cmd, []string{"brokers", "partitions", "by", "features"}, func(c call) error {
		if o.Files = c.args; c.cfg.Messages.Format == "json" && !cmd.Flags().Changed("rows") {
			o.Rows = 1
		}
		var counts topics.Counts
		err := c.withProgress("publishing", func(p dataset.Progress) (err error) {
			o.Progress = p
			counts, err = topics.Produce(c.Context(), c.cfg, o, c.log)
			return err
		})
		return c.done(err, "published %d rows in %d messages to %s", counts.Rows, counts.Messages, o.Topic)
	})
}
