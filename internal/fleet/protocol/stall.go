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
	waiting := readRound(view, source.Partitions).waiting
	for id := range source.Partitions {
		mark := w.marks[id]
		if o, answered := offsets[id]; answered {
			if position := s.resumeAt(view, source, id, o); position != mark.position {
				mark = stallMark{position: position}
			}
			// In the warm-up nothing is committed, but a partition that is read has told of its backlog.
			readAhead := !HasModel(view) && state.Get(view, state.BacklogKey(id)).Found()
			mark.still.runWhile(mark.position < o.End && !readAhead, now)
			w.marks[id] = mark
		}
		limit := stallSessions * s.SessionTimeout
		if _, waits := waiting[id]; waits {
			limit += s.StalenessTimeout // by which it has a grant, or goes on without one
		}
		if mark.still.reached(limit, now) {
			stalled = append(stalled, id)
		}
	}
	return stalled
}
