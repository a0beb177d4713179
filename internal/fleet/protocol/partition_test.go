package protocol

import (
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

func (s *script) step(p *Partition, want string) {
	s.Helper()
	s.expect(p.Step(s.Input, Watermark{}), want)
}

// mapping returns partition 0 of a worker with a model, after its first fetch.
func (s *script) mapping(f Fetched) *Partition {
	s.Helper()
	p := NewPartition(s.settings, s.source, 0, s.View, Offsets{End: f.End})
	s.step(p, "seek 0")
	s.step(p, "fetch")
	p.Fetched(s.Now, f)
	return p
}

func (s *script) grantTo(to int64) {
	round := state.Get(s.View, state.GrantsKey).Body.Round + 1
	from := state.Get(s.View, state.BacklogKey(0)).Body.Next
	s.put(state.GrantsKey.Record(state.Grants{Round: round, Partitions: map[int]state.Grant{0: {From: from, To: to}}}, nil))
}

func TestAtTheHeadMappingNeverWaits(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.mapping(fetched(0, 3))
	s.step(p, "publish 0-2, commit 3, learn 0-2")
	s.step(p, "fetch")
	p.Fetched(s.Now, Fetched{Next: 4, End: 4}) // the marker of a transaction
	s.step(p, "commit 4, fetch")
}

func TestABacklogGoesInRounds(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.mapping(fetched(0, 7))
	s.step(p, "flush, write backlog/0, wait")
	s.step(p, "wait")
	s.grantTo(2)
	s.step(p, "publish 0-1, commit 2, learn 0-1")
	s.step(p, "flush, write backlog/0, wait")
	s.grantTo(4)
	s.step(p, "publish 2-3, commit 4, learn 2-3")
	s.step(p, "flush, write backlog/0, publish 4-6, commit 7, learn 4-6")
}

func TestARequestThatALateWriteReplacedIsMadeAgain(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.mapping(fetched(0, 7))
	s.step(p, "flush, write backlog/0, wait")
	s.put(state.BacklogKey(0).Record(state.Backlog{}, nil))
	s.Now += Second / 2
	s.step(p, "wait")
	s.Now += Second
	s.step(p, "flush, write backlog/0, wait")
}

func TestTheBoundIsLiftedWhileTheRefitterIsSilent(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.mapping(fetched(0, 7))
	s.step(p, "flush, write backlog/0, wait")
	s.Now += 29 * Second
	s.step(p, "wait")
	s.Now += Second
	s.step(p, "warn, write backlog/0, publish 0-6, commit 7, learn 0-6")
	s.step(p, "write position/0/rows/, fetch")
	p.Fetched(s.Now, fetched(7, 20))
	s.put(state.GuideKey.Record(state.Guide{Sequence: 2}, nil))
	s.step(p, "flush, write backlog/0, wait")
}

func TestMappingWaitsOnlyBrieflyForAModel(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.mapping(fetched(0, 1))
	s.announce("b")
	s.step(p, "wait")
	s.Now += Second
	s.step(p, "wait")
	s.Now += 2 * Second
	s.step(p, "warn, publish 0-0, commit 1, learn 0-0")
	p.Fetched(s.Now, fetched(1, 2))
	s.step(p, "publish 1-1, commit 2, learn 1-1")
}

func TestAResetDuringTheWarmupReadsTheSameRowsAgain(t *testing.T) {
	s := newScript(t, 1).withReference()
	p := NewPartition(s.settings, s.source, 0, s.View, Offsets{First: 5, Committed: -1, End: 8})
	s.step(p, "seek 5, fetch")
	p.Fetched(s.Now, fetched(5, 8))
	s.step(p, "flush, write backlog/0, wait")
	s.grantTo(8)
	s.step(p, "learn 5-7")
	s.put(ResetTarget(s.View, nil, 0))
	s.step(p, "seek 5, fetch")
	p.Fetched(s.Now, fetched(5, 8))
	s.step(p, "write columns/0, wait")

	s.announce("a")
	s.Loaded = "a"
	s.step(p, "flush, seek 5")
	s.step(p, "fetch") // and its request stands
}

func TestAReplayIsNotLearnedUnlessTheTopicIsAnother(t *testing.T) {
	for id, want := range map[string]string{"one": "learn 2-2", "": "learn 2-2", "another": "learn 0-2"} {
		s := newScript(t, 1).tracking()
		s.settings.MaxStaleness = 0
		s.put(state.SummaryKey(0).Record(state.Summary{TopicID: id, Next: 2}, nil))
		s.step(s.mapping(fetched(0, 3)), "publish 0-2, commit 3, "+want)
	}
}

func TestMessagesOfALogThatWasCutArePublishedAndNotCommitted(t *testing.T) {
	s := newScript(t, 1).tracking()
	first := fetched(0, 4)
	first.End = 50
	p := s.mapping(first)
	s.step(p, "fetch")
	anew := fetched(0, 1)
	anew.Rewound = true
	p.Fetched(s.Now, anew)
	s.step(p, "publish 0-3")
	s.step(p, "publish 0-0, commit 1, learn 0-0")
}

func TestATimestampIsCorrectedOnlyByTheMessagesJustBehindIt(t *testing.T) {
	q := queue{messages: fetched(0, 100).Messages}
	q.messages[0], q.messages[99] = message{0, 1e9}, message{99, -1e9}
	ahead, _ := q.lookAhead(300, false)
	if spans := q.backlog(ahead, 300).Spans; spans[0].Millis != 1 || spans[1].Millis != 1 || spans[2].Millis != 2 {
		t.Errorf("got %+v", spans)
	}
}

func TestOffsetsOfAnUnknownTopicHoldOnlyBesideACommit(t *testing.T) {
	for committed, want := range map[int64]int64{1: 2, -1: 0} {
		s := newScript(t, 1).tracking()
		s.put(state.SummaryKey(0).Record(state.Summary{Next: 2}, nil))
		if p := NewPartition(s.settings, s.source, 0, s.View, Offsets{Committed: committed, End: 9}); p.offered != want {
			t.Errorf("with the commit %d, learning starts at %d, want %d", committed, p.offered, want)
		}
	}
}
