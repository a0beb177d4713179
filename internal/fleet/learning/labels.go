package learning

import (
	"context"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// labelTick is how often an idle learner looks whether what it holds of late labels has come due.
const labelTick = time.Duration(protocol.LabelGap) * time.Millisecond / 4

// HasRoomForLabels reports whether OfferLabels may be called. Labels are too dear to skip, so they wait in Kafka instead.
func (l *Learner) HasRoomForLabels() bool {
	l.inbox.mu.Lock()
	defer l.inbox.mu.Unlock()
	return l.inbox.pending.labelBytes < inboxBytes
}

// OfferLabels hands over those labels of a batch that are Shared, and its checkpoint. It never waits.
func (l *Learner) OfferLabels(b join.Batch) {
	for i := range b.Labels {
		if label := &b.Labels[i]; label.Age > 0 {
			label.Age = l.checker.gaps.offeredAmong(label.Age)
		}
	}
	l.inbox.post(func(p *pending) {
		p.labels, p.labelBytes = append(p.labels, b), p.labelBytes+delivery.Overhead
		for _, label := range b.Labels {
			p.labelBytes += label.Bytes()
		}
	})
}

func (l *Learner) admitLabels(batches []join.Batch) {
	for _, b := range batches {
		if !l.machine.AdmitJoin(b.Lineage, b.Checkpoint) {
			continue
		}
		for _, label := range b.Labels {
			var ages []int64
			if label.Age >= 0 {
				ages = []int64{label.Age}
			}
			if label.Shared {
				l.core.Label(minibatch.Rows{X: mat.NewDense(1, len(label.X), label.X), Labels: []string{label.Value}, IDs: []string{label.ID}}, ages)
				l.machine.CountLabel()
			}
		}
	}
}

func (l *Learner) writeJoin(ctx context.Context, urgent bool) error {
	if due := l.machine.JoinDue(l.Now(), urgent); due != nil {
		return l.Store.Write(ctx, state.JoinKey(l.id).Record(*due, nil))
	}
	return nil
}
