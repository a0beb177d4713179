package minibatch

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// changePoint returns the time from which fresh rows, under the model in service,
// fit the target far worse than the pool does. It looks at their distance from
// the target and at their moments. Both allow for the class mix.
func (r *refitter) changePoint(fresh []row) (time float64, changed bool) {
	fence := r.g.fence
	pool := filter(r.g.pool, fence.admits)
	if fresh = filter(fresh, fence.admits); r.s.unordered || len(fresh) < minChangeRows {
		return 0, false
	}
	if len(pool) < minChangeRows {
		// A pool that the fence now shuts out was of a sensor stuck at an error code.
		return fresh[0].time, 2*len(pool) < len(r.g.pool)
	}
	t, m := r.t, r.g.model.mapping
	fresh = thin(fresh, recentRows)
	oldZ := t.standardise(m.apply(matrix(thin(pool, recentRows))))
	oldGroups, oldGaps := t.gaps(oldZ)
	r.checked = t.land(fresh, matrix(fresh), m)
	newZ, newGroups, newGaps := r.checked.z, r.checked.groups, r.checked.gaps

	start, changed := stepUp(oldGaps, newGaps)
	if !changed {
		start = len(fresh) / 2
		late := newZ.Slice(start, len(fresh), 0, len(t.unit)).(*mat.Dense)
		noise := math.Sqrt(1/float64(len(fresh)-start) + 1/float64(len(oldGaps)))
		changed = t.residual(late, newGroups[start:]) > residualGrowth*t.residual(oldZ, oldGroups)+decisiveZ*noise
	}
	if !changed {
		return 0, false
	}
	// When rows come in runs, each new run looks like a change, and is no random
	// sample to start again from. Only a gross change counts then.
	// Nor is a window likely to be fair where the far longer pool is not.
	poolImbalance, _ := r.imbalance(pool)
	poolUnfair := len(pool) < recentRows || poolImbalance > soundImbalance || autocorrelated(pool)
	if poolUnfair || t.inLongRuns(newGroups[start:]) {
		changed = quantile(newGaps[start:], 0.25) > quantile(oldGaps, 0.9)+grossStep
	}
	return fresh[start].time, changed
}

// stepUp returns where the later values step up from the earlier ones by more than
// their usual deviation, if they do. It is a CUSUM test on clipped values.
func stepUp(earlier, later []float64) (start int, found bool) {
	usual := quantile(earlier, 0.5)
	deviation := max((quantile(earlier, 0.84)-quantile(earlier, 0.16))/2, minGapDeviation)
	excess := func(v float64) float64 { return max(-maxStepExcess, min(maxStepExcess, (v-usual)/deviation)) }
	level, sum, strongest := 0.0, 0.0, float64(stepZ)
	for _, v := range earlier {
		level += excess(v) / float64(len(earlier))
	}
	for i := len(later) - 1; i >= 0; i-- {
		sum += excess(later[i]) - level
		n := float64(len(later) - i)
		sustained := sum > n && n >= minChangeRows/2
		if sustained && sum/math.Sqrt(n) > strongest {
			start, found, strongest = i, true, sum/math.Sqrt(n)
		}
	}
	return start, found
}

// residual is how far the means and deviations of rows in standard space are
// from the target's at the same mix of groups, as a root mean square over features.
func (t *target) residual(z *mat.Dense, groups []int) float64 {
	have, want := momentsOf(rowsOf(z)), t.momentsAt(t.mixOf(groups))
	sum := 0.0
	for f, unit := range t.unit {
		sum += square(have.mean[f]-(want.mean[f]-t.moments.mean[f])/unit) + square(math.Sqrt(have.variance[f])-math.Sqrt(want.variance[f])/unit)
	}
	return math.Sqrt(sum / float64(len(t.unit)))
}

// inLongRuns reports whether rows that follow each other land in the same group far more
// often than by chance, and in too few runs to reach half as many groups as the target's rows do.
func (t *target) inLongRuns(groups []int) bool {
	mix, same := t.mixOf(groups), 0.0
	for i := 1; i < len(groups); i++ {
		if groups[i] == groups[i-1] {
			same += 1 / float64(len(groups)-1)
		}
	}
	chance := floats.Dot(mix, mix)
	return chance > 2*floats.Dot(t.shares, t.shares) && same-chance > max(minRunExcess*(1-chance), decisiveZ*math.Sqrt(chance*(1-chance)/float64(len(groups))))
}
