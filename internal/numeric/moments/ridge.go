package moments

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// Affine is the map T(x) = (x − Centre)·L + Offset on row vectors.
type Affine struct {
	Centre []float64
	L      *mat.Dense
	Offset []float64
}

// Ridge returns the map that minimises
//
//	Σ w·‖T(x) − b‖² + trace((L − prior.L)ᵀ·penalty·(L − prior.L))
//
// penalty is positive semi-definite, in by in, and in the units of XX: to pull
// with strength s per row on standardised features, pass the diagonal matrix of
// s·Weight·variance. With bias the offset is free. Without, T agrees with the
// prior at prior.Centre, so a zero centre and offset give a map through the
// origin. A direction that neither the rows nor the penalty determine keeps the
// prior, and so does everything when there are no rows. It takes O(in²·(in + out)) time.
func (m *Moments) Ridge(prior Affine, penalty mat.Symmetric, bias bool) (Affine, error) {
	in, out := m.Dims()
	fit := Affine{slices.Clone(prior.Centre), mat.DenseCopyOf(prior.L), slices.Clone(prior.Offset)}
	if m.Weight == 0 {
		return fit, nil
	}
	// The unknown is the change from the prior, whose right-hand side is XB − XX·prior.L.
	// One more column carries the lever from the prior's centre to the mean.
	lever := floats.SubTo(make([]float64, in), m.MeanX, prior.Centre)
	sides := mat.NewDense(in, out+1, nil)
	change := sides.Slice(0, in, 0, out).(*mat.Dense)
	simd.Mul(change, m.XX, prior.L)
	change.Sub(m.XB, change)
	sides.SetCol(out, lever)
	if err := solveNormal(sides, m.XX, penalty); err != nil {
		return Affine{}, err
	}
	fit.L.Add(fit.L, change)
	if bias {
		fit.Centre, fit.Offset = slices.Clone(m.MeanX), slices.Clone(m.MeanB)
	} else {
		// Pinning T adds Weight·leverᵀ·lever to the normal matrix. That would drown
		// XX when the mean is far away, so it enters by Sherman and Morrison's formula.
		miss := floats.SubTo(make([]float64, out), m.MeanB, prior.Offset)
		for f, v := range lever {
			simd.AddScaled(miss, -v, fit.L.RawRowView(f))
		}
		solved := mat.Col(nil, out, sides)
		gain := 1 / (1/m.Weight + floats.Dot(lever, solved))
		for f, v := range solved {
			simd.AddScaled(fit.L.RawRowView(f), gain*v, miss)
		}
	}
	if sum := mat.Sum(fit.L); math.IsNaN(sum) || math.IsInf(sum, 0) {
		return Affine{}, errNotSolvable
	}
	return fit, nil
}

var errNotSolvable = errors.New("the regression has no finite solution: the rows or the penalty hold values that are too large or not numbers")

// solveNormal replaces sides by (xx + penalty)⁻¹·sides.
func solveNormal(sides, xx *mat.Dense, penalty mat.Symmetric) error {
	n, _ := xx.Dims()
	scale := make([]float64, n)
	for f := range scale {
		scale[f] = 1
		if d := xx.At(f, f) + penalty.At(f, f); d > 0 {
			scale[f] = 1 / math.Sqrt(d)
		}
	}
	// On a unit diagonal, a ridge just above rounding error settles the directions
	// that are otherwise free, whatever the features' units.
	floor := 1e-14 * float64(n)
	normal := mat.NewSymDense(n, nil)
	for f := range n {
		for g := f; g < n; g++ {
			normal.SetSym(f, g, (xx.At(f, g)+penalty.At(f, g))*scale[f]*scale[g])
		}
		normal.SetSym(f, f, normal.At(f, f)+floor)
	}
	scaleRows := func() {
		for f, s := range scale {
			floats.Scale(s, sides.RawRowView(f))
		}
	}
	factor, ok := lapack64.Potrf(normal.RawSymmetric())
	if !ok {
		return errNotSolvable
	}
	scaleRows()
	substitute(sides, factor)
	scaleRows()
	return nil
}

// substitute replaces sides by (uᵀ·u)⁻¹·sides, for an upper triangle u. It is LAPACK's Potrs,
// with all that the solved rows contribute to a band of others taken as one product.
func substitute(sides *mat.Dense, triangle blas64.Triangular) {
	const band = 12
	n, cols := sides.Dims()
	u, known := mat.NewDense(n, n, triangle.Data), mat.NewDense(band, cols, nil)
	rows := func(m *mat.Dense, from, to int) *mat.Dense { return m.Slice(from, to, 0, cols).(*mat.Dense) }
	for first := 0; first < n; first += band {
		end := min(n, first+band)
		if first > 0 {
			simd.MulTransA(rows(known, 0, end-first), u.Slice(0, first, first, end).(*mat.Dense), rows(sides, 0, first))
		}
		for i := first; i < end; i++ {
			row := sides.RawRowView(i)
			simd.AddScaled(row, -1, known.RawRowView(i-first))
			for k := first; k < i; k++ {
				simd.AddScaled(row, -u.At(k, i), sides.RawRowView(k))
			}
			floats.Scale(1/u.At(i, i), row)
		}
	}
	known.Zero()
	for end := n; end > 0; end -= band {
		first := max(0, end-band)
		if end < n {
			simd.Mul(rows(known, 0, end-first), u.Slice(first, end, end, n).(*mat.Dense), rows(sides, end, n))
		}
		for i := end - 1; i >= first; i-- {
			row := sides.RawRowView(i)
			simd.AddScaled(row, -1, known.RawRowView(i-first))
			for k := i + 1; k < end; k++ {
				simd.AddScaled(row, -u.At(i, k), sides.RawRowView(k))
			}
			floats.Scale(1/u.At(i, i), row)
		}
	}
}
