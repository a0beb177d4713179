package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// hold is the state of a map that is held. While it lasts, the pool, the moments
// and the recipe stay as they were. Each refit changes a copy of its own.
type hold struct {
	since               float64 // the clock when it began
	ambiguous, tracking bool    // as in the last verdict
	rows                []row   // a sample of the rows since
	// correction is the drift that has been followed since, as a diagonal map of standard space. It is nil for none.
	correction *mapping
}

// guarded reports whether new rows are judged before they are learned from. They are
// not in a table, under a recipe that the settings fix, or before the first window has come.
func (r *refitter) guarded() bool {
	// An abrupt change can leave a small pool, which an event would swamp all the sooner.
	begun := len(r.g.pool) >= r.s.windowRows() || r.g.hold != nil || r.g.changedAt > 0
	return !r.s.unordered && !r.s.fixRecipe() && begun
}

// screen judges the fresh rows. It returns those to learn from, or none while the map is held.
func (r *refitter) screen(ref *Reference, fresh []row, fence fence) ([]row, error) {
	g := r.g
	if !r.guarded() {
		return r.release(fresh), nil
	}
	if g.hold != nil && r.labelledDriftZ(since(g.labelled, g.hold.since), g.model.mapping) > decisiveZ {
		// It was the sensors that changed, so all that came before the hold is dropped.
		h, labelled := g.hold, g.labelled
		r.restart(h.since)
		g.hold, g.labelled = nil, since(labelled, h.since)
		return slices.Concat(h.rows, fresh), nil
	}
	sound := filter(fresh, fence.admits)
	window := pooled(nil, sound, maxWindowRows, maxWindowRows, math.Inf(1))
	// When nearly every row has a bad value, the others wait until there are enough.
	v := verdict{hold: true, unfair: true}
	if len(window) >= minChangeRows {
		v = r.judge(window)
	}
	r.report.Ambiguous = v.ambiguous
	if !v.hold {
		g.usual.measured = g.usual.measured && !v.unfair
		return r.release(fresh), nil
	}
	h := hold{since: fresh[0].time}
	if g.hold != nil {
		h = *g.hold
	}
	limit := r.s.holdRows(g.features)
	h.rows, g.hold = pooled(h.rows, window, limit, limit, float64(r.s.HalfLife)), &h
	if err := r.track(v, sound); err != nil {
		return nil, err
	}
	// Runs of one class after another are a fair sample together, though no window of them is.
	if v.unfair && h.since < fresh[0].time && len(h.rows) >= minChangeRows {
		if r.fair(r.imbalance(h.rows)) && !r.judge(h.rows).hold {
			return r.release(h.rows), nil
		}
	}
	// The learners have coupled these rows as if they were fair.
	r.newEpoch()
	if len(window) >= minChangeRows && !v.oneCluster && r.trialDue() {
		return nil, r.tryTransport(ref, window)
	}
	return nil, nil
}

// release ends any hold, and returns the rows to learn from. The pool is dropped if the sensors have drifted since it was drawn.
func (r *refitter) release(rows []row) []row {
	if g := r.g; g.hold != nil && g.hold.correction != nil {
		r.restart(rows[0].time)
	}
	r.g.hold = nil
	return rows
}

// track follows the drift in rows that are held, of which v is the verdict. Many rows
// are taken a window at a time, since only a small step can be told from a new class.
func (r *refitter) track(v verdict, rows []row) error {
	h, windows := r.g.hold, 0
	if len(rows) > 0 {
		// The rows are a sample, so their times say how many they stand for.
		spanned := int(math.Round((rows[len(rows)-1].time - rows[0].time) / maxWindowRows))
		windows = min(spanned, 2*len(rows)/minWindowRows, maxTrackedWindows)
	}
	for k := range max(1, windows) {
		if windows > 1 {
			v = r.judge(thin(rows[k*len(rows)/windows:(k+1)*len(rows)/windows], maxWindowRows))
		}
		if h.ambiguous, h.tracking = v.ambiguous, v.tracking; v.correction != nil {
			if err := r.follow(v.correction); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow publishes the held map with a correction of standard space applied after it.
func (r *refitter) follow(correction *mapping) error {
	g, t := r.g, r.t
	raw := &mapping{centre: t.restoreOne(correction.centre), gains: correction.gains, offset: t.restoreOne(correction.offset)}
	next := &candidate{recipe: g.model.recipe, why: g.model.why, prior: g.prior.then(raw), mapping: g.model.mapping.then(raw)}
	if next.recipe.prior == priorIdentity {
		next.recipe.prior, next.why = priorFeature, because(reasonMomentsDrifted)
	}
	if g.hold.correction != nil {
		correction = g.hold.correction.then(correction)
	}
	g.hold.correction = correction
	return r.publish(next)
}

// usualImages returns the pool's rows in standard space, where the model put them before any drift was followed.
func (r *refitter) usualImages(rows []row) *mat.Dense {
	z := r.images(rows)
	if h := r.g.hold; h != nil && h.correction != nil {
		h.correction.inverse().applyTo(z, z)
	}
	return z
}

// images returns rows in standard space, as the model in service maps them.
func (r *refitter) images(rows []row) *mat.Dense {
	return r.t.standardise(r.g.model.mapping.apply(matrix(rows)))
}

// trialDue reports whether to try transport on the held rows: at once, and then each time that the hold has doubled in length.
func (r *refitter) trialDue() bool {
	g := r.g
	return float64(g.clock-g.reviewedAt) >= min(float64(g.reviewedAt)-g.hold.since, float64(maxTrialHalfLives*r.s.HalfLife))
}

// tryTransport ends a hold if a review of the window alone finds a map that makes it
// a fair sample, and brings it nearer the target: cross-talk has then set in.
func (r *refitter) tryTransport(ref *Reference, window []row) error {
	g := r.g
	g.reviewedAt = g.clock
	guide := *g
	trial := &refitter{ctx: r.ctx, s: r.s, t: r.t, g: &guide, rng: r.rng, report: r.report}
	trial.restart(window[0].time)
	guide.hold, trial.report.Ambiguous = nil, false
	trial.absorb(window, nil, 0)
	set := trial.newValidationSet(thin(window, recentRows), nil)
	held := set.evaluate(g.model.mapping)
	if mean(held.gaps) < landedGap {
		return nil
	}
	if err := trial.publishReview(ref, set, nil); err != nil {
		return err
	}
	found := guide.model.recipe
	distance, _ := trial.imbalance(window)
	if found.transports() && !found.reweighted && distance < soundImbalance && guide.baseline < mean(held.gaps)-negligibleGap {
		*g, r.report, r.sound = guide, trial.report, nil
	}
	return nil
}

// describeHold reports on a refit that learns nothing, by the newest rows that it has.
func (r *refitter) describeHold(fresh []row) {
	g := r.g
	r.report.Held, r.report.Ambiguous = true, g.hold.ambiguous
	rows := last(slices.Concat(last(g.pool, recentRows), g.hold.rows), recentRows)
	if len(fresh) > 0 {
		rows = thin(fresh, recentRows)
	}
	r.report.Stuck = stuckFeatures(r.t, rows)
	set := r.newValidationSet(rows, nil)
	r.describe(set, set.evaluate(g.model.mapping))
}
