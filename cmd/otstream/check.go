package main

import (
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/topics"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Report every fault of the settings, and test the brokers and topics",
		Long: `Report every fault of the settings, and test the brokers and topics. Nothing is changed:
the cluster is only asked whether it would create the topics that are missing. The report
ends with the topics and ACLs that workers need if they may not create topics.`,
		Example: "  otstream check --config otstream.yaml",
	}
	return action(cmd, []string{"brokers", "name", "label", "response", "id", "bag", "by", "features", "ignore"}, func(c call) error {
		return topics.Check(c.Context(), c.cfg, c.log, c.OutOrStdout())
	})
}
