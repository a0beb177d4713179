package protocol

import (
	"cmp"
	"maps"
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

// A round is where the fleet's partitions stand, as the state topic tells it.
type round struct {
	// admitted and labels count the rows and the late labels in all summaries.
	admitted, labels int64
	// busy holds the grants that are not yet used up.
	busy map[int]state.Grant
	// waiting holds the backlogs that have no grant.
	waiting map[int]state.Backlog
	// free counts the partitions that need no grant for their backlog, and freeOffsets sums their positions.
	free        int
	freeOffsets int64
	// unheard counts the partitions that have never told of their backlog.
	unheard int
}

func readRound(view *state.View, partitions int) round {
	r := round{busy: map[int]state.Grant{}, waiting: map[int]state.Backlog{}}
	grants := state.Get(view, state.GrantsKey).Body.Partitions
	for id := range partitions {
		r.admitted += view.Summary(id).Body.Admitted
		r.labels += view.Summary(id).Body.Labels
		switch backlog := state.Get(view, state.BacklogKey(id)); {
		case !backlog.Found():
			r.unheard++
		case backlog.Body.Free:
			r.free, r.freeOffsets = r.free+1, r.freeOffsets+backlog.Body.Next
		case len(backlog.Body.Spans) == 0:
		case grants[id].Covers(backlog.Body.Next):
			r.busy[id] = grants[id]
		default:
			r.waiting[id] = backlog.Body
		}
	}
	return r
}

// grant shares out the next rows of the backlog, oldest timestamp first, so that
// partitions move through the drift together however unequal their traffic is.
// It grants whole spans, and at least one. Unused grants stay in force.
func (r round) grant(rows int) map[int]state.Grant {
	type claim struct {
		state.Span
		partition int
		// depth, the rows before it in its partition, lets equal timestamps take turns.
		depth int
	}
	var claims []claim
	for id, backlog := range r.waiting {
		for i, depth := 0, 0; i < len(backlog.Spans); i++ {
			c := claim{backlog.Spans[i], id, depth}
			if i > 0 {
				c.Millis = max(c.Millis, claims[len(claims)-1].Millis) // a partition keeps its order
			}
			claims, depth = append(claims, c), depth+c.Rows
		}
	}
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(a.Millis, b.Millis), cmp.Compare(a.depth, b.depth),
			cmp.Compare(r.waiting[a.partition].Next, r.waiting[b.partition].Next), cmp.Compare(a.partition, b.partition))
	})
	grants := maps.Clone(r.busy)
	for i, c := range claims {
		if rows -= c.Rows; i > 0 && rows < 0 {
			break
		}
		grants[c.partition] = state.Grant{From: r.waiting[c.partition].Next, To: c.End}
	}
	return grants
}
