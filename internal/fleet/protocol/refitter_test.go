package protocol

import (
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

// refitter returns one that has taken over the view's target.
func (s *script) refitter() *Refitter {
	s.Helper()
	r := NewRefitter(s.settings, s.source, s.Now)
	s.expect([]Action{r.Step(s.Input)}, "restarttarget")
	return r
}

// decide takes a step, past any poll of a target that has nothing new. Refits succeed.
func (s *script) decide(r *Refitter, want string) {
	s.Helper()
	action := r.Step(s.Input)
	if _, polls := action.(ReadTarget); polls {
		r.TargetRead(s.Now, r.target.TargetStatus)
		action = r.Step(s.Input)
	}
	s.expect([]Action{action}, want)
	if refit, refits := action.(Refit); refits {
		r.Refitted(s.Now, false)
		s.put(append(refit.Grants, state.GuideKey.Record(refit.Guide, nil))...)
	}
}

func (s *script) ask(id int, next, millis int64) {
	s.put(state.BacklogKey(id).Record(state.Backlog{Next: next, Spans: []state.Span{{End: next + 1, Millis: millis, Rows: 200}}}, nil))
}

func (s *script) grantOf(id int) state.Grant {
	return state.Get(s.View, state.GrantsKey).Body.Partitions[id]
}

func TestRefitsComeByRowsOrByTime(t *testing.T) {
	s := newScript(t, 1).tracking()
	r := s.refitter()
	s.summarise(499)
	s.decide(r, "wait")
	s.summarise(500)
	s.decide(r, "refit")
	s.summarise(501)
	s.decide(r, "wait")
	s.Now += 5 * Second
	s.decide(r, "refit")
	s.Now += 5 * Second
	s.decide(r, "wait")
}

func TestRefitRateAllowsABurstAndThenItsRate(t *testing.T) {
	s := newScript(t, 1).tracking()
	r := s.refitter()
	for i := range int64(1000) {
		s.summarise(500 * (i + 1))
		s.decide(r, "refit")
	}
	s.summarise(1e6)
	s.decide(r, "wait")
	s.Now += Second
	s.decide(r, "refit")
}

func TestAWarmupMakesDoWithFewRowsOnlyAfterItsTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		current *state.Current
		least   int64
	}{
		"no model":            {nil, 1},
		"a learned model":     {&state.Current{Pointer: state.Pointer{Version: "a"}}, 64},
		"a model from a file": {&state.Current{Pointer: state.Pointer{Version: "a"}, FromFile: true}, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 1).withReference()
			if c.current != nil {
				s.put(state.CurrentKey.Record(*c.current, nil))
			}
			r := s.refitter()
			s.summarise(c.least - 1)
			s.decide(r, "wait")
			s.Now += 10 * Second
			s.decide(r, "wait")
			s.summarise(c.least)
			s.decide(r, "refit")
		})
	}
}

func TestAPartitionThatDoesNotUseItsGrantHoldsUpOneRound(t *testing.T) {
	s := newScript(t, 2).tracking()
	r := s.refitter()
	s.ask(0, 0, 1)
	s.decide(r, "write grants")
	s.ask(1, 0, 2)
	s.Now += 4 * Second
	s.decide(r, "wait")
	s.Now += Second
	s.decide(r, "write grants")
	s.decide(r, "wait")
	s.ask(1, 1, 3)
	s.decide(r, "write grants")
}

func TestAPartitionWhoseClockIsAheadStillGetsGrants(t *testing.T) {
	s := newScript(t, 2).tracking()
	r := s.refitter()
	s.ask(1, 0, 1e9)
	for round := range int64(31) {
		if s.grantOf(1).To > 0 {
			t.Fatalf("the later rows were granted after %d s", round)
		}
		s.ask(0, round, round)
		s.decide(r, "write grants")
		s.Now += Second
	}
	if s.grantOf(1).To != 1 {
		t.Error("the later rows wait past staleness_timeout")
	}
}

func TestAReferenceIsWrittenOnceTheTargetPauses(t *testing.T) {
	s := newScript(t, 1)
	r := s.refitter()
	poll := func(status TargetStatus, choose bool) {
		t.Helper()
		if read, polls := r.Step(s.Input).(ReadTarget); !polls || read.Choose != choose {
			t.Fatalf("at %d ms got %+v", s.Now, read)
		}
		r.TargetRead(s.Now, status)
		s.Now += targetPoll
	}
	poll(TargetStatus{HasColumns: true}, false)
	s.put(state.ColumnsKey(0).Record(state.Columns{Rows: 1000}, nil))
	sampled := TargetStatus{HasColumns: true, Chosen: true, HasRows: true, Grew: true}
	poll(sampled, true)
	poll(sampled, false)
	sampled.Grew = false
	poll(sampled, false)
	if got := r.Step(s.Input); got != (WriteReference{Sequence: 1}) {
		t.Errorf("got %#v", got)
	}
}
