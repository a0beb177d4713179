package protocol

import (
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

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

// Observe returns, in order, the partitions whose messages have waited too long with no commit.
func (w *StallWatch) Observe(s Settings, now Millis, view *state.View, source Topic, offsets map[int]Offsets) (stalled []int) {
	marks, waiting := map[int]stallMark{}, readRound(view, source.Partitions).waiting
	for id, o := range offsets {
		mark := w.marks[id]
		if position := s.resumeAt(view, source, id, o); position != mark.position {
			mark = stallMark{position: position}
		}
		mark.still.runWhile(mark.position < o.End && !s.awaitsFirstModel(view), now)
		marks[id] = mark
		limit := stallSessions * s.SessionTimeout
		if _, waits := waiting[id]; waits {
			limit += s.StalenessTimeout // by which it has a grant, or goes on without one
		}
		if mark.still.reached(limit, now) {
			stalled = append(stalled, id)
		}
	}
	w.marks = marks
	slices.Sort(stalled)
	return stalled
}
