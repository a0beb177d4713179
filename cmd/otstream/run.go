package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/pipeline"
)

// ballastBytes raises the heap at which Go collects. A worker's live heap is a
// few messages, so it would otherwise collect, and hand pages back to the
// system, every few messages. The ballast itself is never touched.
const ballastBytes = 48 << 20

// keyedGCPercent lets the heap grow by half between collections, where Go would double it.
// Keys are most of it and hold few pointers, so collecting more often costs little.
const keyedGCPercent = 50

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a worker: map NAME.source onto NAME.target, and publish NAME.mapped",
		Long: `Run a worker. Workers of one name share the source's partitions and one map.
Missing topics are created. Without brokers, the embedded one is started too.`,
		Example: "  otstream run --brokers 127.0.0.1:9092 --name gas --label label --http 8080",
	}
	flags := []string{
		"brokers", "name", "label", "response", "id", "bag", "by", "features", "ignore", "missing", "missing-value", "max-move", "keep-raw", "annotate",
		"partitions", "from", "http", "model", "map-only",
	}
	return action(cmd, flags, func(c call) error {
		if len(c.cfg.Brokers) == 0 {
			embedded, err := startBroker(c)
			if err != nil {
				return err
			}
			defer embedded.Close()
			c.cfg.Brokers = []string{embedded.Addr()}
		}
		if c.cfg.By != "" && os.Getenv("GOGC") == "" {
			defer debug.SetGCPercent(debug.SetGCPercent(keyedGCPercent))
		}
		defer runtime.KeepAlive(make([]byte, ballastBytes))
		return pipeline.Run(c.Context(), c.cfg, c.log)
	})
}
