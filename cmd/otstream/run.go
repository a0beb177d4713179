package main

import (
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/pipeline"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a worker: map NAME.source onto NAME.target, and publish NAME.mapped",
		Long: `Run a worker. Workers of one name share the source's partitions and one map.
Missing topics are created. Without brokers, the embedded one is started too.`,
		Example: "  otstream run --brokers 127.0.0.1:9092 --name gas --label label --http 8080",
	}
	flags := []string{"brokers", "name", "label", "bag", "features", "ignore", "missing", "partitions", "from", "http", "model", "map-only"}
	return action(cmd, flags, func(c call) error {
		if len(c.cfg.Brokers) == 0 {
			embedded, err := startBroker(c)
			if err != nil {
				return err
			}
			defer embedded.Close()
			c.cfg.Brokers = []string{embedded.Addr()}
		}
		return pipeline.Run(c.Context(), c.cfg, c.log)
	})
}
