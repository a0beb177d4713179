package pipeline

import (
	"maps"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// backlogAt has a message of 100 rows at each of the times, from offset 10.
func backlogAt(millis ...int64) state.Backlog {
	b := state.Backlog{Next: 10}
	for i, m := range millis {
		b.Spans = append(b.Spans, state.Span{End: int64(11 + i), Millis: m, Rows: 100})
	}
	return b
}

func TestGrants(t *testing.T) {
	type backlogs = map[int]state.Backlog
	type grants = map[int]state.Grant
	to := func(end int64) state.Grant { return state.Grant{From: 10, To: end} }
	for name, c := range map[string]struct {
		waiting    backlogs
		busy, want grants
		rows       int
	}{
		"oldest first":            {backlogs{0: backlogAt(1, 2, 3, 9), 1: backlogAt(4, 8), 2: backlogAt(50)}, grants{}, grants{0: to(13), 1: to(11)}, 400},
		"equal times take turns":  {backlogs{0: backlogAt(1, 1, 1), 1: backlogAt(1, 1, 1)}, grants{}, grants{0: to(12), 1: to(12)}, 400},
		"at least one span":       {backlogs{0: backlogAt(2), 1: backlogAt(1)}, grants{}, grants{1: to(11)}, 1},
		"a clock that steps back": {backlogs{0: backlogAt(9, 1), 1: backlogAt(5, 6)}, grants{}, grants{1: to(12)}, 200},
		"unused grants stay":      {backlogs{0: backlogAt(1)}, grants{3: to(99)}, grants{0: to(11), 3: to(99)}, 100},
	} {
		if got := (round{waiting: c.waiting, busy: c.busy}).grant(c.rows); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheBoundIsLiftedOnlyWhileTheStreamOutrunsIt(t *testing.T) {
	var r race
	var position, end int64
	now := time.Now()
	r.observe(now, time.Second, position, end)
	for _, window := range []struct {
		what            string
		arrived, mapped int64
		lost            bool
	}{
		{"a burst at the head", 5000, 100, false},
		{"the rest of the burst", 5000, 100, false},
		{"a backlog that shrinks", 50, 100, false},
		{"a backlog that grows", 300, 100, false},
		{"a slow refit", 300, 0, false},
		{"a backlog that grows again", 300, 100, false},
		{"a backlog that grows a third time", 300, 100, true},
		{"catching up", 300, 10950, true},
		{"a fast stream at its head", 300, 300, true},
		{"a stream that has slowed", 20, 20, false},
	} {
		now, position, end = now.Add(time.Second), position+window.mapped, end+window.arrived
		r.waited = !r.lost()
		if r.observe(now, time.Second, position, end); r.lost() != window.lost {
			t.Errorf("after %s, lifted is %v", window.what, r.lost())
		}
	}
}

func TestAFullInboxCountsWhatItDrops(t *testing.T) {
	const offered, rows = 1000, 1024
	b := newInbox(0)
	for i := range offered {
		b.offer([]lesson{{next: int64(i + 1), rows: minibatch.Rows{X: mat.NewDense(rows, 8, nil)}}})
	}
	lessons := b.take().lessons
	kept, skipped := 0, 0
	for _, l := range lessons {
		kept, skipped = kept+rowCount(l.rows), skipped+l.skipped
	}
	if kept*8*8 > inboxBytes || kept+skipped != offered*rows || lessons[len(lessons)-1].next != offered {
		t.Errorf("kept %d rows and skipped %d, up to offset %d", kept, skipped, lessons[len(lessons)-1].next)
	}
}
