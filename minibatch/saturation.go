package minibatch

import (
	"slices"

	"gonum.org/v1/gonum/stat"
)

// railShares returns the shares of the values that are at their least and at their greatest.
// Either is 0 unless it is a pile, as a sensor at the end of its range leaves.
func railShares(values []float64) (low, high float64) {
	lo, hi := slices.Min(values), slices.Max(values)
	share := func(rail float64) float64 {
		count := 0
		for _, v := range values {
			if v == rail {
				count++
			}
		}
		if count < max(minRepeats, len(values)/repeatsOneIn) {
			return 0
		}
		return float64(count) / float64(len(values))
	}
	return share(lo), share(hi)
}

// clippedAlike returns the target's moments as they would be if its features saturated as the source's do.
// Matching the whole target to a feature that has lost its tail would stretch every sound reading.
func (t *target) clippedAlike(fm featureMoments, source []row) featureMoments {
	if len(source) < minChangeRows {
		return fm
	}
	fm.mean, fm.variance = slices.Clone(fm.mean), slices.Clone(fm.variance)
	var values []float64
	for f := range fm.mean {
		values = column(values, source, f)
		low, high := railShares(values)
		if low+high == 0 || low+high > maxSaturatedShare {
			continue
		}
		values = column(values, first(t.raw, 2*anchorRows), f)
		targetLow, targetHigh := railShares(values)
		if targetLow > 0 {
			low = 0
		}
		if targetHigh > 0 {
			high = 0
		}
		if low+high == 0 {
			continue
		}
		wholeMean, wholeVariance := stat.MeanVariance(values, nil)
		lo, hi := quantile(values, low), quantile(values, 1-high)
		for i, v := range values {
			values[i] = max(lo, min(hi, v))
		}
		if clippedMean, clippedVariance := stat.MeanVariance(values, nil); clippedVariance > 0 {
			fm.mean[f] += clippedMean - wholeMean
			fm.variance[f] *= clippedVariance / wholeVariance
		}
	}
	return fm
}
