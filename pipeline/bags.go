package pipeline

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// bagColumns is the bag and the label of every row of a batch. A row that lacks
// a feature is among them, since the label beside it may be another row's.
type bagColumns struct {
	ids, labels []string
	complete    []int // the rows that have every feature
}

func (c *bagColumns) bytes() int {
	if c == nil {
		return 0
	}
	return 40 * len(c.ids) // two strings and an index
}

// readBags returns nil for a batch without bags.
func readBags(cfg config.Config, batch *codec.Batch) (*bagColumns, error) {
	if cfg.Bag == "" {
		return nil, nil
	}
	ids, err := batch.Labels(cfg.Bag)
	if err != nil || !slices.ContainsFunc(ids, func(id string) bool { return id != "" }) {
		return nil, err
	}
	labels, err := batch.Labels(cfg.Label)
	if labels == nil {
		labels = make([]string, len(ids))
	}
	return &bagColumns{ids: ids, labels: labels}, err
}

// bagIsAmong says whether a fleet that started without bags took their column for a feature.
func bagIsAmong(features codec.Features, cfg config.Config) bool {
	return slices.ContainsFunc(features, func(c codec.Column) bool { return strings.EqualFold(c.Name, cfg.Bag) })
}

// withBags adds a message's bags to its lesson.
func (t *teaching) withBags(l lesson, batch *codec.Batch, input *codec.Extraction) lesson {
	var err error
	if l.bags, err = readBags(t.cfg, batch); err != nil {
		t.log.Warn("a message's labels go unused, since its bags cannot be read", zap.Error(err))
		l.rows.Labels, l.bags = nil, nil
	} else if l.bags != nil {
		l.bags.complete = input.Rows()
	}
	return l
}

// admitBags matches the bags that are whole, and hands their rows to the learner.
func (l *learning) admitBags(ctx context.Context, view *state.View, mail mail) error {
	if l.learner == nil || len(l.shelf.open) == 0 {
		return nil
	}
	gap, hurry := l.cfg.BagGap, noHurry
	switch warmUp := !view.Guide().Found(); {
	case mail.closed:
		hurry = lastCall
	case warmUp && len(mail.flushes) > 0:
		hurry = soon // the first model should have the labels
	case warmUp:
		gap = max(gap, l.cfg.WarmupRows) // bags are matched better together
	}
	var bags []minibatch.Bag
	for _, held := range l.shelf.take(gap, time.Now().Add(-l.cfg.BagWait), hurry) {
		if flaw := held.flaw(); flaw != "" && held.labels != nil {
			l.log.Warn("a bag's labels go unused", zap.String("bag", held.id[:min(len(held.id), 100)]), zap.String("reason", flaw))
			held.labels = nil
		}
		if d := l.shelf.features; held.values != nil {
			bags = append(bags, minibatch.Bag{X: mat.NewDense(len(held.values)/d, d, held.values), Labels: held.labels})
		}
	}
	if bags == nil {
		return nil
	}
	guide, err := state.Payload[minibatch.Guide](view.Guide())
	if err != nil {
		return err
	}
	reference, err := state.Payload[minibatch.Reference](view.Reference())
	if err != nil {
		return err
	}
	dealt, err := l.learner.MatchBags(ctx, reference, guide, l.shelf.recall(bags))
	if err != nil && ctx.Err() == nil {
		l.log.Warn("bags could not be matched, so their labels go unused", zap.Error(err))
	}
	for k, bag := range bags {
		rows := minibatch.Rows{X: bag.X}
		if err == nil {
			rows = dealt[k]
		}
		l.learner.Admit(rows)
		l.unreported += rowCount(rows)
	}
	return nil
}
