package learning

import (
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

func TestAFullInboxCountsWhatItDrops(t *testing.T) {
	const offered, rows = 1000, 1024
	b := newInbox()
	for i := range offered {
		b.offer([]offeredRows{{next: int64(i + 1), rows: minibatch.Rows{X: mat.NewDense(rows, 8, nil)}}})
	}
	taken := b.take().rows
	kept, skipped := 0, 0
	for _, l := range taken {
		kept, skipped = kept+Count(l.rows), skipped+l.skipped
	}
	if kept*8*8 > inboxBytes || kept+skipped != offered*rows || taken[len(taken)-1].next != offered {
		t.Errorf("kept %d rows and skipped %d, up to offset %d", kept, skipped, taken[len(taken)-1].next)
	}
}
