package minibatch

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// levels are what each sensor read when it was last steady. They are immutable.
type levels struct {
	// steady is the raw value that stood for the target's mean, and scale the raw size of one of its deviations.
	steady, scale []float64
	// latest is the level at the last refit, and namedAt the clock when the feature was first named, or 0.
	latest, namedAt []float64
}

func (l *levels) anyNamed() bool {
	return l != nil && slices.ContainsFunc(l.namedAt, func(at float64) bool { return at != 0 })
}

// presentLevels returns the raw value that now stands for the target's mean in each feature.
// The rows just learned from show it sooner than the model, which lags.
func (r *refitter) presentLevels(learned []row) []float64 {
	g := r.g
	switch recipe := g.model.recipe; {
	case recipe == identityRecipe || recipe.reweighted || g.hold != nil && recipe.prior != priorIdentity:
		return g.prior.inverse().applyOne(r.t.moments.mean)
	case len(learned) < minChangeRows:
		return g.moments.mean
	}
	return momentsOf(learned).mean
}

// nameShifts reports the features whose level has left the steady one. A feature stays
// named for some half-lives, and its new level is then the steady one. previous is nil at the warm-up.
func (r *refitter) nameShifts(previous *Guide, learned []row) {
	g, t := r.g, r.t
	level := r.presentLevels(learned)
	scale := make([]float64, g.features)
	for f, gain := range g.prior.gains {
		scale[f] = math.Sqrt(t.moments.variance[f]) / gain
	}
	old := g.levels
	if old == nil || previous.moments.weight < minChangeRows {
		g.levels = &levels{steady: level, scale: scale, latest: level, namedAt: make([]float64, g.features)}
		return
	}
	if g.clock == previous.clock {
		level = old.latest
	}
	// The new rows' own spread and correlation would count a step among them as noise.
	inflation := sync.OnceValue(func() []float64 { return inflations(previous.fence.inside(previous.pool)) })
	standardError := func(f int) float64 { return math.Sqrt(inflation()[f] / float64(max(len(learned), minWindowRows))) }
	l := &levels{steady: slices.Clone(old.steady), scale: slices.Clone(old.scale), latest: level, namedAt: slices.Clone(old.namedAt)}
	for f := range level {
		size := (level[f] - l.steady[f]) / l.scale[f]
		moved := l.scale[f] > 0 && math.Abs(size) > namedShift && (g.model.diagnosed() || math.Abs(size) > namedShift+driftZ*standardError(f))
		jump := math.Abs(level[f]-old.latest[f]) / max(l.scale[f], scale[f])
		sudden := jump > namedShift
		switch {
		case l.namedAt[f] == 0 && !moved:
			continue
		case l.namedAt[f] == 0:
			l.namedAt[f], sudden = float64(g.clock), math.Abs(level[f]-old.latest[f]) > namedShift/2*l.scale[f]
		case math.Abs(size) < namedShift/3:
			l.namedAt[f] = 0 // it is back
			continue
		case sudden:
			l.namedAt[f] = float64(g.clock)
		case float64(g.clock)-l.namedAt[f] > float64(namedHalfLives*r.s.HalfLife):
			l.steady[f], l.scale[f], l.namedAt[f] = level[f], scale[f], 0
			continue
		}
		r.report.Shifts = append(r.report.Shifts, Shift{Feature: f, Size: size, Sudden: sudden})
	}
	slices.SortStableFunc(r.report.Shifts, func(a, b Shift) int { return cmp.Compare(math.Abs(b.Size), math.Abs(a.Size)) })
	g.levels = l
}
