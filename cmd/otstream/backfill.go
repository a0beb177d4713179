package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/topics"
)

func newBackfill() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backfill --brokers HOST:PORT --name NAME --model MODEL",
		Short: "Map a stretch of a fleet's source topic with one model, and exit",
		Long: `Map a stretch of a fleet's source topic with one model, into a topic of its own.
It joins no group and writes no state, so the live fleet is left alone. Run again
after an interruption, it publishes only what is missing. A model file with keys
maps by them; with --by, any other model gets the fleet's keys as they are now.

A position is earliest, latest, a time (2025-03-01 or 2025-03-01T12:00:00Z; UTC
unless it has a zone), one offset for all partitions, or one for each (0=120,1=95).`,
		Example: "  otstream backfill --brokers 127.0.0.1:9092 --name gas --model current --from 2025-03-01 --to 2025-04-01",
	}
	var o topics.BackfillOptions
	flags := cmd.Flags()
	flags.StringVar(&o.Model, "model", "", "a `model` file, a version that the fleet keeps, or current")
	flags.StringVar(&o.From, "from", "earliest", "the first `position` to map")
	flags.StringVar(&o.To, "to", "latest", "the first `position` not to map")
	flags.StringVar(&o.Topic, "topic", "", "the `topic` to write, with dead letters in TOPIC.dead (default: NAME.backfill)")
	require(cmd, "model")
	return action(cmd, []string{"brokers", "name", "by", "missing", "missing-value", "max-move", "keep-raw", "annotate"}, func(c call) error {
		var r topics.BackfillResult
		err := c.withProgress("mapping", func(p dataset.Progress) (err error) {
			o.Progress = p
			r, err = topics.Backfill(c.Context(), c.cfg, o, c.log)
			return err
		})
		if err != nil {
			return err
		}
		out := c.OutOrStdout()
		fmt.Fprintf(out, "mapped %d rows of %d messages to %s with model %s\n", r.Rows, r.Messages, r.Topic, r.Version)
		if r.Present > 0 {
			fmt.Fprintf(out, "resumed: an earlier run had published %d of the records\n", r.Present)
		}
		if r.DeadLetters > 0 {
			fmt.Fprintf(out, "sent %d dead letters to %s\n", r.DeadLetters, r.DeadTopic)
		}
		return nil
	})
}
