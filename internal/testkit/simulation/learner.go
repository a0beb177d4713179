package simulation

import (
	"slices"
	"strconv"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A summary stands for a learner's sums: it lists the messages that went into them.
type summary []*message

func (s summary) rows() (rows int64) {
	for _, m := range s {
		rows += int64(m.rows)
	}
	return rows
}

// A learner carries out the decisions of a protocol.Learner.
type learner struct {
	worker  *worker
	id      int
	machine *protocol.Learner
	summary summary

	offered          []protocol.Learn
	flushes, flushed int
	closed           bool
}

func (l *learner) offer(learn protocol.Learn) {
	l.offered = append(l.offered, learn)
	l.worker.changed.notify()
}

func (l *learner) flush(p *process) {
	l.flushes++
	l.worker.changed.notify()
	p.awaitUntil(&l.worker.changed, func() bool { return l.flushed == l.flushes })
}

func (l *learner) close() {
	l.closed = true
	l.worker.changed.notify()
}

func (l *learner) run(p *process) {
	w, f := l.worker, l.worker.fleet
	for !w.settings.MapOnly {
		offered, flushes, closed, view := l.offered, l.flushes, l.closed, w.view
		l.offered = nil
		if l.machine.Follow(f.scheduler.now, view) {
			l.summary = slices.Clone(f.summaries.at(payloadOf(view.Summary(l.id))))
		}
		for _, learn := range offered {
			l.admit(learn)
		}
		if l.machine.SummaryDue(f.scheduler.now, view, closed || flushes > l.flushed) {
			p.sleep(f.latency())
			header := l.machine.Summarised(f.scheduler.now, l.summary.rows(), l.summary.rows(), 0, 0)
			w.write(p, state.SummaryKey(l.id).Record(header, f.summaries.store(slices.Clone(l.summary))))
		}
		if flushes > l.flushed {
			l.flushed = flushes
			w.changed.notify()
		}
		if closed {
			return
		}
		if idle := l.offered == nil && l.flushes == flushes && !l.closed; idle && view == w.view {
			p.await(&w.changed, w.settings.RefitInterval/4)
		}
	}
}

func (l *learner) admit(learn protocol.Learn) {
	for _, offered := range learn.Messages {
		if m := offered.(*message); m.rows > 0 && l.machine.Admit(learn.Lineage, m.offset+1) {
			l.worker.fleet.require(!slices.Contains(l.summary, m), "%d/%d enters a summary twice", l.id, m.offset)
			l.summary = append(l.summary, m)
			l.machine.Count(m.rows)
		}
	}
}

// payloads holds values that the state topic refers to by number.
type payloads[T any] []T

func (p *payloads[T]) store(value T) []byte {
	*p = append(*p, value)
	return strconv.AppendInt(nil, int64(len(*p)), 10)
}

// at returns the zero value for number 0, which stands for no entry.
func (p payloads[T]) at(n number) (value T) {
	if n == 0 {
		return value
	}
	return p[n-1]
}

type number int

func (n *number) UnmarshalBinary(data []byte) error {
	parsed, err := strconv.Atoi(string(data))
	*n = number(parsed)
	return err
}

func payloadOf[T any](entry state.Entry[T]) number {
	n, err := state.Payload[number](entry)
	if err != nil {
		panic(err)
	}
	if n == nil {
		return 0
	}
	return *n
}
