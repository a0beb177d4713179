package protocol

import (
	"maps"
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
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
