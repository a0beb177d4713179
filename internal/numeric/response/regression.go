package response

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A regression is a least-squares problem along the axes of its design, where any ridge penalty is solved at once.
type regression struct {
	axes         *mat.Dense
	sizes, pulls []float64
	rows, total  float64
}

func newRegression(design *mat.Dense, y []float64) regression {
	n, p := design.Dims()
	gram, pull := mat.NewDense(p, p, nil), make([]float64, p)
	simd.Gram(gram, design)
	for i, v := range y {
		simd.AddScaled(pull, v, design.RawRowView(i))
	}
	r := regression{rows: float64(n), total: floats.Dot(y, y)}
	r.axes, r.sizes = eigen(gram)
	for k := range p {
		r.pulls = append(r.pulls, simd.Dot(r.axes.RawRowView(k), pull))
	}
	return r
}

func (r regression) solve(penalty float64) []float64 {
	weights := make([]float64, len(r.sizes))
	for k, size := range r.sizes {
		simd.AddScaled(weights, r.pulls[k]/(size+penalty), r.axes.RawRowView(k))
	}
	return weights
}

// likeliest returns the penalty of highest marginal likelihood (MacKay, 1992), where the
// weights have a variance of about 1 and the noise at least the given one. So many rows count as one.
func (r regression) likeliest(leastNoise, inflation float64) (penalty float64) {
	least := math.Inf(1)
	for _, prior := range []float64{1. / 16, 1. / 4, 1, 4, 16, 64} {
		for variance := leastNoise; variance < maxLoss; variance *= 2 {
			tried, left := variance*inflation/prior, r.total
			cost := r.rows/inflation*math.Log(variance) + math.Abs(math.Log(prior))
			for k, size := range r.sizes {
				left -= square(r.pulls[k]) / (size + tried)
				cost += math.Log1p(size / tried)
			}
			if cost += left / (variance * inflation); cost < least {
				least, penalty = cost, tried
			}
		}
	}
	return penalty
}

// robustFit returns the weights of a Bayesian regression on rows in order of time. It is fitted again with the
// furthest residuals drawn in, as some responses are wrong, and with fewer effective rows if the residuals come in runs.
func robustFit(design *mat.Dense, y []float64, usualNoise float64) []float64 {
	n, inflated := len(y), 1.0
	var weights []float64
	for pass, trimmed := 0, y; ; pass++ {
		r := newRegression(design, trimmed)
		penalty := r.likeliest(usualNoise/4, inflated)
		if weights = r.solve(max(penalty, minNoise)); pass == robustPasses || n < minValidatedRows/2 {
			return weights
		}
		fitted := make([]float64, n)
		for i := range fitted {
			fitted[i] = simd.Dot(design.RawRowView(i), weights)
		}
		residuals := vec.Minus(y, fitted)
		reach := outlierReach * max(slices.Sorted(slices.Values(vec.Each(residuals, math.Abs)))[n/2], math.Sqrt(usualNoise)/2)
		residuals = vec.Each(residuals, func(v float64) float64 { return max(-reach, min(reach, v)) })
		trimmed, inflated = vec.Plus(fitted, residuals), inflation(residuals)
	}
}

// inflation returns how many of some centred values, in order of time, are worth one independent one, as for a first-order process.
func inflation(v []float64) float64 {
	correlation := max(0, floats.Dot(v[1:], v[:len(v)-1])/(floats.Dot(v, v)+minNoise))
	return max(1, min((1+correlation)/(1-correlation), float64(len(v))/2))
}

// eigen returns the eigenvectors, as rows, and the eigenvalues of a finite Gram matrix.
func eigen(gram *mat.Dense) (vectors *mat.Dense, values []float64) {
	p := count(gram)
	var e mat.EigenSym
	if !e.Factorize(mat.NewSymDense(p, gram.RawMatrix().Data), true) {
		return mat.NewDense(p, p, nil), make([]float64, p)
	}
	var columns mat.Dense
	e.VectorsTo(&columns)
	return mat.DenseCopyOf(columns.T()), vec.Each(e.Values(nil), func(v float64) float64 { return max(0, v) })
}
