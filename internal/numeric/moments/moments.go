// Package moments keeps the sums that a linear regression of b on x needs, in a
// form that merges across splits and workers, and solves that regression.
package moments

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
)

// Moments are the weighted means and co-moments of pairs of rows (x, b). They
// are kept about the means, so features such as 1e9 ± 1 lose no accuracy.
type Moments struct {
	Weight       float64    // Σ w
	MeanX, MeanB []float64  // Σ w·x / Σ w and Σ w·b / Σ w
	XX           *mat.Dense // Σ w·(x − MeanX)ᵀ(x − MeanX), in by in
	XB           *mat.Dense // Σ w·(x − MeanX)ᵀ(b − MeanB), in by out
}

// New returns the moments of no rows, for in features of x and out of b.
func New(in, out int) *Moments {
	return &Moments{
		MeanX: make([]float64, in), MeanB: make([]float64, out),
		XX: mat.NewDense(in, in, nil), XB: mat.NewDense(in, out, nil),
	}
}

// Dims returns the number of features of x and of b.
func (m *Moments) Dims() (in, out int) { return len(m.MeanX), len(m.MeanB) }

// Clone returns a copy that shares no memory with m.
func (m *Moments) Clone() *Moments {
	return &Moments{
		Weight: m.Weight, MeanX: slices.Clone(m.MeanX), MeanB: slices.Clone(m.MeanB),
		XX: mat.DenseCopyOf(m.XX), XB: mat.DenseCopyOf(m.XB),
	}
}

// Add takes in the pairs (x[i], b[i]) with non-negative weights; nil weighs each
// pair 1. It panics if the shapes disagree.
func (m *Moments) Add(x, b *mat.Dense, weights []float64) {
	n, in := x.Dims()
	rows, out := b.Dims()
	if weights == nil {
		weights = slices.Repeat([]float64{1}, n)
	}
	if rows != n || len(weights) != n {
		panic(mat.ErrShape)
	}
	total := floats.Sum(weights)
	if total == 0 {
		return
	}
	space := spare.Borrow[float64]((n + in) * (in + out))
	defer spare.GiveBack(space)
	next := func(rows, cols int) *mat.Dense {
		taken := space[:rows*cols]
		space = space[rows*cols:]
		return mat.NewDense(rows, cols, taken)
	}
	dx, db := next(n, in), next(n, out)
	batch := &Moments{Weight: total, MeanX: deviations(dx, x, weights), MeanB: deviations(db, b, weights), XX: next(in, in), XB: next(in, out)}
	simd.Gram(batch.XX, dx)
	simd.MulTransA(batch.XB, dx, db)
	m.Merge(batch, 1)
}

// deviations returns the weighted mean of x's rows, and writes the rows √w·(x − mean) to dx.
func deviations(dx, x *mat.Dense, weights []float64) (mean []float64) {
	// Working about one of the rows makes a constant feature's deviations exactly zero.
	origin, total := x.RawRowView(floats.MaxIdx(weights)), floats.Sum(weights)
	mean = make([]float64, len(origin))
	for i, w := range weights {
		copy(dx.RawRowView(i), x.RawRowView(i))
		simd.AddScaled(dx.RawRowView(i), -1, origin)
		simd.AddScaled(mean, w/total, dx.RawRowView(i))
	}
	for i, w := range weights {
		simd.AddScaled(dx.RawRowView(i), -1, mean)
		if w != 1 {
			floats.Scale(math.Sqrt(w), dx.RawRowView(i))
		}
	}
	floats.Add(mean, origin)
	return mean
}

// Merge takes in the rows behind other, with their weights multiplied by
// factor ≥ 0. It is the pairwise update of Chan, Golub and LeVeque (1979). It
// panics if the shapes disagree.
func (m *Moments) Merge(other *Moments, factor float64) {
	if len(m.MeanX) != len(other.MeanX) || len(m.MeanB) != len(other.MeanB) {
		panic(mat.ErrShape)
	}
	added := factor * other.Weight
	if added == 0 {
		return
	}
	if m.Weight == 0 {
		copy(m.MeanX, other.MeanX)
		copy(m.MeanB, other.MeanB)
	}
	share := added / (m.Weight + added)
	dx := floats.SubTo(make([]float64, len(m.MeanX)), other.MeanX, m.MeanX)
	db := floats.SubTo(make([]float64, len(m.MeanB)), other.MeanB, m.MeanB)
	for f, d := range dx {
		simd.AddScaled(m.XX.RawRowView(f), factor, other.XX.RawRowView(f))
		simd.AddScaled(m.XX.RawRowView(f), m.Weight*share*d, dx)
		simd.AddScaled(m.XB.RawRowView(f), factor, other.XB.RawRowView(f))
		simd.AddScaled(m.XB.RawRowView(f), m.Weight*share*d, db)
	}
	simd.AddScaled(m.MeanX, share, dx)
	simd.AddScaled(m.MeanB, share, db)
	m.Weight += added
}

// Fade multiplies the weight of every row so far by factor ≥ 0.
func (m *Moments) Fade(factor float64) {
	m.Weight *= factor
	for f := range m.MeanX {
		floats.Scale(factor, m.XX.RawRowView(f))
		floats.Scale(factor, m.XB.RawRowView(f))
	}
}
