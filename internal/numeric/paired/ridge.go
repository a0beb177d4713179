package paired

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

// A ridge holds the pairs along the source's principal axes, where every pull costs only products.
type ridge struct {
	meanX, meanY []float64
	x, y         *mat.Dense // about their means
	weights      []float64  // standardise x
	axes         *mat.Dense // a row for each axis, in standardised units
	squares      []float64  // the sum of squares along each axis
	scores       *mat.Dense // Z, the standardised x along the axes
	zx, zy       *mat.Dense // Zᵀx and Zᵀy
}

func newRidge(x, y *mat.Dense) (*ridge, error) {
	r := new(ridge)
	r.x, r.meanX = centred(x)
	r.y, r.meanY = centred(y)
	r.weights = inverseDeviations(r.x)
	return r, r.project()
}

// project finds the axes, and all that follows from them.
func (r *ridge) project() (err error) {
	standard := scaleColumns(r.x, r.weights)
	if r.axes, r.squares, err = principalAxes(standard); err != nil {
		return err
	}
	n, d := r.x.Dims()
	rank := len(r.squares)
	r.scores, r.zx, r.zy = mat.NewDense(n, rank, nil), mat.NewDense(rank, d, nil), mat.NewDense(rank, d, nil)
	simd.MulTransB(r.scores, standard, r.axes)
	simd.MulTransA(r.zx, r.scores, r.x)
	simd.MulTransA(r.zy, r.scores, r.y)
	return nil
}

func (r *ridge) pairs() int { return r.x.RawMatrix().Rows }

func (r *ridge) all() []int { return spread(r.pairs(), r.pairs()) }

// inverse returns the diagonal of (ZᵀZ + pull·n·I)⁻¹.
func (r *ridge) inverse(pull float64) []float64 {
	inverse := make([]float64, len(r.squares))
	for k, square := range r.squares {
		inverse[k] = 1 / (square + pull*float64(r.pairs()))
	}
	return inverse
}

// folds holds, for some pairs, what a ridge toward zero on the other pairs leaves of x and of y.
// The ridge is linear in what it predicts, so the error under any prior is y − x·prior.
type folds struct {
	pairs []int
	x, y  *mat.Dense
}

// leaveOut needs no refit: a residual is divided by one less its leverage (Allen's PRESS).
func (r *ridge) leaveOut(pairs []int, pull float64) folds {
	scores := vec.PickRows(r.scores, pairs)
	shrunk := scaleColumns(scores, r.inverse(pull))
	residuals := func(values, products *mat.Dense) *mat.Dense {
		out := mat.NewDense(len(pairs), values.RawMatrix().Cols, nil)
		simd.Mul(out, shrunk, products)
		for k, i := range pairs {
			leverage := 1/float64(r.pairs()) + simd.Dot(shrunk.RawRowView(k), scores.RawRowView(k))
			row := out.RawRowView(k)
			floats.Scale(1/(1-leverage), floats.SubTo(row, values.RawRowView(i), row))
		}
		return out
	}
	return folds{pairs, residuals(r.x, r.zx), residuals(r.y, r.zy)}
}

func (f folds) errors(p prior) *mat.Dense {
	errors := p.times(f.x, func(row int) int { return f.pairs[row] })
	errors.Sub(f.y, errors)
	return errors
}

// solve returns the map of all pairs, whose matrix is prior + u·v.
func (r *ridge) solve(p prior, pull float64) (*ot.LinearMap, error) {
	u := scaleColumns(mat.DenseCopyOf(scaleColumns(r.axes, r.weights).T()), r.inverse(pull))
	v := p.times(r.zx, func(int) int { return allPairs })
	v.Sub(r.zy, v)
	d, rank := u.Dims()
	if math.IsInf(pull, 1) {
		u, v, rank = mat.NewDense(d, 1, nil), mat.NewDense(1, d, nil), 1
	}
	if factorsAreSmaller := 2*rank < d; p.name == identityName && factorsAreSmaller {
		return ot.NewFactoredMap(r.meanX, u, v, r.meanY)
	}
	l := mat.NewDense(d, d, nil)
	simd.Mul(l, u, v)
	p.addTo(l)
	return ot.NewLinearMap(r.meanX, l, r.meanY)
}
