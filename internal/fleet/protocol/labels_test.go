package protocol

import (
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

func TestALabelBringsASummaryAndOnlyThenTheCheckpoint(t *testing.T) {
	s := newScript(t, 1).tracking()
	l := NewLearner(s.settings, s.source, 0)
	l.Follow(s.Now, s.View)
	expect := func(summary, checkpoint bool) {
		t.Helper()
		if due := l.SummaryDue(s.Now, s.View, false); due != summary {
			t.Fatalf("at %d ms, a summary is due: %v", s.Now, due)
		}
		if due := l.JoinDue(s.Now, false) != nil; due != checkpoint {
			t.Fatalf("at %d ms, a checkpoint is due: %v", s.Now, due)
		}
	}
	l.AdmitJoin(Lineage{}, &state.Join{Joined: 1})
	l.CountLabel()
	expect(false, false)
	s.Now += Second
	expect(true, false)
	l.Summarised(s.Now, 0, 0, 0, 1)
	expect(false, true)

	l.AdmitJoin(Lineage{}, &state.Join{Joined: 1, Rows: state.Range{Next: 5}})
	s.Now += 9 * Second
	expect(false, false)
	s.Now += Second
	expect(false, true)

	s.put(ResetSource(s.View, 0))
	if l.Follow(s.Now, s.View); l.AdmitJoin(Lineage{}, nil) {
		t.Error("labels from before a reset are admitted")
	}
}

func TestLabelsAloneBringOneRefit(t *testing.T) {
	s := newScript(t, 1).tracking()
	r := NewRefitter(s.settings, s.source, s.Now)
	s.put(state.SummaryKey(0).Record(state.Summary{Labels: 1}, nil))
	due := func() bool { return r.refitDue(s.Input, readRound(s.View, 1), state.Guide{}) }
	if due() {
		t.Error("a refit follows the last at once")
	}
	if s.Now += Second; !due() {
		t.Error("a label brings no refit")
	}
	s.put(state.GuideKey.Record(state.Guide{Sequence: 2, Labels: 1}, nil))
	if s.Now += 60 * Second; due() {
		t.Error("a label brings a second refit")
	}
}

func TestALineageThatStartsAgainLeavesEarlierRowsOutOfTheJoin(t *testing.T) {
	s := newScript(t, 1).tracking()
	s.settings.MaxStaleness = 0
	p := NewPartition(s.settings, s.source, 0, s.View, Offsets{Committed: 3, End: 5})
	deliver := func(f Fetched) {
		p.Fetched(s.Now, f)
		p.Step(s.Input, Watermark{})
	}
	p.Step(s.Input, Watermark{})
	deliver(fetched(3, 5))
	stored := p.Progress().NewJoin(state.Join{})
	expect := func(from, next int64, continues bool) {
		t.Helper()
		if at := p.Progress(); at.From != from || at.Next != next || at.Continues(stored) != continues {
			t.Errorf("the progress is %+v, after %+v", at, stored)
		}
		stored = p.Progress().NewJoin(stored)
	}
	expect(3, 5, true)
	if s.put(ResetSource(s.View, 0)); p.TakesLabels(s.Input) {
		t.Error("labels are taken before the partition has seen the reset")
	}
	deliver(fetched(5, 8))
	expect(5, 8, false)
	p.Fetched(s.Now, Fetched{Rewound: true, TopicID: "two"})
	expect(0, 0, false)
}
