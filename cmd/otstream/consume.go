package main

import (
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/pipeline"
)

func newConsume() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "consume --brokers HOST:PORT --topic TOPIC --out FILE",
		Short:   "Write a topic's rows to a file, without repeats",
		Example: "  otstream consume --brokers 127.0.0.1:9092 --topic gas.mapped --out mapped.parquet",
	}
	var o pipeline.ConsumeOptions
	cmd.Flags().StringVar(&o.Topic, "topic", "", "the topic")
	cmd.Flags().StringVar(&o.Out, "out", "", "the `file` to write; its extension gives its format")
	cmd.Flags().BoolVar(&o.Follow, "follow", false, "read on past the topic's end, until interrupted")
	require(cmd, "topic", "out")
	return action(cmd, []string{"brokers"}, func(c call) error {
		counts, err := pipeline.Consume(c.Context(), c.cfg, o, c.log)
		return c.done(err, "wrote %d rows from %d messages to %s, and dropped %d repeats", counts.Rows, counts.Messages, o.Out, counts.Repeats)
	})
}
