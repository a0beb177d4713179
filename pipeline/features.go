package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

// searchBytes is how much of each side is searched for columns when its first rows give no features.
const searchBytes = 64 << 20

// choose looks at the target's columns and, if the action asks, settles the features.
func (t *targetReader) choose(ctx context.Context, view *state.View, a protocol.ReadTarget) (failed bool, err error) {
	if a.Choose || len(t.columns) == 0 {
		firstRows := func(rows, _ int) bool { return rows >= t.cfg.WarmupRows }
		var target protocol.ColumnSet
		undecodable, err := t.scanColumns(ctx, &target, t.topics.Target, t.position, firstRows)
		if err != nil {
			return false, err
		}
		t.columns = target.Columns()
		var why error
		if len(t.columns) == 0 {
			why = cmp.Or(t.notNumbers("target", &target), undecodable)
		}
		if t.metrics.draft.unreadableTarget(why); why != nil && !t.warned {
			t.warned = true
			t.log.Warn("the target has no column of numbers yet, so the features cannot be chosen", zap.Error(why))
		}
	}
	if !a.Choose || len(t.columns) == 0 {
		return false, nil
	}
	fault := t.settle(a.Source)
	if fault == nil {
		return false, nil
	}
	// A wrong file may have been published first, and the right one after it.
	var source, target protocol.ColumnSet
	source.Add(a.Source, 1)
	waiting := func(id int) int64 {
		if backlog := state.Get(view, state.BacklogKey(id)); backlog.Found() {
			return backlog.Body.Next
		}
		return kafkaio.Earliest
	}
	search := func(set *protocol.ColumnSet, topic kafkaio.Topic, from func(int) int64) error {
		_, err := t.scanColumns(ctx, set, topic, from, func(_, bytes int) bool { return bytes > searchBytes/topic.Partitions })
		return err
	}
	if err := search(&source, t.topics.Source, waiting); err != nil {
		return false, err
	}
	if err := search(&target, t.topics.Target, t.position); err != nil {
		return false, err
	}
	if t.columns = target.Columns(); t.settle(source.Columns()) == nil {
		return false, nil
	}
	fault = fmt.Errorf("choose features from %s and %s: %w", t.cfg.Topics.Source, t.cfg.Topics.Target, fault)
	if why := t.notNumbers("source", &source); why != nil {
		fault = fmt.Errorf("%w; %w", fault, why)
	}
	if len(source.Columns()) > 0 {
		fault = fmt.Errorf("%w; if the target is at fault, `otstream model reset --target` discards it", fault)
	}
	if a.Essential {
		return true, fault
	}
	t.metrics.draft.notLearning(fault)
	t.log.Error("nothing is learned, and the model in service stays", zap.Error(fault))
	return true, nil
}

// notNumbers names the fields of one side's events that cannot be features, if there are any.
func (t *targetReader) notNumbers(side string, set *protocol.ColumnSet) error {
	fields := slices.DeleteFunc(set.Others(), func(c codec.Column) bool {
		return slices.ContainsFunc([]string{t.cfg.By, t.cfg.Outcome(), t.cfg.ID, t.cfg.Bag}, func(name string) bool { return strings.EqualFold(name, c.Name) })
	})
	if len(fields) > 0 {
		return fmt.Errorf("in the %s, %v cannot be mapped: a feature is a number without quotes, or an array of nothing else", side, fields)
	}
	return nil
}

// settle chooses the features among the columns seen so far, and starts the sample.
func (t *targetReader) settle(source []codec.Column) error {
	features, err := codec.ChooseFeatures(source, t.columns, t.cfg.Selection())
	if err != nil {
		return err
	}
	if features.Dims() > minibatch.MaxFeatures {
		return fmt.Errorf("%w: a fleet learns at most %d features, and %s are %d (choose fewer with --features, or fit a model and run --map-only)",
			codec.ErrSelection, minibatch.MaxFeatures, features, features.Dims())
	}
	t.metrics.draft.notLearning(nil)
	t.log.Info("chose the features", zap.Stringer("features", features))
	for _, sentence := range codec.LeftOut(source, t.columns, t.cfg.Selection(), features) {
		t.log.Info("not mapped: " + sentence)
	}
	t.header.Features, t.header.Source, t.header.Target = features, source, t.columns
	t.sample = minibatch.NewReference(t.cfg.Learn, features.Dims())
	return nil
}

// scanColumns adds to set the columns of each partition's messages, until it has seen enough of that partition.
// It returns the fault of the first message that it cannot decode.
func (t *targetReader) scanColumns(ctx context.Context, set *protocol.ColumnSet, topic kafkaio.Topic, from func(partition int) int64, enough func(rows, bytes int) bool) (undecodable, _ error) {
	for partition := range topic.Partitions {
		rows, bytes := 0, 0
		for m, err := range t.decoder.Joined(ctx, t.client.ReadToEnd(ctx, topic.Name, partition, from(partition))) {
			if err != nil {
				return nil, err
			}
			m.Survey(set)
			undecodable = cmp.Or(undecodable, m.Err())
			n, size := m.Size()
			if rows, bytes = rows+n, bytes+size; enough(rows, bytes) {
				break
			}
		}
	}
	return undecodable, nil
}
