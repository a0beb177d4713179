package protocol

import "github.com/otstream/otstream/internal/fleet/state"

// stallSessions is how many session timeouts a partition may stand still. One
// passes before a dead owner is noticed, and a rebalance may take another.
const stallSessions = 2

// A StallWatch finds the partitions that nobody maps, from the group's offsets
// alone. Every worker has one, since the refitter's partition may be among them.
// The zero value is ready to use.
type StallWatch struct{ marks map[int]stallMark }

type stallMark struct {
	position int64
	still    timer
}

// Observe returns, in order, the partitions whose messages have waited too long with
// no commit. One that offsets leaves out, as its leader is silent, is taken to stand where it did.
func (w *StallWatch) Observe(s Settings, now Millis, view *state.View, source Topic, offsets map[int]Offsets) (stalled []int) {
	if w.marks == nil {
		w.marks = map[int]stallMark{}
	}
	// In the warm-up nothing is committed. What counts is how far a partition is read
	// ahead, and one that has asked for a grant may wait as long as the target does.
	// After a change, so may one that has stopped there, while free partitions are on their way.
	round, warmUp := readRound(view, source.Partitions), !HasModel(view)
	_, changed := pendingChange(view)
	waiting, patient := round.waiting, warmUp || changed && round.free > 0
	for id := range source.Partitions {
		mark := w.marks[id]
		_, waits := waiting[id]
		if o, answered := offsets[id]; answered {
			position := s.resumeAt(view, source, id, o)
			if warmUp {
				position = max(position, state.Get(view, state.BacklogKey(id)).Body.Next)
			}
			if position != mark.position {
				mark = stallMark{position: position}
			}
			mark.still.runWhile(position < o.End && (!waits || !patient), now)
			w.marks[id] = mark
		}
		limit := stallSessions * s.SessionTimeout
		if waits {
			limit += s.StalenessTimeout // by which it has a grant, or goes on without one
		}
		if mark.still.reached(limit, now) {
			stalled = append(stalled, id)
		}
	}
	return stalled
}
