package protocol

import (
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

func TestALearnerAdmitsEachOffsetOnceInALineage(t *testing.T) {
	s := newScript(t, 1).tracking()
	s.summarise(10)
	l := NewLearner(s.settings, s.source, 0)
	expect := func(of Lineage, next int64, want bool) {
		t.Helper()
		if l.Follow(s.Now, s.View); l.Admit(of, next) != want {
			t.Errorf("%+v up to offset %d: want %v", of, next, want)
		}
	}
	expect(Lineage{}, 10, false)
	expect(Lineage{}, 11, true)
	expect(Lineage{}, 11, false)
	expect(Lineage{Rewinds: 1}, 1, true)
	expect(Lineage{}, 12, false)
	s.put(ResetSource(s.View, 0))
	expect(Lineage{Rewinds: 1}, 2, false)
	expect(Lineage{Epoch: 1, Rewinds: 1}, 1, true)
}

func TestSummariesSlowDownButGoOnWhileNoRefitComes(t *testing.T) {
	s := newScript(t, 1).tracking()
	l := NewLearner(s.settings, s.source, 0)
	expect := func(rows int, want bool) {
		t.Helper()
		l.Follow(s.Now, s.View)
		if l.Count(rows); l.SummaryDue(s.Now, s.View, false) != want {
			t.Fatalf("at %d ms, want %v", s.Now, want)
		}
		if want {
			l.Summarised(s.Now, 0, 0, 0, 0)
		}
	}
	expect(499, false)
	expect(1, true)
	expect(500, false)
	s.Now += 5 * Second
	expect(0, true)
	s.put(state.GuideKey.Record(state.Guide{Sequence: 2}, nil))
	expect(500, true)
}
