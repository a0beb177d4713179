package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// watchForStalls reports the source partitions that nobody maps, until ctx ends.
// It does not depend on the worker's own place in the group.
func (w *worker) watchForStalls(ctx context.Context, group *kafkaio.Group) {
	var watch protocol.StallWatch
	var reported []int
	var reportedCure string
	for ticks := time.Tick(w.cfg.SessionTimeout / 2); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		source, offsets, err := w.groupOffsets(ctx, group)
		if err != nil {
			continue // the parts that need the brokers report their faults
		}
		stalled := watch.Observe(protocolSettings(&w.cfg), w.clock.now(), w.store.View(), source, offsets)
		w.metrics.stalled.Set(float64(len(stalled)))
		w.metrics.draft.edit(func(r *status.Report) { r.Stalled = stalled })
		// A partition needs a moment to commit after a throttle, and gets a session for it.
		cure, throttled := w.client.Throttled(time.Now().Add(-w.cfg.SessionTimeout))
		switch {
		case slices.Equal(stalled, reported) && (len(stalled) == 0 || cure == reportedCure):
		case len(stalled) > 0 && throttled:
			w.log.Warn("messages wait in partitions while a broker finds this worker over its quota ("+cure+")", zap.Ints("partitions", stalled))
		case len(stalled) > 0:
			w.log.Error("messages wait in partitions that no worker maps (see `otstream status`, and each worker's log for a quota; a map-only worker cannot warm a fleet up)", zap.Ints("partitions", stalled))
		default:
			w.log.Info("every partition is mapped again")
		}
		reported, reportedCure = stalled, cure
	}
}

// groupOffsets returns where the group stands in each source partition that answers.
func (w *worker) groupOffsets(ctx context.Context, group *kafkaio.Group) (protocol.Topic, map[int]protocol.Offsets, error) {
	ctx, cancel := context.WithTimeout(ctx, w.cfg.SessionTimeout)
	defer cancel()
	topic, err := w.client.Describe(ctx, w.cfg.Topics.Source)
	if err != nil {
		return protocol.Topic{}, nil, err
	}
	all := partitionIDs(topic.Partitions)
	source, badID := describeSource(ctx, w.client, topic)
	committed, badOffsets := group.Committed(ctx, all)
	firsts, ends := w.client.Offsets(ctx, topic.Name, all, kafkaio.LogStart), w.client.Offsets(ctx, topic.Name, all, kafkaio.LastStable)
	offsets := map[int]protocol.Offsets{}
	for id, offset := range committed {
		first, hasFirst := firsts[id]
		if end, hasEnd := ends[id]; hasFirst && hasEnd {
			offsets[id] = protocol.Offsets{First: first, Committed: offset.Next, End: end}
		}
	}
	return source, offsets, errors.Join(badID, badOffsets)
}
