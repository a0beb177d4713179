// Package steady tests, for about a nanosecond a value, whether a stream's rows are still like some earlier ones.
//
// It compares bounded statistics of each feature: its level, its width, its product with the next feature, and how often it is
// far off. Each is an exponentially weighted sum at three half-lives, as in a control chart. docs/loop.md says when it is used.
package steady

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
)

// statistics is how many simd.Tally takes of each feature.
const statistics = 4

// A Baseline is what some rows were like. It never changes, and can be stored with gob.
type Baseline struct {
	// A feature is standardised as (x − Centre)·Scale.
	Centre, Scale []float64
	// Means and Variances are those of a row's statistics, over so many Rows. The variances allow for rows that come in runs.
	Means, Variances []float64
	Rows             float64
}

// NewBaseline describes finite rows in order of time. It returns nil for under LeastRows.
func NewBaseline(x *mat.Dense) *Baseline {
	n, d := x.Dims()
	if n < LeastRows {
		return nil
	}
	first := n % runRows
	b := &Baseline{Rows: float64(n - first), Means: make([]float64, statistics*d)}
	b.setFrame(x)
	short, long := make([]float64, statistics*d), make([]float64, statistics*d)
	shortSquares, longSquares := make([]float64, statistics*d), make([]float64, statistics*d)
	for from := first; from < n; from += runRows {
		clear(long)
		for at := from; at < from+runRows; at += batchRows {
			clear(short)
			b.tally(short, x, at, at+batchRows)
			floats.Add(long, short)
			addSquares(shortSquares, short)
		}
		floats.Add(b.Means, long)
		addSquares(longSquares, long)
	}
	floats.Scale(1/b.Rows, b.Means)
	var ratios []float64
	b.Variances = shortSquares
	for k, mean := range b.Means {
		b.Variances[k] = max(0, shortSquares[k]/b.Rows-batchRows*mean*mean)
		if k < d && b.Variances[k] > 0 {
			ratios = append(ratios, (longSquares[k]/b.Rows-runRows*mean*mean)/b.Variances[k])
		}
	}
	floats.Scale(max(1, min(median(ratios), maxInflation)), b.Variances)
	return b
}

func addSquares(sums, values []float64) {
	for k, v := range values {
		sums[k] += v * v
	}
}

// median reorders values, and is 0 for none.
func median(values []float64) float64 {
	if slices.Sort(values); len(values) == 0 {
		return 0
	}
	return values[len(values)/2]
}

// setFrame standardises each feature by its median, and the median distance from there of the values that differ.
func (b *Baseline) setFrame(x *mat.Dense) {
	const gaussianMAD = 0.6745
	n, d := x.Dims()
	b.Centre, b.Scale = make([]float64, d), make([]float64, d)
	column := make([]float64, frameRows)
	for f := range d {
		for i := range column {
			// Steps of the golden ratio keep in step with no cycle in the rows.
			_, place := math.Modf(float64(i) * math.Phi)
			column[i] = x.At(int(place*float64(n)), f)
		}
		centre := median(column)
		for i, v := range column {
			column[i] = math.Abs(v - centre)
		}
		distance := median(slices.DeleteFunc(column, func(v float64) bool { return v == 0 }))
		if distance == 0 {
			distance = resolution * max(1, math.Abs(centre))
		}
		b.Centre[f], b.Scale[f] = centre, min(gaussianMAD/distance, math.MaxFloat64)
	}
}

// tally adds the statistics of some of x's rows to sums.
func (b *Baseline) tally(sums []float64, x *mat.Dense, from, to int) {
	d, raw := len(b.Centre), x.RawMatrix()
	z := spare.Borrow[float64]((to-from)*d + 1)
	defer spare.GiveBack(z)
	simd.StandardiseRows(z[:len(z)-1], raw.Data[from*raw.Stride:], raw.Stride, b.Centre, b.Scale)
	z[len(z)-1] = 0
	simd.Tally(sums, z)
	sums[3*d-1] = 0 // the last feature has no next one
}
