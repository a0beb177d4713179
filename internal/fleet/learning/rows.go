// Package learning is the way from committed messages to a partition's summary:
// extracting their rows, the bounded inbox, bags, and the learner's goroutine.
package learning

import (
	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/minibatch"
)

// CompleteRows returns the rows of an extraction that are fit to learn from.
func CompleteRows(e *codec.Extraction) minibatch.Rows {
	x, labels := e.Complete()
	return minibatch.Rows{X: x, Labels: labels}
}

// Count returns the number of rows, of which there may be none.
func Count(rows minibatch.Rows) int {
	if rows.X == nil {
		return 0
	}
	return rows.X.RawMatrix().Rows
}

// offeredRows are those of one message, or a count of rows that there was no room for.
type offeredRows struct {
	lineage protocol.Lineage
	next    int64 // the offset after them
	rows    minibatch.Rows
	bags    *BagColumns // nil if the message has none
	skipped int
}

// Offer copies the rows of an action's messages into the inbox. It never waits.
func (l *Learner) Offer(learn protocol.Learn) {
	var all []offeredRows
	full := l.inbox.full()
	l.checker.follow(learn.Lineage.Epoch)
	for _, m := range delivery.Join(learn.Messages) {
		if rows, ok := l.extract(m.(*delivery.Message), learn, full); ok {
			all = append(all, rows)
			if l.checker.gaps.offer(int64(rows.skipped + Count(rows.rows))); rows.rows.X != nil {
				l.checker.watch.Remember(rows.rows.X)
			}
		}
	}
	l.inbox.offer(all)
}

// extract reports false for a message whose fault mapping has reported.
func (l *Learner) extract(m *delivery.Message, learn protocol.Learn, countOnly bool) (offeredRows, bool) {
	c := offeredRows{lineage: learn.Lineage, next: m.Offset() + 1}
	if err := m.Err(); err != nil || countOnly {
		c.skipped = m.LiveRows()
		return c, err == nil
	}
	// A pinned model, or one from before a reset, may have other features than these.
	input, err := m.Learnable(learn.Features, l.Config)
	if err != nil {
		return c, false
	}
	c.rows = CompleteRows(input)
	if l.Config.Bag == "" {
		return c, true
	}
	batch, err := m.Batch()
	if err == nil {
		c.bags, err = ReadBags(*l.Config, batch)
	}
	if err != nil {
		l.Log.Warn("a message's labels go unused, since its bags cannot be read", zap.Error(err))
		c.rows.Labels, c.bags = nil, nil
	} else if c.bags != nil {
		c.bags.complete = input.Rows()
	}
	return c, true
}

// completeRows returns none of a message whose fault mapping will report.
func (l *Learner) completeRows(m *delivery.Message, features codec.Features) minibatch.Rows {
	input, err := m.Learnable(features, l.Config)
	if err != nil {
		return minibatch.Rows{}
	}
	return CompleteRows(input)
}
