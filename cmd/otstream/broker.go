package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/broker"
)

func newBroker() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Run the embedded broker, a stand-in for Kafka on one host",
		Long: `Run the embedded broker and print its address. It is a test double of Kafka, for
trying otstream out and for a single host: no replication, no authentication.
It keeps every record unless embedded.retention is set.`,
		Example: "  otstream broker --dir broker-data\n  otstream broker --dir broker-data --set embedded.retention=168h",
	}
	return action(cmd, []string{"listen", "dir"}, func(c call) error {
		embedded, err := startBroker(c)
		if err != nil {
			return err
		}
		defer embedded.Close()
		fmt.Fprintln(c.OutOrStdout(), embedded.Addr())
		<-c.Context().Done()
		return nil
	})
}

func startBroker(c call) (*broker.Broker, error) {
	embedded, err := broker.Start(broker.Options{Listen: config.Listen(c.cfg.Embedded.Listen), Dir: c.cfg.Embedded.Dir, Retention: c.cfg.Embedded.Retention})
	if err != nil {
		return nil, err
	}
	c.log.Info("started the embedded broker", zap.String("address", embedded.Addr()), zap.Bool("keeps_data", c.cfg.Embedded.Dir != ""))
	return embedded, nil
}
