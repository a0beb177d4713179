package main

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/topics"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say how a fleet is doing, and what to do next",
		Long: `Say how a fleet is doing, and what to do next, with the facts of the live page. It reads
them from Kafka, so it needs no worker, and changes nothing. It exits with 0 if it could
read them, however the fleet is doing: in JSON, "level" and "code" say that.`,
		Example: "  otstream status --brokers 127.0.0.1:9092 --name gas",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with the histories and the histograms")
	return action(cmd, []string{"brokers", "name"}, func(c call) error {
		s, err := topics.Status(c.Context(), c.cfg, c.log)
		switch {
		case s == nil:
			return err
		case *asJSON:
			return errors.Join(err, json.NewEncoder(c.OutOrStdout()).Encode(s))
		}
		return errors.Join(err, s.WriteText(c.OutOrStdout()))
	})
}
