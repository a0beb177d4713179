package pipeline

import (
	"context"
	"sync"

	"github.com/otstream/otstream/minibatch"
)

// inboxBytes bounds the rows that wait for a partition's learner.
const inboxBytes = 8 << 20

// A lesson is the committed rows of one message, or a count of rows dropped.
type lesson struct {
	next        int64 // the offset after it
	targetEpoch int64 // names the features that the rows have
	rows        minibatch.Rows
	bags        *bagColumns // nil if the message has none
	skipped     int
	// rewind says instead that the partition's offsets start again.
	rewind bool
}

// mail is what has come for a learner since it last looked.
type mail struct {
	lessons []lesson
	bytes   int
	flushes []chan struct{}
	closed  bool
}

// An inbox carries lessons from a partition's mapping to its learner. Offering
// never blocks: past the bound, rows are only counted.
type inbox struct {
	// next is the offset after the last lesson. Only the sender uses it.
	next int64

	mu   sync.Mutex
	mail mail
	wake chan struct{}
}

func newInbox(next int64) *inbox { return &inbox{next: next, wake: make(chan struct{}, 1)} }

func (b *inbox) post(change func(*mail)) {
	b.mu.Lock()
	change(&b.mail)
	b.mu.Unlock()
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *inbox) offer(lessons []lesson) {
	if len(lessons) == 0 {
		return
	}
	b.next = lessons[len(lessons)-1].next
	b.post(func(m *mail) {
		for _, l := range lessons {
			m.add(l)
		}
	})
}

// full reports whether rows that were offered now would only be counted.
func (b *inbox) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mail.bytes >= inboxBytes
}

func (m *mail) add(l lesson) {
	if m.bytes < inboxBytes {
		m.lessons = append(m.lessons, l)
		m.bytes += messageOverhead
		m.bytes += l.bags.bytes()
		if l.rows.X != nil {
			m.bytes += 8 * len(l.rows.X.RawMatrix().Data)
		}
		return
	}
	if last := &m.lessons[len(m.lessons)-1]; !last.rewind && last.targetEpoch == l.targetEpoch {
		last.next, last.skipped = l.next, last.skipped+l.skipped+rowCount(l.rows)
		return
	}
	m.lessons = append(m.lessons, lesson{next: l.next, targetEpoch: l.targetEpoch, skipped: l.skipped + rowCount(l.rows)})
}

func (b *inbox) rewind() {
	b.next = 0
	b.post(func(m *mail) { m.lessons = append(m.lessons, lesson{rewind: true}) })
}

// flush returns once all that was offered is in a written summary.
func (b *inbox) flush(ctx context.Context) error {
	done := make(chan struct{})
	b.post(func(m *mail) { m.flushes = append(m.flushes, done) })
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *inbox) close() { b.post(func(m *mail) { m.closed = true }) }

func (b *inbox) take() mail {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.mail
	b.mail = mail{}
	return taken
}
