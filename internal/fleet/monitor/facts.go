// Package monitor does the I/O of package status: it asks Kafka for a fleet's facts, and writes a worker's reports.
package monitor

import (
	"context"
	"strings"
	"time"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Blank returns the facts that the resolved settings give.
func Blank(cfg *config.Config) status.Facts {
	t := cfg.Topics
	usual := config.Config{Name: cfg.Name}.Resolved().Topics
	ownTopics := t.Source != usual.Source || t.Target != usual.Target || t.State != usual.State || t.Models != usual.Models || t.Keys != usual.Keys
	return status.Facts{
		Time: time.Now(), Fleet: cfg.Name, Group: cfg.Group, Brokers: cfg.Brokers, Topics: status.Topics{Source: t.Source, Target: t.Target, Dead: t.Dead},
		NeedsSettings: ownTopics || cfg.TLS.Enabled || cfg.SASL.Mechanism != "",
	}
}

// Read asks for the facts, and writes nothing. It calls view last, so that a worker that has left the group has withdrawn its report.
func Read(ctx context.Context, client *kafkaio.Client, cfg *config.Config, view func(context.Context) (*state.View, error)) (status.Facts, error) {
	f := Blank(cfg)
	group, err := client.Inspect(ctx, cfg.Group, cfg.Topics.Source)
	if err != nil {
		return f, err
	}
	if f.View, err = view(ctx); err != nil {
		return f, err
	}
	f.Rebalancing, f.Partitions, f.Source = group.Rebalancing, len(group.Committed), map[int]protocol.Offsets{}
	for _, m := range group.Members {
		f.Members = append(f.Members, status.Member{ID: m.ID, Host: strings.TrimPrefix(m.Host, "/"), Partitions: m.Partitions})
	}
	for id, e := range group.Extents {
		f.Source[id] = protocol.Offsets{First: e.First, Committed: group.Committed[id].Next, End: e.End}
	}
	if c := join.Count(f.View, f.Time); c != (join.Counts{}) {
		f.LateLabels = c.ByState()
	}
	if !f.View.Reference().Found() {
		f.TargetEmpty, err = isEmpty(ctx, client, cfg.Topics.Target, f.View.Reset().TargetFrom)
	}
	return f, err
}

// isEmpty reports whether a topic is known to have no message from some offsets on.
func isEmpty(ctx context.Context, client *kafkaio.Client, topic string, from map[int]int64) (bool, error) {
	extents, partitions, err := client.Extents(ctx, topic)
	for id, e := range extents {
		if e.End > max(e.First, from[id]) {
			return false, nil
		}
	}
	return len(extents) == len(partitions), err
}
