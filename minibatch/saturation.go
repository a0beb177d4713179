package minibatch

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// railShares returns, for each feature, the shares of the rows that are at its least and at its greatest value.
// Either is 0 unless it is a pile, as a sensor at the end of its range leaves. There is at least one row.
func railShares(rows []row) (low, high []float64) {
	lo, hi := slices.Clone(rows[0].x), slices.Clone(rows[0].x)
	low, high = make([]float64, len(lo)), make([]float64, len(lo))
	for _, r := range rows {
		simd.Extremes(lo, hi, low, high, r.x)
	}
	share := func(count float64) float64 {
		if int(count) < max(minRepeats, len(rows)/repeatsOneIn) {
			return 0
		}
		return count / float64(len(rows))
	}
	return vec.Each(low, share), vec.Each(high, share)
}

// clippedAlike returns the target's moments as they would be if its features saturated as the source's do.
// Matching the whole target to a feature that has lost its tail would stretch every sound reading.
func (t *target) clippedAlike(fm featureMoments, source []row) featureMoments {
	if len(source) < minChangeRows {
		return fm
	}
	fm.mean, fm.variance = slices.Clone(fm.mean), slices.Clone(fm.variance)
	lows, highs := railShares(source)
	sample := first(t.raw, 2*anchorRows)
	var values, targetLows, targetHighs []float64
	for f := range fm.mean {
		low, high := lows[f], highs[f]
		if low+high == 0 || low+high > maxSaturatedShare {
			continue
		}
		if targetLows == nil {
			targetLows, targetHighs = railShares(sample)
		}
		if targetLows[f] > 0 {
			low = 0
		}
		if targetHighs[f] > 0 {
			high = 0
		}
		if low+high == 0 {
			continue
		}
		values = column(values, sample, f)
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
