package learning

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/minibatch"
)

// A bag is some rows whose labels are known only as a set, and not row by row.

// BagColumns is the bag and the label of every row of a batch. A row that lacks
// a feature is among them, since the label beside it may be another row's.
type BagColumns struct {
	IDs, Labels []string
	complete    []int // the rows that have every feature
}

func (c *BagColumns) bytes() int {
	if c == nil {
		return 0
	}
	return 40 * len(c.IDs) // two strings and an index
}

// ReadBags returns nil for a batch without bags.
func ReadBags(cfg config.Config, batch *codec.Batch) (*BagColumns, error) {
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
	return &BagColumns{IDs: ids, Labels: labels}, err
}

// admitBags matches the bags that are whole, and hands their rows to the learner.
func (l *Learner) admitBags(ctx context.Context, phase protocol.Phase, offered pending) {
	if len(l.bags.open) == 0 {
		return
	}
	gap, closing := l.Config.BagGap, closeWhole
	switch warmUp := phase == protocol.WarmingUp; {
	case offered.closed:
		closing = closeAll
	case warmUp && len(offered.flushes) > 0:
		closing = closeAllButLast // the first model should have the labels
	case warmUp:
		gap = max(gap, l.Config.WarmupRows) // bags are matched better together
	}
	var bags []minibatch.Bag
	for _, held := range l.bags.take(gap, time.Now().Add(-l.Config.BagWait), closing) {
		if flaw := held.flaw(); flaw != "" && held.labels != nil {
			l.Log.Warn("a bag's labels go unused", zap.String("bag", held.id[:min(len(held.id), 100)]), zap.String("reason", flaw))
			held.labels = nil
		}
		if d := l.bags.features; held.values != nil {
			bags = append(bags, minibatch.Bag{X: mat.NewDense(len(held.values)/d, d, held.values), Labels: held.labels})
		}
	}
	if bags == nil {
		return
	}
	matched, err := l.core.MatchBags(ctx, l.driver.Reference, l.driver.Guide, l.bags.withEarlier(bags))
	if err != nil && ctx.Err() == nil {
		l.Log.Warn("bags could not be matched, so their labels go unused", zap.Error(err))
	}
	for k, bag := range bags {
		rows := minibatch.Rows{X: bag.X}
		if err == nil {
			rows = matched[k]
		}
		l.take(rows)
	}
}
