package joint

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// Ridge is the regression of any D on fixed features X:
//
//	min over β of ‖X·β − D‖² + Penalty·‖β‖²  =  ⟨D, M·D⟩
//
// M has the eigenvalue Penalty / (σ² + Penalty) along a singular vector of X
// with value σ, and 1 elsewhere. The zero value has no features, so M = I.
type Ridge struct {
	Spectrum
	Penalty float64
}

// unexplained returns M's eigenvalue along each column of U.
func (r Ridge) unexplained() []float64 {
	return vec.Each(r.Values, func(s float64) float64 { return r.Penalty / (s*s + r.Penalty) })
}

// power multiplies d by a power of M, in place, and returns it.
func (r Ridge) power(d *mat.Dense, exponent float64) *mat.Dense {
	if r.U != nil {
		change := vec.Each(r.unexplained(), func(m float64) float64 { return math.Pow(m, exponent) - 1 })
		simd.AddScaled(flat(d), 1, flat(Mul(r.U, ScaleRows(mulTransA(r.U, d), change))))
	}
	return d
}

// Dual returns the A for which β = Xᵀ·A, which is M·D / Penalty.
func (r Ridge) Dual(d *mat.Dense) *mat.Dense {
	// A small penalty magnifies whatever rounding leaves along U, so take it out twice.
	rest, along := mat.DenseCopyOf(d), mat.NewDense(len(r.Values), d.RawMatrix().Cols, nil)
	for range 2 {
		part := mulTransA(r.U, rest)
		along.Add(along, part)
		rest.Sub(rest, Mul(r.U, part))
	}
	dual := Mul(r.U, ScaleRows(along, vec.Each(r.Values, func(s float64) float64 { return 1 / (s*s + r.Penalty) })))
	simd.AddScaled(flat(dual), 1/r.Penalty, flat(rest))
	return dual
}

// Coefficients returns the C for which β = W·C.
func (r Ridge) Coefficients(d *mat.Dense) *mat.Dense {
	return ScaleRows(mulTransA(r.U, d), vec.Each(r.Values, func(s float64) float64 { return s / (s*s + r.Penalty) }))
}
