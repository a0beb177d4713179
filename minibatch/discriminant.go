package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// classify fits linear discriminants to the rows x, with shrinkage added to the
// diagonal of their covariance within classes, and returns the class of each row of z.
func (t *target) classify(x *mat.Dense, classes []int, weights []float64, shrinkage float64, z *mat.Dense) []int {
	n, d := x.Dims()
	if weights == nil {
		weights = slices.Repeat([]float64{1}, n)
	}
	means, totals := mat.NewDense(len(t.names), d, nil), make([]float64, len(t.names))
	for i, g := range classes {
		totals[g] += weights[i]
	}
	for i, g := range classes {
		simd.AddScaled(means.RawRowView(g), weights[i]/totals[g], x.RawRowView(i))
	}
	residuals, total := mat.DenseCopyOf(x), floats.Sum(totals)
	for i, g := range classes {
		floats.Sub(residuals.RawRowView(i), means.RawRowView(g))
		floats.Scale(math.Sqrt(weights[i]/total), residuals.RawRowView(i))
	}
	directions := mat.NewDense(d, len(t.names), nil)
	if !solveShrunk(directions, residuals, shrinkage, mat.DenseCopyOf(means.T())) {
		directions.Copy(means.T())
	}
	offsets := make([]float64, len(totals))
	for g, weight := range totals {
		if offsets[g] = -mat.Dot(means.RowView(g), directions.ColView(g)) / 2; weight == 0 {
			offsets[g] = math.Inf(-1)
		}
	}
	predicted := make([]int, z.RawMatrix().Rows)
	scores := mat.NewDense(len(predicted), len(totals), nil)
	simd.Mul(scores, z, directions)
	for i := range predicted {
		floats.Add(scores.RawRowView(i), offsets)
		predicted[i] = floats.MaxIdx(scores.RawRowView(i))
	}
	return predicted
}

// solveShrunk sets dst = (rᵀr + shrinkage·I)⁻¹·b, through the smaller of rᵀr and rrᵀ.
func solveShrunk(dst, r *mat.Dense, shrinkage float64, b *mat.Dense) bool {
	n, d := r.Dims()
	gram := mat.NewDense(min(n, d), min(n, d), nil)
	if n < d {
		simd.MulTransB(gram, r, r)
	} else {
		simd.MulTransA(gram, r, r)
	}
	for i := range min(n, d) {
		gram.Set(i, i, gram.At(i, i)+shrinkage)
	}
	var factor mat.Cholesky
	if !factor.Factorize(mat.NewSymDense(min(n, d), gram.RawMatrix().Data)) {
		return false
	}
	if n >= d {
		return factor.SolveTo(dst, b) == nil
	}
	dual := mat.NewDense(n, b.RawMatrix().Cols, nil)
	simd.Mul(dual, r, b)
	if factor.SolveTo(dual, dual) != nil {
		return false
	}
	simd.MulTransA(dst, r, dual)
	dst.Sub(b, dst)
	dst.Scale(1/shrinkage, dst)
	return true
}

// crossValidate predicts the class of each labelled row, whose values are z, from the other nine tenths.
func (t *target) crossValidate(labelled []row, z *mat.Dense, shrinkage float64) []int {
	folds, all := min(10, len(labelled)), numbers(len(labelled))
	predicted := make([]int, len(labelled))
	for fold := range folds {
		given := filter(all, func(i int) bool { return i%folds != fold })
		asked := filter(all, func(i int) bool { return i%folds == fold })
		classes := make([]int, len(given))
		for k, i := range given {
			classes[k] = t.classOf(labelled[i])
		}
		for k, g := range t.classify(pick(z, given), classes, nil, shrinkage, pick(z, asked)) {
			predicted[asked[k]] = g
		}
	}
	return predicted
}
