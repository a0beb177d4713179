package learning

import (
	"sync"

	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/join"
)

// inboxBytes bounds the rows that wait for a partition's learner, and likewise the late labels.
const inboxBytes = 8 << 20

// pending is what has come for a learner since it last looked.
type pending struct {
	rows       []offeredRows
	bytes      int
	labels     []join.Batch
	labelBytes int
	flushes    []chan struct{}
	closed     bool
}

// An inbox carries rows from a partition's mapping to its learner. Offering
// never blocks: past the bound, rows are only counted.
type inbox struct {
	mu      sync.Mutex
	pending pending
	wake    chan struct{}
}

func newInbox() *inbox { return &inbox{wake: make(chan struct{}, 1)} }

func (b *inbox) post(change func(*pending)) {
	b.mu.Lock()
	change(&b.pending)
	b.mu.Unlock()
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *inbox) offer(rows []offeredRows) {
	b.post(func(p *pending) {
		for _, c := range rows {
			p.add(c)
		}
	})
}

// full reports whether rows that were offered now would only be counted.
func (b *inbox) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pending.bytes >= inboxBytes
}

func (p *pending) add(c offeredRows) {
	if p.bytes < inboxBytes {
		p.rows = append(p.rows, c)
		p.bytes += delivery.Overhead + c.bags.bytes()
		if c.rows.X != nil {
			p.bytes += 8 * len(c.rows.X.RawMatrix().Data)
		}
		return
	}
	if last := &p.rows[len(p.rows)-1]; last.lineage == c.lineage {
		last.next, last.skipped = c.next, last.skipped+c.skipped+Count(c.rows)
		return
	}
	p.rows = append(p.rows, offeredRows{lineage: c.lineage, next: c.next, skipped: c.skipped + Count(c.rows)})
}

func (b *inbox) take() pending {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.pending
	b.pending = pending{}
	return taken
}
