package protocol

import (
	"fmt"
	"slices"
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

// restored returns partition 0 of a worker with keys, which has just read a checkpoint or none.
func (s *script) restored(stored *Checkpoint, committed, end int64) *Partition {
	s.Helper()
	s.settings.Keyed, s.settings.KeysLiftStaleness, s.settings.KeySleep = true, true, 3600*Second
	p := NewPartition(s.settings, s.source, 0, s.View, Offsets{Committed: committed, End: end})
	s.step(p, fmt.Sprint("seek ", committed))
	s.step(p, "restorekeys")
	p.KeysRestored(stored, end)
	return p
}

func (s *script) withKeys() *Partition {
	s.Helper()
	p := s.restored(&Checkpoint{TopicID: "one"}, 0, 0)
	s.step(p, "")
	s.step(p, "tendkeys")
	return p
}

func TestKeysCatchUpFromTheirCheckpoint(t *testing.T) {
	for name, c := range map[string]struct {
		stored         *Checkpoint
		committed, end int64
		steps          []string
		stop           string
	}{
		"none":          {nil, 7, 9, []string{"", "writekeys 0:7"}, "0:7"},
		"at the commit": {&Checkpoint{Next: 7}, 7, 9, []string{""}, "0:7"},
		"behind":        {&Checkpoint{Rewinds: 2, Next: 3}, 7, 9, []string{"replaykeys 3-7"}, "2:7"},
		"moved back":    {&Checkpoint{Next: 8}, 2, 9, []string{""}, "0:8"},
		"another topic": {&Checkpoint{Next: 3, TopicID: "old"}, 7, 9, []string{"", "writekeys 1:7"}, "1:7"},
		"cut before it": {&Checkpoint{Next: 30}, 7, 9, []string{"", "writekeys 1:7"}, "1:7"},
		"cut between":   {&Checkpoint{Next: 3}, 30, 9, []string{""}, "0:30"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 1).tracking()
			p := s.restored(c.stored, c.committed, c.end)
			s.expect(p.Stop(s.Now), "write position/0/rows/")
			for _, step := range append(c.steps, "tendkeys", "fetch") {
				s.step(p, step)
			}
			s.expect(p.Stop(s.Now), "writekeys "+c.stop)
		})
	}
}

func TestAPartitionHasCaughtUpOnceItsBacklogIsDelivered(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.withKeys()
	require := func(want bool) {
		t.Helper()
		if p.CaughtUp(s.Now) != want {
			t.Fatalf("caught up is not %v", want)
		}
	}
	s.step(p, "fetch")
	require(false)
	p.Fetched(s.Now, Fetched{Messages: fetched(0, 1).Messages, Next: 1, End: 2})
	s.step(p, "publish 0-0, commit 1, learn 0-0")
	s.step(p, "fetch")
	p.Fetched(s.Now, fetched(1, 2))
	require(false)
	s.step(p, "publish 1-1, commit 2, learn 1-1")
	s.step(p, "fetch")
	p.Fetched(s.Now, fetched(2, 3))
	require(true) // though a steady stream has brought more
	s.Now += 60 * Second
	require(false)
}

func TestKeysLearnAgainFromALogThatStartsAgain(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.withKeys()
	f := fetched(0, 1)
	f.Rewound = true
	p.Fetched(s.Now, f)
	s.step(p, "writekeys 1:0")
	s.step(p, "publish 0-0, commit 1, learn 0-0")
}

// stream gives a partition a message at each tick, and returns the times of its checkpoints and the bytes in them.
func (s *script) stream(p *Partition, tick, length Millis, sourceBytes, keyBytes func(n int64) int64) (at []Millis, written int64) {
	for start, n := s.Now, int64(0); s.Now < start+length; s.Now, n = s.Now+tick, n+1 {
		if sourceBytes(n) > 0 {
			p.Fetched(s.Now, fetched(p.Committed(), p.Committed()+1))
		}
		actions := p.Step(s.Input, Watermark{})
		if slices.Contains(actions, Action(TendKeys{})) {
			actions = p.Step(s.Input, Watermark{})
		}
		for i, action := range actions {
			switch action.(type) {
			case Publish:
				p.KeysLearned(sourceBytes(n), keyBytes(n))
			case WriteKeys:
				if _, afterCommit := actions[max(0, i-1)].(Commit); !afterCommit && sourceBytes(n) > 0 {
					s.Fatalf("a checkpoint does not follow the commit in %v", actions)
				}
				at, written = append(at, s.Now-start), written+p.keys.keyBytes
				p.KeysWritten()
			}
		}
	}
	return at, written
}

func TestWhenACheckpointIsDue(t *testing.T) {
	const kB, mB = 1 << 10, 1 << 20
	steady := func(bytes int64) func(int64) int64 { return func(int64) int64 { return bytes } }
	only := func(first, bytes int64) func(int64) int64 {
		return func(n int64) int64 { return bytes * min(1, max(0, first-n)) }
	}
	for name, c := range map[string]struct {
		tick, length Millis
		source, keys func(int64) int64
		want         []Millis
	}{
		"a busy stream pays for it":   {100, 11 * Second, steady(mB), steady(5 * mB), []Millis{5000, 10100}},
		"few keys, once a second":     {100, 2500, steady(mB), steady(kB), []Millis{1000, 2000}},
		"a small fleet that pauses":   {100, 60 * Second, only(3, kB), steady(200 * kB), []Millis{1200}},
		"a small fleet that goes on":  {100, 25 * Second, steady(kB), steady(200 * kB), []Millis{10000, 20000}},
		"a large fleet that pauses":   {100, 60 * Second, only(3, mB), steady(5 * mB), []Millis{30200}},
		"a large fleet that trickles": {Second, 400 * Second, steady(kB), steady(5 * mB), []Millis{300 * Second}},
		"nothing has come":            {Second, 400 * Second, steady(0), steady(0), nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 1).tracking()
			if at, _ := s.stream(s.withKeys(), c.tick, c.length, c.source, c.keys); !slices.Equal(at, c.want) {
				t.Errorf("checkpoints at %v ms, want %v", at, c.want)
			}
		})
	}
}

func TestBurstsDoNotBringACheckpointEach(t *testing.T) {
	for _, keyBytes := range []int64{900 << 10, 5 << 20} {
		s, source := newScript(t, 1).tracking(), int64(0)
		burst := func(n int64) int64 { return (1 - min(1, n%6)) << 20 }
		for n := range int64(1200) {
			source += burst(n)
		}
		if _, written := s.stream(s.withKeys(), Second/2, 600*Second, burst, func(int64) int64 { return keyBytes }); written == 0 || written > source/7 {
			t.Errorf("keys of %d bytes were written for %d of the source's %d", keyBytes, written, source)
		}
	}
}

func TestWithKeysABacklogDoesNotWaitAndTheLearnerGetsASample(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.withKeys()
	p.Fetched(s.Now, fetched(0, 50))
	s.step(p, "publish 0-49, commit 50, learn 0-9")
	p.Fetched(s.Now, fetched(50, 100))
	s.step(p, "publish 50-99, commit 100")
	s.Now += Second / 2
	p.Fetched(s.Now, fetched(100, 150))
	s.step(p, "publish 100-149, commit 150, learn 100-102")

	p.settings.KeysLiftStaleness = false
	p.Fetched(s.Now, fetched(150, 200))
	s.step(p, "flush, write backlog/0, wait")
}

func TestAResetDropsTheKeysUntilTheNextRefit(t *testing.T) {
	s := newScript(t, 1).tracking()
	p := s.withKeys()
	s.put(ResetSource(s.View, 0))
	s.step(p, "dropkeys")
	s.step(p, "fetch")
	s.expect(p.Stop(s.Now), "write position/0/rows/")
	s.put(state.GuideKey.Record(state.Guide{Epoch: 1, Sequence: 1}, nil))
	s.step(p, "restorekeys")
}

func TestARestartIsCarriedOutOnceAndThenForgotten(t *testing.T) {
	s := newScript(t, 2).tracking()
	p := s.withKeys()
	ask := func(key string, done ...int64) {
		record, _ := RestartKey(s.View, key, map[int]Checkpoint{0: {Restarts: done[0]}, 1: {Restarts: done[1]}})
		s.put(record)
	}
	ask("a", 0, 0)
	s.step(p, "restartkeys a, writekeys 0:0")
	s.step(p, "fetch")
	rival, _ := RestartKey(s.View, "late", nil)
	ask("b", 1, 0)
	s.put(rival)
	s.step(p, "restartkeys b, writekeys 0:0")
	ask("c", 2, 1)
	s.expect([]Action{RestartKeys{state.Get(s.View, state.RestartsKey).Body.Keys}}, "restartkeys b c")
}
