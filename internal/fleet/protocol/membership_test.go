package protocol

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
)

func TestPartitionsAreSharedEvenlyAndTheFirstGoesToALearner(t *testing.T) {
	learns, mapOnly := Settings{}.MemberData(), Settings{MapOnly: true}.MemberData()
	for want, c := range map[string]struct {
		members    [][]byte
		partitions int
	}{
		"[[0 1 2] [3 4]]":   {[][]byte{learns, learns}, 5},
		"[[2] [0 1] [3]]":   {[][]byte{mapOnly, learns, mapOnly}, 4},
		"[[] [0] [] [1]]":   {[][]byte{mapOnly, learns, mapOnly, learns}, 2},
		"[[] [] [0]]":       {[][]byte{mapOnly, mapOnly, learns}, 1},
		"[[0 1 2] [3 4 5]]": {[][]byte{mapOnly, mapOnly}, 6},
	} {
		if got := fmt.Sprint(Assign(c.members, c.partitions)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOfTwoClaimsOnASourceTheFirstStands(t *testing.T) {
	s := newScript(t, 1)
	first, _ := ClaimSource("a", "", s.View)
	second, _ := ClaimSource("b", "", s.View)
	s.put(slices.Concat(first, second)...)
	if _, err := ClaimSource("b", "", s.View); err == nil {
		t.Error("the second claim holds")
	}
	if repairs := s.settings.Repairs(s.View, []int{0}); !reflect.DeepEqual(repairs, first) {
		t.Errorf("compaction would keep the second claim, as the repairs are %v", repairs)
	}
	s.put(ResetSource(s.View, 0))
	if claim, err := ClaimSource("b", "", s.View); claim == nil || err != nil {
		t.Errorf("after a reset, got %v", err)
	}
}

func TestAResetOfTheTargetPassesAReferenceOfALaterEpoch(t *testing.T) {
	s := newScript(t, 1)
	s.put(state.ReferenceKey.Record(state.Reference{TargetEpoch: 1, Sequence: 9}, nil))
	if s.put(ResetTarget(s.View, nil, 0)); s.View.Reference().Found() || s.View.Reset().TargetEpoch != 2 {
		t.Errorf("got %+v", s.View.Reset())
	}
}

func TestTheLatestOffsetsHoldOnlyForTheirOwnTopic(t *testing.T) {
	s := newScript(t, 1)
	s.settings.FromLatest = true
	s.put(state.StartKey.Record(state.Start{Topic: "rows", TopicID: "one", Offsets: map[int]int64{0: 40}}, nil))
	resume := func(id string) int64 {
		return s.settings.resumeAt(s.View, Topic{ID: id}, 0, Offsets{First: 3, Committed: -1})
	}
	if resume("one") != 40 || resume("another") != 3 {
		t.Errorf("the topic resumes at %d, and its successor at %d", resume("one"), resume("another"))
	}
	if s.settings.NeedsStart(s.View, s.source) || !s.settings.NeedsStart(s.View, Topic{Name: "other"}) {
		t.Error("only a topic of another name needs a start of its own")
	}
}

func TestALostModelIsRepublishedOnlyFromAGuide(t *testing.T) {
	s := newScript(t, 1).tracking()
	if _, due := Republish(s.Input); due {
		t.Error("a sound model is republished")
	}
	s.Missing = s.View.InService()
	if sequence, due := Republish(s.Input); !due || sequence != 2 {
		t.Errorf("got %d, %v", sequence, due)
	}
	s.put(ResetSource(s.View, 0))
	if _, due := Republish(s.Input); due {
		t.Error("a model is republished from a void guide")
	}
}

func TestOnlyPartitionsWithMessagesAndNoCommitsStall(t *testing.T) {
	s := newScript(t, 4).tracking()
	s.ask(3, 0, 0)
	var watch StallWatch
	for _, c := range []struct {
		at   Millis
		want []int
	}{{0, nil}, {19, nil}, {20, []int{2}}, {49, []int{2}}, {50, []int{2, 3}}} {
		// One is idle, one moves, one stands still, and one waits for a grant.
		offsets := map[int]Offsets{0: {Committed: 5, End: 5}, 1: {Committed: int64(c.at), End: 99}, 2: {Committed: 5, End: 6}, 3: {End: 6}}
		if got := watch.Observe(s.settings, c.at*Second, s.View, s.source, offsets); !slices.Equal(got, c.want) {
			t.Errorf("after %d s got %v, want %v", c.at, got, c.want)
		}
	}
}

func TestOneStartDoesNotReplaceAnother(t *testing.T) {
	s := newScript(t, 1)
	s.settings.FromLatest, s.settings.Group = true, "fleet"
	otherGroup, otherTopic := s.settings, Topic{Name: "other", ID: "two"}
	otherGroup.Group = "replay"
	s.put(s.settings.Start(s.View, s.source, map[int]int64{0: 40})...)
	s.put(s.settings.Start(s.View, otherTopic, map[int]int64{0: 7})...)
	if shared := state.Get(s.View, state.StartKey).Body; shared.Offsets[0] != 40 {
		t.Errorf("an older worker would start at %+v", shared)
	}
	s.put(otherGroup.Start(s.View, s.source, map[int]int64{0: 90})...)
	resume := func(of Settings, topic Topic) int64 { return of.resumeAt(s.View, topic, 0, Offsets{Committed: -1}) }
	got := []int64{resume(s.settings, s.source), resume(s.settings, otherTopic), resume(otherGroup, s.source)}
	if !slices.Equal(got, []int64{40, 7, 90}) || s.settings.NeedsStart(s.View, s.source) {
		t.Errorf("they resume at %v", got)
	}
}

func TestInTheWarmupOnlyPartitionsThatNobodyReadsStall(t *testing.T) {
	s := newScript(t, 3)
	s.ask(0, 0, 0)
	s.put(state.BacklogKey(1).Record(state.Backlog{}, nil)) // from an owner that has gone
	s.put(state.BacklogKey(2).Record(state.Backlog{Next: 6}, nil))
	var watch StallWatch
	offsets := map[int]Offsets{0: {End: 6}, 1: {End: 6}, 2: {End: 6}}
	watch.Observe(s.settings, 0, s.View, s.source, offsets)
	if got := watch.Observe(s.settings, 60*Second, s.View, s.source, offsets); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
	if got := watch.Observe(s.settings, 65*Second, s.View, s.source, nil); !slices.Equal(got, []int{1}) {
		t.Errorf("with no answer from the leaders, got %v", got)
	}
}
