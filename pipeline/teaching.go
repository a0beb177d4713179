package pipeline

import (
	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A teaching turns some messages of a partition into lessons for its learner.
type teaching struct {
	*partition
	reference state.Entry[state.Reference]
	lessons   []lesson
}

// newTeaching starts with the messages that were kept until the fleet had features.
func (p *partition) newTeaching() *teaching {
	t := &teaching{partition: p, reference: p.board.View().Reference()}
	if t.reference.Found() {
		for _, m := range p.early.take() {
			t.add(&m, 0)
		}
	}
	return t
}

// add queues the rows of a decoded message, of which mapping found some to be dead.
func (t *teaching) add(m *message, dead int) {
	switch {
	case t.cfg.MapOnly || m.batch == nil || m.Offset < t.learning.next:
		return
	case !t.reference.Found():
		t.early.keep(*m, t.cfg.WarmupRows)
		return
	}
	l := lesson{next: m.Offset + 1, targetEpoch: t.reference.Body.TargetEpoch}
	if t.learning.full() {
		l.skipped = m.batch.Rows() - dead
	} else {
		// A pinned model, or one from before a reset, may have other features than these.
		input, err := m.batch.Extract(t.reference.Body.Features, t.cfg.Label, codec.MissingDead, nil)
		if err != nil {
			return // mapping reports the fault
		}
		l.rows = learnable(input)
		l = t.withBags(l, m.batch, input)
	}
	t.lessons = append(t.lessons, l)
}
