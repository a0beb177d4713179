package pipeline

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

// searchBytes is how much of each side is searched for columns when its first rows give no features.
const searchBytes = 64 << 20

// sourceColumns returns the union of the partitions' columns, and the rows seen.
func sourceColumns(view *state.View, partitions int) (set columnSet, rows int) {
	if view.Reference().Found() {
		return set, 0
	}
	for id := range partitions {
		seen := view.Columns(id).Body
		set.add(seen.Columns)
		rows += seen.Rows
	}
	return set, rows
}

// choose settles the features, once enough of both sides has been seen that one
// odd message cannot decide them. If there are none, that stops only a fleet
// that has no model to map with.
func (t *targetReader) choose(ctx context.Context, view *state.View, warmupOver bool) error {
	source, rows := sourceColumns(view, t.topics.source.Partitions)
	ready := (rows >= t.cfg.WarmupRows || warmupOver) && time.Since(t.failed) > 3*t.cfg.WarmupTimeout
	if ready || !t.hasRows() {
		if err := t.peek(ctx, &t.columns, t.topics.target, t.position, false); err != nil {
			return err
		}
	}
	if !ready || !t.hasRows() {
		return nil
	}
	fault := t.settle(source)
	if fault == nil {
		return nil
	}
	// A wrong file may have been published first, and the right one after it.
	waiting := func(id int) int64 {
		if backlog := state.Get(view, state.BacklogKey(id)); backlog.Found() {
			return backlog.Body.Next
		}
		return kafkaio.Earliest
	}
	if err := t.peek(ctx, &source, t.topics.source, waiting, true); err != nil {
		return err
	}
	if err := t.peek(ctx, &t.columns, t.topics.target, t.position, true); err != nil || t.settle(source) == nil {
		return err
	}
	fault = fmt.Errorf("choose features from %s and %s: %w; if the target is at fault, `otstream model reset --target` discards it",
		t.topics.source.Name, t.topics.target.Name, fault)
	if view.InService().Version == "" {
		return fault
	}
	t.failed = time.Now()
	t.log.Error("nothing is learned, and the model in service stays", zap.Error(fault))
	return nil
}

// settle chooses the features among the columns seen so far, and starts the sample.
func (t *targetReader) settle(source columnSet) error {
	features, err := codec.ChooseFeatures(source.columns, t.columns.columns, selection(t.cfg))
	if err != nil {
		return err
	}
	if features.Dims() > minibatch.MaxFeatures {
		return fmt.Errorf("%w: a fleet learns at most %d features, and %s are %d (choose fewer with --features, or fit a model and run --map-only)",
			codec.ErrSelection, minibatch.MaxFeatures, features, features.Dims())
	}
	t.log.Info("chose the features", zap.Stringer("features", features))
	t.header.Features, t.header.Source, t.header.Target = features, source.columns, t.columns.columns
	t.sample = minibatch.NewReference(t.cfg.Learn, features.Dims())
	return nil
}

// peek adds to set the columns of each partition's first rows, or with search of its share of searchBytes.
func (t *targetReader) peek(ctx context.Context, set *columnSet, topic kafkaio.Topic, from func(partition int) int64, search bool) error {
	for partition := range topic.Partitions {
		rows, bytes := 0, 0
		for record, err := range t.client.ReadToEnd(ctx, topic.Name, partition, from(partition)) {
			if err != nil {
				return err
			}
			m := message{Record: record}
			if m.decode(t.cfg.Limits) && m.batch.Rows() > 0 {
				set.add(m.batch.Columns())
				rows += m.batch.Rows()
			}
			if bytes += m.bytes; search && bytes > searchBytes/topic.Partitions || !search && rows >= t.cfg.WarmupRows {
				break
			}
		}
	}
	return nil
}
