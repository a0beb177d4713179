package keyed

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// fair reports whether a map makes the rows cover the target about as the target's own do.
func (f *fitter) fair(c *candidate) bool {
	return c.imbalance < soundImbalance || c.imbalance < grossImbalance && !f.k.confirmed
}

// rises returns by how much the gaps of the nearest and of the furthest rows are above what they were when the map was confirmed.
func (f *fitter) rises(c *candidate) (nearest, furthest float64) {
	a, usual := f.t.anchors, f.k.usualGap
	return quantile(c.gaps, unmovedShare) - a.narrowGap - usual, quantile(c.gaps, 1-unmovedShare) - a.wideGap - usual
}

// gapNoise is about two and a half standard errors of the rows' median gap.
func (f *fitter) gapNoise() float64 {
	return (f.t.anchors.wideGap - f.t.anchors.narrowGap) * 1.5 / math.Sqrt(float64(count(f.x)))
}

// creptOff reports whether a small step may be what the rows need. Those of one class would
// be drawn toward its neighbours, so they must first have left the target.
func (f *fitter) creptOff(incumbent *candidate) bool {
	return !f.partlyLeft(incumbent) && (f.fair(incumbent) || incumbent.gap > f.k.usualGap+f.gapNoise())
}

// coversPart reports whether a confirmed map leaves the rows on the target, as far as so many can
// show, and on a small part of it. No map may then start afresh, however well it would do.
func (f *fitter) coversPart(incumbent *candidate) bool {
	_, furthest := f.rises(incumbent)
	noise := f.gapNoise()
	return f.k.confirmed && incumbent.imbalance > grossImbalance && incumbent.gap < f.k.usualGap+onTargetGap+noise && furthest < landedGap+noise
}

// partlyLeft reports whether some rows have left the target and others hardly have, as when a class
// is new. Cross-talk would move them all, and transport could press such a class onto the others.
func (f *fitter) partlyLeft(incumbent *candidate) bool {
	nearest, furthest := f.rises(incumbent)
	return f.k.confirmed && furthest > 2*landedGap && nearest < furthest/2
}

// oneCluster reports whether the rows have lost both the variance and the correlation
// that classes give the target. Gains or transport could spread them over all of it.
func (f *fitter) oneCluster(incumbent *candidate) bool {
	have := covarianceOf(incumbent.images.z)
	narrow := floats.Sum(have.variances()) < floats.Sum(f.t.variance)*oneClusterShare
	return narrow && have.correlation()-1/float64(count(f.x)) < f.t.covariance.correlation()*oneClusterShare
}

// sparesUnmoved reports whether a new map, where some rows have left the target, brings even the nearest ones nearer.
func (f *fitter) sparesUnmoved(c, incumbent *candidate) bool {
	_, furthest := f.rises(incumbent)
	// A map that shrinks the rows brings all of them nearer.
	shrinkage := 2 * (incumbent.logVolume - c.logVolume) / float64(len(f.t.mean))
	return furthest < landedGap || quantile(c.gaps, unmovedShare)+max(0, shrinkage) < quantile(incumbent.gaps, unmovedShare)
}
