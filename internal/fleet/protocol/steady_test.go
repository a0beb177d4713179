package protocol

import (
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

func (s *script) steady() *script {
	s.settings.RelearnRows, s.settings.SteadyRows = 1000, 1_000_000
	s.tracking().put(state.GuideKey.Record(state.Guide{Sequence: 1, Steady: true, Reference: 1}, nil))
	return s
}

// check takes a step that must be a Check, and answers that a change was seen after so many rows, or none for 0.
func (s *script) check(p *Partition, changedAfter int) Check {
	s.Helper()
	actions := p.Step(s.Input, Watermark{})
	s.expect(actions, "check")
	p.Checked(actions[0].(Check), changedAfter, changedAfter > 0)
	return actions[0].(Check)
}

func (s *script) changeAt(millis int64) {
	s.put(state.ChangeKey.Record(state.Change{Guide: s.View.Guide().Body.Sequence, Millis: millis}, nil))
}

func (s *script) free(id int, next int64) {
	s.put(state.BacklogKey(id).Record(state.Backlog{Next: next, Free: true}, nil))
}

func TestASteadyBacklogNeedsNoGrantAndIsNotLearned(t *testing.T) {
	s := newScript(t, 1).steady()
	backlog := fetched(0, 20)
	backlog.End = 30
	p := s.mapping(backlog)
	first := s.check(p, 0)
	s.step(p, "write backlog/0, publish 0-19, commit 20")
	s.step(p, "fetch")
	p.Fetched(s.Now, fetched(20, 30))
	if second := s.check(p, 0); !first.Start || second.Start {
		t.Error("the check does not start just once")
	}
	s.step(p, "publish 20-29, commit 30")
	if s.step(p, "write backlog/0, fetch"); state.Get(s.View, state.BacklogKey(0)).Body.Free {
		t.Error("the refitter would wait for a partition that has caught up")
	}
}

func TestRowsJustBeforeAnAlarmGoInRoundsToo(t *testing.T) {
	s := newScript(t, 1).steady()
	p := s.mapping(fetched(0, 20))
	s.check(p, 1050)
	s.step(p, "write backlog/0, publish 0-7, commit 8")
	s.step(p, "write change")
	if change, found := pendingChange(s.View); !found || change.Millis != 8 {
		t.Errorf("the change is %+v", change)
	}
	s.step(p, "flush, write backlog/0, wait")
	s.grantTo(10)
	s.step(p, "publish 8-9, commit 10, learn 8-9")
}

func TestAPartitionRunsOnUpToAnothersChange(t *testing.T) {
	s := newScript(t, 2).steady()
	p := s.mapping(fetched(0, 20))
	s.changeAt(12)
	s.changeAt(5)
	s.changeAt(9)
	s.check(p, 0)
	s.step(p, "write backlog/0, publish 0-5, commit 6")
	s.step(p, "flush, write backlog/0, wait")
}

func TestWhatEndsASteadyRunBesideAChange(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*script, *Partition)
		want string
	}{
		"its rows":     {func(_ *script, p *Partition) { p.settings.SteadyRows = 100 }, "write change"},
		"its time":     {func(s *script, _ *Partition) { s.Now += mostSteady }, "write change"},
		"a new target": {func(s *script, _ *Partition) { s.put(state.ReferenceKey.Record(state.Reference{Sequence: 2}, nil)) }, "publish 1-1, commit 2, learn 1-1"},
		"a set bound":  {func(_ *script, p *Partition) { p.settings.RelearnRows = 0 }, "publish 1-1, commit 2, learn 1-1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 1).steady()
			p := s.mapping(fetched(0, 1))
			s.check(p, 0)
			s.step(p, "publish 0-0, commit 1")
			p.Fetched(s.Now, fetched(1, 2))
			c.then(s, p)
			s.step(p, c.want)
		})
	}
}

func TestTheRefitterWaitsForFreePartitionsWhileTheyMove(t *testing.T) {
	s := newScript(t, 2).steady()
	r := s.refitter()
	s.changeAt(100)
	s.ask(0, 7, 100)
	var stalls StallWatch
	for position := range int64(20) {
		s.free(1, position)
		s.decide(r, "wait")
		s.Now += 4 * Second
		s.free(1, position+100)
		s.Now += Second
		s.decide(r, "write grants") // which keeps partition 0 from giving up
		offsets := map[int]Offsets{0: {Committed: 7, End: 9}, 1: {Committed: position, End: 99}}
		if stalled := stalls.Observe(s.settings, s.Now, s.View, s.source, offsets); s.grantOf(0).To > 0 || stalled != nil {
			t.Fatalf("partition 0 has the grant %v, and %v are stalled", s.grantOf(0), stalled)
		}
	}
	s.Now += 5 * Second
	if s.decide(r, "write grants"); s.grantOf(0).To != 8 {
		t.Error("a partition that stands still holds up the others")
	}
}

func TestAfterAChangeTheFleetLearnsForAWhile(t *testing.T) {
	s := newScript(t, 1).steady()
	r := s.refitter()
	s.changeAt(0)
	for _, rows := range []int64{500, 1000} {
		s.summarise(rows)
		if s.decide(r, "refit"); s.settings.steady(s.View) != (rows == 1000) {
			t.Errorf("after %d rows the guide is %+v", rows, s.View.Guide().Body)
		}
	}
}

func TestPartitionsAtTheHeadGetAMomentToJoinAChange(t *testing.T) {
	s := newScript(t, 2).steady()
	r := s.refitter()
	s.changeAt(100)
	s.ask(0, 7, 100)
	s.decide(r, "wait")
	s.Now += changeGrace
	s.decide(r, "write grants")
}
