// Package steady tests cheaply whether a stream's rows are still like some earlier ones.
//
// It compares bounded statistics of each feature: its level, its width, its product with the feature most like it, and how often it is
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
	// Partners has, for each feature, the other that is most correlated with it.
	Partners []int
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
	b.setPartners(x)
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

// setPartners looks among the features of the same block, on the last rows.
func (b *Baseline) setPartners(x *mat.Dense) {
	n, d := x.Dims()
	z := mat.NewDense(LeastRows, d, nil)
	values := z.RawMatrix().Data
	b.standardise(values, x, n-LeastRows)
	means := make([]float64, d)
	for i, v := range values {
		values[i] = max(-simd.TallyBound, min(simd.TallyBound, v))
		means[i%d] += values[i] / LeastRows
	}
	simd.StandardiseRows(values, values, d, means, slices.Repeat([]float64{1}, d))
	for first := 0; first < d; first += partnerBlock {
		size := min(partnerBlock, d-first)
		block, gram := z.Slice(0, LeastRows, first, first+size).(*mat.Dense), mat.NewDense(size, size, nil)
		simd.Gram(gram, block)
		for f := range size {
			partner, most := f, 0.0
			for k, product := range gram.RawRowView(f) {
				if strength := product * product / gram.At(k, k); k != f && strength > most {
					partner, most = k, strength
				}
			}
			b.Partners = append(b.Partners, first+partner)
		}
	}
}

// standardise fills z with x's rows from one on.
func (b *Baseline) standardise(z []float64, x *mat.Dense, from int) {
	raw := x.RawMatrix()
	simd.StandardiseRows(z, raw.Data[from*raw.Stride:], raw.Stride, b.Centre, b.Scale)
}

// tally adds the statistics of some of x's rows to sums.
func (b *Baseline) tally(sums []float64, x *mat.Dense, from, to int) {
	d := len(b.Centre)
	space := spare.Borrow[float64](2 * (to - from) * d)
	defer spare.GiveBack(space)
	z, partners := space[:len(space)/2], space[len(space)/2:]
	b.standardise(z, x, from)
	for at := 0; at < len(z); at += d {
		row, beside := z[at:][:d], partners[at:][:len(b.Partners)]
		for f, partner := range b.Partners {
			beside[f] = row[partner]
		}
	}
	simd.Tally(sums, z, partners)
}
