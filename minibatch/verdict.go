package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// verdict says what a window of new rows shows: a change of the sensors, which is
// learned from, or of the world, through which the map is held.
type verdict struct {
	hold       bool
	unfair     bool // no gains and offsets make the window a sample of the target
	ambiguous  bool
	oneCluster bool // which transport could spread over the whole target
	tracking   bool // nearly all the rows lie on the support, once corrected
	// correction is the drift that the rows of an event show all the same, or nil.
	correction *mapping
}

// imbalance returns how unlike the target's the shape of some rows is, under the model in service
// and with each feature standardised. A drift of gains and offsets leaves it as it was.
func (r *refitter) imbalance(rows []row) (distance, deviation float64) {
	return r.t.regions.imbalance(r.t.matchMoments(r.images(rows), r.t.standardMoments))
}

// fair reports whether rows of the given imbalance cover the target about as well as the source usually does.
func (r *refitter) fair(distance, deviation float64) bool {
	return distance <= imbalanceGrowth*r.g.usual.imbalance+imbalanceZ*deviation
}

// usual is what the source is like while nothing happens.
type usual struct {
	// imbalance is the least that the pool has had since the sensors last changed its shape.
	// A slow season would carry the pool's present one along.
	imbalance float64
	measured  bool
}

// judge decides on a window of rows without bad values. docs/development.md gives the reasons.
func (r *refitter) judge(window []row) verdict {
	t, g := r.t, r.g
	pool := r.soundPool()
	if g.hold == nil {
		distance, _ := r.imbalance(pool)
		if !g.usual.measured || distance < g.usual.imbalance {
			g.usual = usual{distance, true}
		}
	}
	distance, deviation := r.imbalance(window)
	v := verdict{unfair: !r.fair(distance, deviation), tracking: true}
	z := r.images(window)
	shift := t.shiftOf(z)
	together := shift.movedTogether(g.hold != nil)
	// Transport improves only by splits, so it is not held for a small shift of a fair sample.
	if !v.unfair && (shift.size == 0 || g.model.recipe.transports() && shift.size < notableShift) {
		return v
	}

	gross := v.unfair && (distance > grossImbalance || g.hold != nil && distance > grossImbalance/2)
	z = pick(z, thin(numbers(len(window)), minWindowRows))
	s := t.supportFor(r.usualImages(pool))
	asIs, matched := s.gaps(z), s.gaps(t.matchMoments(z, s.moments))
	decisive := gross || !s.ofSource
	if decisive && v.unfair {
		v.correction = r.driftIn(window, z, s, asIs, matched)
	}
	v.tracking = v.correction != nil || quantile(asIs, trackedShare) < supportGap+landedGap
	// The source's own rows are the nearer for having been recorded just before, so more is asked of them.
	nearest := quantile(asIs, minSupportedShare)
	onSupport := nearest < 0 || nearest < supportGap && !s.ofSource
	sound := g.usual.imbalance < soundImbalance
	v.oneCluster = v.unfair && distance > soundImbalance && s.oneClusterOf(z)
	switch {
	case r.labelsContradict(window):
	case v.correction != nil, decisive && onSupport && nearer(asIs, matched):
		v.hold = true
	case v.unfair && sound && unmovedPart(asIs, matched):
		v.hold, v.tracking = true, false
	case decisive && together && median(asIs) < unchangedGap:
		v.hold, v.ambiguous = true, shift.size > notableShift
	case sound && (gross && median(matched) > supportGap || v.oneCluster):
		v.hold, v.ambiguous = true, true
	default:
		v.ambiguous = shift.size > notableShift && (together || sound && distance > soundImbalance)
	}
	return v
}

// driftIn returns the correction that puts an event's rows back on the support, or nil if
// they are on it or it takes more than drift could explain. asIs and matched are the gaps of
// their images z, as they are and with their moments matched.
func (r *refitter) driftIn(window []row, z *mat.Dense, s support, asIs, matched []float64) *mapping {
	if median(asIs) < driftGap || median(asIs) < supportGap && autocorrelated(window) {
		return nil
	}
	correction := s.register(z)
	corrected := s.gaps(correction.apply(z))
	// Rows that have just left the support have drifted. Rows that appear off it may be of a new class.
	step, left := stepOfMost(correction), median(corrected)
	small := step < maxUntrackedStep && left < supportGap
	tracked := r.g.hold != nil && r.g.hold.tracking && step < maxTrackedStep && left < landedGap
	if (small || tracked) && left < median(asIs)/2 && nearer(corrected, matched) {
		return correction
	}
	return nil
}

// nearer reports whether gaps a are clearly less than gaps b of the same rows. No row counts for more than a factor of e.
func nearer(a, b []float64) bool {
	gains := floats.SubTo(make([]float64, len(a)), b, a)
	for i, gain := range gains {
		gains[i] = max(-1, min(1, gain))
	}
	return mean(gains) > max(negligibleGap, decisiveZ*standardError(gains))
}

// unmovedPart reports whether some rows lie on the support as near as ever, and nearer than any
// do with their moments matched, while others have left it. A drift would have moved them all.
func unmovedPart(asIs, matched []float64) bool {
	nearest := quantile(asIs, unmovedShare)
	return nearest < min(0, quantile(matched, unmovedShare)) && quantile(asIs, trackedShare) > landedGap
}

// stepOfMost returns the root mean square of a correction's offsets, but for the largest: a fault may move one feature any distance.
func stepOfMost(correction *mapping) float64 {
	squares := floats.SubTo(make([]float64, len(correction.offset)), correction.offset, correction.centre)
	floats.Mul(squares, squares)
	return math.Sqrt(max(0, floats.Sum(squares)-slices.Max(squares)) / float64(max(1, len(squares)-1)))
}

// labelsContradict reports whether the labelled rows of the window and the hold land in their
// classes under half as often as earlier ones did or, if there were none, as target rows do.
func (r *refitter) labelsContradict(window []row) bool {
	t, g := r.t, r.g
	known := func(source row) bool { return t.classOf(source) >= 0 }
	now, before := filter(window, known), filter(g.labelled, known)
	if g.hold != nil {
		during := since(before, g.hold.since)
		now, before = slices.Concat(last(during, minTestRows), now), before[:len(before)-len(during)]
	}
	if len(now) < minTestRows {
		return false
	}
	usual := t.selfAgreement
	if len(before) >= minTestRows {
		landed, _ := t.locate(r.usualImages(before))
		usual = mean(t.correctness(before, landed))
	}
	landed, _ := t.locate(r.images(now))
	return mean(t.correctness(now, landed)) < usual/2
}
