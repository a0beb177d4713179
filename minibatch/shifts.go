package minibatch

import (
	"cmp"
	"math"
	"slices"
)

// levels are what each sensor read when it was last steady. They are immutable.
type levels struct {
	// steady is the raw value that stood for the target's mean, and scale the raw size of one of its deviations.
	steady, scale []float64
	// latest is the level at the last refit, and namedAt the clock when the feature was first named, or 0.
	latest, namedAt []float64
}

// presentLevels returns the raw value that now stands for the target's mean in each feature, and
// its standard error. The rows just learned from show it sooner than the model, which lags.
func (r *refitter) presentLevels(learned []row) (level, errors []float64) {
	g, t := r.g, r.t
	errors = make([]float64, g.features)
	switch recipe := g.model.recipe; {
	case recipe == identityRecipe || recipe.reweighted || g.hold != nil && recipe.prior != priorIdentity:
		return g.prior.inverse().applyOne(t.moments.mean), errors
	case len(learned) < minChangeRows:
		return g.moments.mean, errors
	}
	learned = thin(learned, maxWindowRows)
	fm := momentsOf(learned)
	for f, inflation := range inflations(learned) {
		errors[f] = math.Sqrt(fm.variance[f] * inflation / float64(len(learned)))
	}
	return fm.mean, errors
}

// nameShifts reports the features whose level has left the steady one. A feature stays
// named for some half-lives, and its new level is then the steady one. Without news, the levels are those of the last refit.
func (r *refitter) nameShifts(learned []row, news bool) {
	g, t := r.g, r.t
	level, errors := r.presentLevels(learned)
	scale := make([]float64, g.features)
	for f, gain := range g.prior.gains {
		scale[f] = math.Sqrt(t.moments.variance[f]) / gain
	}
	old := g.levels
	if old == nil || g.moments.weight < minChangeRows {
		g.levels = &levels{steady: level, scale: scale, latest: level, namedAt: make([]float64, g.features)}
		return
	}
	if !news {
		level = old.latest
	}
	l := &levels{steady: slices.Clone(old.steady), scale: slices.Clone(old.scale), latest: level, namedAt: slices.Clone(old.namedAt)}
	for f := range level {
		size := (level[f] - l.steady[f]) / l.scale[f]
		moved := news && l.scale[f] > 0 && math.Abs(size) > namedShift+driftZ*errors[f]/l.scale[f]
		switch {
		case l.namedAt[f] == 0 && !moved:
			continue
		case l.namedAt[f] == 0:
			l.namedAt[f] = float64(g.clock)
		case float64(g.clock)-l.namedAt[f] > float64(namedHalfLives*r.s.HalfLife):
			l.steady[f], l.scale[f], l.namedAt[f] = level[f], scale[f], 0
			continue
		}
		sudden := math.Abs(level[f]-old.latest[f]) > namedShift/2*l.scale[f]
		r.report.Shifts = append(r.report.Shifts, Shift{Feature: f, Size: size, Sudden: sudden})
	}
	slices.SortStableFunc(r.report.Shifts, func(a, b Shift) int { return cmp.Compare(math.Abs(b.Size), math.Abs(a.Size)) })
	g.levels = l
}
