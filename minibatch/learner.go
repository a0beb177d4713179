package minibatch

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/otstream/otstream/internal/numeric/moments"
)

// Learner turns one source partition's rows into a Summary. It is not safe for concurrent use.
type Learner struct {
	settings  Settings
	partition int
	state     Summary
	shared    bool // a snapshot holds state.sums
	rng       *rand.Rand
	coupler   coupler

	window  []row // rows that wait for a split
	offered int64 // rows that the window is a sample of
}

// NewLearner returns the learner of a partition, for valid settings. It carries
// on from resume, if that is not nil and has the same number of features. Rows
// that waited when resume was taken count as skipped.
func NewLearner(s Settings, features int, partition int, resume *Summary) *Learner {
	l := &Learner{settings: s, partition: partition, state: Summary{features: features, recent: thresholdSample{threshold: 1}, labelled: thresholdSample{threshold: 1}}}
	if resume != nil && resume.features == features {
		l.state, l.shared = resume.snapshot(), true
		l.state.skipped = l.state.admitted - l.state.learned
	}
	l.rng = newRand(uint64(s.Seed), uint64(partition), uint64(l.state.admitted))
	return l
}

// Admit takes in rows, copying those that it keeps. When more wait than the
// window holds, a fair sample of them stays and the rest count as skipped. It
// panics if the shapes disagree.
func (l *Learner) Admit(rows Rows) {
	s, st := l.settings, &l.state
	rows.mustHave(st.features)
	recentRows, labelledRows := s.poolRows(st.features)*9/8, s.labelledRows(st.features)
	waitingRows := s.waitingRows(st.features)
	for i := range rows.count() {
		st.admitted++
		draw := hash(uint64(s.Seed), uint64(l.partition), uint64(st.admitted))
		next := row{label: rows.label(i), time: float64(st.admitted), priority: uniform(draw), weight: 1, heldOut: s.Pull == 0 && draw%4 == 0}
		copied := func() row {
			if next.x == nil {
				next.x = slices.Clone(rows.X.RawRowView(i))
			}
			return next
		}
		if next.priority < st.recent.threshold {
			st.recent.add(copied(), recentRows)
		}
		if next.label != "" && next.priority < st.labelled.threshold {
			st.labelled.add(copied(), labelledRows)
		}
		l.offered++
		if len(l.window) < waitingRows {
			l.window = append(l.window, copied())
			continue
		}
		st.skipped++
		if slot := l.rng.Int64N(l.offered); slot < int64(len(l.window)) {
			l.window[slot] = copied()
		}
	}
}

// Skip counts rows that passed without being offered, so that they age older ones.
func (l *Learner) Skip(rows int) {
	l.state.admitted += int64(rows)
	l.state.skipped += int64(rows)
}

// Learn takes one split from the window, and reports false if too few rows
// wait. With flush, one row is enough. While the model in service owes nothing
// to transport, the split needs no coupling: its rows count through the samples.
// After an error other than the context's, the split's rows count as skipped.
func (l *Learner) Learn(ctx context.Context, ref *Reference, g *Guide, flush bool) (solved bool, err error) {
	if g == nil || ref == nil || ref.seen == 0 {
		return false, nil
	}
	s, st := l.settings, &l.state
	if g.features != st.features || ref.features != st.features {
		return false, fmt.Errorf("the learner has %d features, but the guide has %d and the reference %d", st.features, g.features, ref.features)
	}
	l.follow(g)
	ready := len(l.window) >= s.SplitRows || flush && len(l.window) > 0
	if !ready {
		return false, nil
	}
	l.rng.Shuffle(len(l.window), func(i, j int) { l.window[i], l.window[j] = l.window[j], l.window[i] })
	taken := last(l.window, s.SplitRows)
	if g.model.recipe.transports() {
		err = l.couple(ctx, ref.target(s), g, taken)
	}
	if err != nil && ctx.Err() != nil {
		return false, err
	}
	if err != nil {
		st.skipped += int64(len(taken))
	} else {
		st.learned += int64(len(taken))
	}
	l.window = l.window[:len(l.window)-len(taken)]
	l.offered = int64(len(l.window))
	return err == nil, err
}

// follow drops what the guide has taken in or made obsolete, and fades the sums to its clock.
func (l *Learner) follow(g *Guide) {
	st := &l.state
	if seen := g.seen[l.partition]; seen <= st.admitted {
		st.recent.drop(float64(seen))
		st.labelled.drop(float64(seen))
	}
	st.late = st.lateAfter(g.late.taken[l.partition])
	if !st.hasSums(g.epoch, g.model.mapping.inputCount()) {
		st.epoch, st.sums = g.epoch, nil
	}
	if st.sums != nil && g.clock > st.clock {
		l.ownSums().Fade(fade(float64(g.clock-st.clock), float64(l.settings.HalfLife)))
	}
	st.clock = g.clock
}

func (l *Learner) ownSums() *moments.Moments {
	if l.shared && l.state.sums != nil {
		l.state.sums = l.state.sums.Clone()
	}
	l.shared = false
	return l.state.sums
}

// couple adds the rows' pairs to the sums. One partition, or one stretch of it,
// is no fair sample of the source. So its rows carry only the mass that they
// have in the fleet's memory, and rows from the pool carry the rest.
func (l *Learner) couple(ctx context.Context, t *target, g *Guide, rows []row) error {
	s, current := l.settings, g.model.mapping
	own := filter(rows, func(r row) bool { return !r.heldOut && g.fence.admits(r) })
	if len(own) == 0 {
		return nil
	}
	memory := min(g.moments.weight, float64(s.HalfLife)/math.Ln2)
	share := min(1, float64(len(rows))/memory)
	if seen := g.seen[l.partition]; g.clock > 0 {
		share = min(max(share, float64(l.state.admitted-seen)/memory), max(float64(seen)/float64(g.clock), 0.01), 1)
	}
	sp := newSplit(s, own, share, t.mappedPoolOf(g), g.labelled, l.rng)
	goals, err := l.coupler.goals(ctx, s, t, g.model.recipe, g.prior, current, sp, l.rng)
	if err != nil {
		return err
	}
	defer giveBack(goals)
	if l.ownSums() == nil {
		l.state.sums = moments.New(current.inputCount(), l.state.features)
	}
	current.addPairs(l.state.sums, g.prior, matrix(own), head(goals, len(own)), nil)
	return nil
}

// Summary returns a snapshot of all that the learner has to tell.
func (l *Learner) Summary() *Summary {
	snapshot := l.state.snapshot()
	l.shared = true
	return &snapshot
}
