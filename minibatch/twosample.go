package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// drifted reports whether some feature's location or width differs between the
// pool and the target, with the target's groups in the given mix if that is not nil.
// Values are clipped to the target's 1st and 99th centiles, so outliers decide nothing.
func (r *refitter) drifted(mix []float64) bool {
	t, source := r.t, r.soundPool()
	target := first(t.raw, 2048)
	weights := slices.Repeat([]float64{1}, len(target))
	if mix != nil {
		groups, _ := t.locate(t.standardise(matrix(target)))
		for i, g := range groups {
			if class := t.classOf(target[i]); class >= 0 {
				g = class
			}
			if t.shares[g] > 0 {
				weights[i] = mix[g] / t.shares[g]
			}
		}
	}
	floats.Scale(1/floats.Sum(weights), weights)
	a, b := make([]float64, len(source)), make([]float64, len(target))
	// A target that is in order of class is as correlated as a slow process. The source tells which it is.
	inflation, targetInflation := slices.Repeat([]float64{1}, len(t.unit)), slices.Repeat([]float64{1}, len(t.unit))
	if !r.s.unordered {
		inflation, targetInflation = inflations(source), inflations(slices.SortedFunc(slices.Values(target), byTime))
	}
	differ := func(f int) bool {
		meanA, meanB := mean(a), floats.Dot(weights, b)
		var varianceA, varianceB, errorB float64
		for _, v := range a {
			varianceA += square(v-meanA) / float64(len(a))
		}
		for i, v := range b {
			varianceB += weights[i] * square(v-meanB)
			errorB += square(weights[i] * (v - meanB))
		}
		errorA := max(varianceA, varianceB) / float64(len(a))
		return square(meanA-meanB) > driftZ*driftZ*(inflation[f]*errorA+min(inflation[f], targetInflation[f])*errorB)+1e-18
	}
	for f, unit := range t.unit {
		for i, kept := range target {
			b[i] = (kept.x[f] - t.moments.mean[f]) / unit
		}
		sorted := slices.Sorted(slices.Values(first(b, 256)))
		low, high := sorted[len(sorted)/100]-clipMargin, sorted[len(sorted)-1-len(sorted)/100]+clipMargin
		for i, v := range b {
			b[i] = max(low, min(high, v))
		}
		for i, kept := range source {
			a[i] = max(low, min(high, (kept.x[f]-t.moments.mean[f])/unit))
		}
		if differ(f) {
			return true
		}
		centre := floats.Dot(weights, b)
		for _, values := range [][]float64{a, b} {
			for i, v := range values {
				values[i] = math.Abs(v - centre)
			}
		}
		if differ(f) {
			return true
		}
	}
	return false
}

// discrepancy returns the unbiased squared maximum mean discrepancy (Gretton et
// al., 2012) between mapped rows and the target, in units of the deviation that it
// has when nothing differs. It sees smooth differences that are too small to
// show between nearest neighbours, but it takes a changed class mix for one too.
func (t *target) discrepancy(z *mat.Dense) float64 {
	y := head(t.y, t.fairAnchors)
	n, m := float64(z.RawMatrix().Rows), float64(t.fairAnchors)
	if n < 16 || m < 16 {
		return 0
	}
	own := t.kernelMoments()
	within, _, _ := kernelSums(z, z, own.scale)
	across, _, _ := kernelSums(z, y, own.scale)
	return (within/(n*(n-1)) + own.mean - 2*across/(n*m)) / ((1/n + 1/m) * math.Sqrt(2*max(own.variance, 1e-12)))
}

// kernelMoments describe the kernel exp(scale·distance²) between the target's fair anchors.
type kernelMoments struct {
	scale, mean float64
	variance    float64 // of the centred kernel
}

func (t *target) measureKernel() kernelMoments {
	y, m := head(t.y, t.fairAnchors), float64(t.fairAnchors)
	var apart []float64
	distanceRows(head(y, 16), head(y, 256), func(_ int, squared []float64) { apart = append(apart, squared...) })
	scale := -2 / max(quantile(apart, 0.5), t.floor)
	sum, squares, rows := kernelSums(y, y, scale)
	pairs := m * (m - 1)
	return kernelMoments{scale: scale, mean: sum / pairs, variance: squares/pairs - 2*rows/(pairs*(m-1)) + square(sum/pairs)}
}

// kernelSums returns the sums of the kernel's values, of their squares, and of their squared row sums.
// If a is b, it leaves out each row's value with itself.
func kernelSums(a, b *mat.Dense, scale float64) (sum, squares, rows float64) {
	distanceRows(a, b, func(i int, values []float64) {
		simd.Exp(values, values, scale)
		if a == b {
			values[i] = 0
		}
		total := floats.Sum(values)
		sum, squares, rows = sum+total, squares+simd.Dot(values, values), rows+total*total
	})
	return sum, squares, rows
}
