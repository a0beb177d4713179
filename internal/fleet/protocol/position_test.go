package protocol

import (
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

func TestTheCopyOfACommitServesOnlyInPlaceOfOneInTheSameLog(t *testing.T) {
	for name, c := range map[string]struct {
		saved           state.Position
		committed, want int64
	}{
		"expired":       {state.Position{TopicID: "one", Next: 7}, -1, 7},
		"moved back":    {state.Position{TopicID: "one", Next: 7}, 3, 3},
		"another topic": {state.Position{TopicID: "two", Next: 7}, -1, 2},
		"cut":           {state.Position{TopicID: "one", Next: 10}, -1, 2},
	} {
		s := newScript(t, 1).tracking()
		s.put(state.PositionKey("", "rows", 0).Record(c.saved, nil))
		if got := NewPartition(s.settings, s.source, 0, s.View, Offsets{First: 2, Committed: c.committed, End: 9}).Committed(); got != c.want {
			t.Errorf("%s: it resumes at %d", name, got)
		}
	}
}

func TestACutDuringTheWarmUpSkipsNothingBeforeIt(t *testing.T) {
	s := newScript(t, 1)
	p := NewPartition(s.settings, s.source, 0, s.View, Offsets{Committed: 2, End: 9})
	s.step(p, "seek 2, fetch")
	cut := fetched(6, 8)
	cut.Rewound = true
	p.Fetched(s.Now, cut)
	s.step(p, "seek 2, fetch")
}
