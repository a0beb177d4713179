package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/topics"
)

func newConsume() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "consume --brokers HOST:PORT --topic TOPIC --out FILE",
		Short:   "Write a topic's rows to a file, without repeats",
		Example: "  otstream consume --brokers 127.0.0.1:9092 --topic gas.mapped --out mapped.parquet",
	}
	var o topics.ConsumeOptions
	cmd.Flags().StringVar(&o.Topic, "topic", "", "the topic")
	cmd.Flags().StringVar(&o.Out, "out", "", "the `file` to write, or - for standard output")
	cmd.Flags().StringVar(&o.OutFormat, "out-format", "", "the `format` of standard output, such as csv or arrows")
	cmd.Flags().BoolVar(&o.Follow, "follow", false, "read on past the topic's end, until interrupted")
	cmd.Flags().BoolVar(&o.Annotate, "annotate", false, "add each row's model and origin, as the columns otstream_model and otstream_origin")
	escapeFlag(cmd, &o.EscapeFormulas)
	require(cmd, "topic", "out")
	return action(cmd, []string{"brokers"}, func(c call) error {
		o.Stdout = c.OutOrStdout()
		var counts topics.Counts
		err := c.withProgress("reading", func(p dataset.Progress) (err error) {
			o.Progress = p
			counts, err = topics.Consume(c.Context(), c.cfg, o, c.log)
			return err
		})
		if err == nil {
			out, name := c.resultsOf(o.Out)
			if counts.MoreFiles > 0 {
				name += fmt.Sprintf(" and %d more beside it for other columns", counts.MoreFiles)
			}
			fmt.Fprintf(out, "wrote %d rows from %d messages to %s, and dropped %d repeats\n", counts.Rows, counts.Messages, name, counts.Repeats)
		}
		return err
	})
}
