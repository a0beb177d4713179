package topics

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/monitor"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Status reads how a fleet is doing, and writes nothing. If no broker answers it
// returns both the error and a status that says so, and after any other error none.
func Status(ctx context.Context, cfg config.Config, log *zap.Logger) (*status.Status, error) {
	facts := monitor.Blank(&cfg)
	client, err := cluster.Dial(ctx, cfg, log)
	if errors.Is(err, kafkaio.ErrUnreachable) {
		facts.Silent = true
		return new(status.Of(facts)), err
	} else if err != nil {
		return nil, err
	}
	defer client.Close()
	store, err := cluster.OpenExisting(ctx, client, cfg)
	if err != nil {
		return nil, err
	}
	reading, cancel := context.WithTimeout(ctx, monitor.ReadPatience)
	defer cancel()
	if facts, err = monitor.Read(reading, client, &cfg, store.CatchUp); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the brokers have not answered for group %s within %v", cfg.Group, monitor.ReadPatience)
	} else if err != nil {
		return nil, err
	}
	return new(status.Of(facts)), nil
}
