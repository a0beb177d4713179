package keyed

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// A watch stands in for the window of a key that has settled. It compares the moments
// of the key's latest raw rows with those of its last window, in O(features) a row.
type watch struct {
	// mean and variance are those of the last window, which was worth effective rows.
	mean, variance []float64
	effective      float64
	// sum and squares are those of the latest rows, less mean.
	sum, squares []float64
	rows         int64
}

func newWatch(x *mat.Dense, effective float64) *watch {
	w := &watch{effective: effective}
	w.mean, w.variance = columnMoments(x)
	w.sum, w.squares = make([]float64, len(w.mean)), make([]float64, len(w.mean))
	return w
}

// add takes in a row, and reports whether the key's rows have changed.
func (w *watch) add(t *Target, k *Key, x []float64) (changed bool) {
	for f, v := range x {
		v -= w.mean[f]
		w.sum[f] += v
		w.squares[f] += v * v
	}
	if w.rows++; w.rows%judgedRows != 0 {
		return false
	}
	changed = !w.steady(t, k)
	if w.rows >= windowRows {
		clear(w.sum)
		clear(w.squares)
		w.rows = 0
	}
	return changed
}

func (w *watch) steady(t *Target, k *Key) bool {
	d, n := len(w.mean), float64(w.rows)
	noise := (1 + windowRows/n) / w.effective
	step := make([]float64, d)
	for f, sum := range w.sum {
		step[f] = sum / n
		now, before := w.squares[f]/n-step[f]*step[f], w.variance[f]
		floor := noiseFloor * t.unit[f] * t.unit[f]
		change := math.Log((now+floor)/(before+floor)) / 2
		if !(change*change < driftZ*driftZ*noise*t.gainVariance[f]) {
			return false
		}
	}
	if k.own != nil {
		step = linearPart(k.own, step)
	}
	for f := range step {
		step[f] *= t.perUnit[f]
	}
	// The distance is chi-squared, whose square root has a deviation of 0.7 about √d.
	return math.Sqrt(t.whitening.distance(step)/noise) < math.Sqrt(float64(d))+driftZ/math.Sqrt2
}

func (w *watch) bytes() int {
	if w == nil {
		return 0
	}
	return 128 + 32*len(w.mean)
}
