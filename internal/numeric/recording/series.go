package recording

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// A series is a matrix whose rows are in time order.

func rows(x *mat.Dense) int     { return x.RawMatrix().Rows }
func features(x *mat.Dense) int { return x.RawMatrix().Cols }

// scale is each feature's mean and standard deviation, which is 1 for a constant.
type scale struct{ mean, deviation []float64 }

func scaleOf(x *mat.Dense) scale {
	s, column := scale{make([]float64, features(x)), make([]float64, features(x))}, make([]float64, rows(x))
	for f := range s.mean {
		s.mean[f], s.deviation[f] = stat.PopMeanStdDev(mat.Col(column, f, x), nil)
		if lo, hi := simd.Bounds(column); lo == hi {
			s.mean[f], s.deviation[f] = lo, 1
		}
	}
	return s
}

func (s scale) apply(x *mat.Dense) *mat.Dense {
	return build(rows(x), features(x), func(i int, row []float64) {
		floats.Div(floats.SubTo(row, x.RawRowView(i), s.mean), s.deviation)
	})
}

func standardised(x *mat.Dense) *mat.Dense { return scaleOf(x).apply(x) }

// build returns a matrix of zeros, after fill has had each row.
func build(n, d int, fill func(i int, row []float64)) *mat.Dense {
	out := mat.NewDense(n, d, nil)
	for i := range n {
		fill(i, out.RawRowView(i))
	}
	return out
}

func reversed(x *mat.Dense) *mat.Dense {
	return build(rows(x), features(x), func(i int, row []float64) { copy(row, x.RawRowView(rows(x)-1-i)) })
}

// halved averages the rows two by two.
func halved(x *mat.Dense) *mat.Dense {
	return build((rows(x)+1)/2, features(x), func(i int, row []float64) {
		floats.Scale(0.5, floats.AddTo(row, x.RawRowView(2*i), x.RawRowView(min(2*i+1, rows(x)-1))))
	})
}

// changes returns each row less the one before.
func changes(x *mat.Dense) *mat.Dense {
	return build(rows(x), features(x), func(i int, row []float64) { floats.SubTo(row, x.RawRowView(i), x.RawRowView(max(i-1, 0))) })
}

func product(a, b *mat.Dense) *mat.Dense {
	out := mat.NewDense(rows(a), features(b), nil)
	simd.Mul(out, a, b)
	return out
}

// secondMoment returns xᵀx / n.
func secondMoment(x *mat.Dense) *mat.Dense {
	out := mat.NewDense(features(x), features(x), nil)
	simd.MulTransA(out, x, x)
	out.Scale(1/float64(rows(x)), out)
	return out
}

// mainAxes returns at most count orthonormal columns that span most of a centred
// x, by the subspace iteration of Halko, Martinsson and Tropp (2011).
func mainAxes(x *mat.Dense, count int) *mat.Dense {
	d := features(x)
	if d <= count {
		return build(d, d, func(i int, row []float64) { row[i] = 1 })
	}
	rng, basis := rand.New(rand.NewPCG(1, 1)), mat.NewDense(d, count, nil)
	basis.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, basis)
	for range 2 {
		simd.MulTransA(basis, x, product(x, basis))
		var svd mat.SVD
		if svd.Factorize(basis, mat.SVDThinU) {
			svd.UTo(basis)
		}
	}
	return basis
}

// noiseFloor is added to each variance, so that exact copies and repeated
// features have a finite likelihood. Features have a variance of about 1.
const noiseFloor = 1e-6

// whitening returns W such that rows of the given covariance, times W, have the
// identity as theirs, and half the logarithm of the covariance's determinant.
func whitening(covariance *mat.Dense) (w *mat.Dense, logVolume float64) {
	d := rows(covariance)
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(d, covariance.RawMatrix().Data), true) {
		panic("recording: no eigenvectors for a finite covariance")
	}
	w = new(mat.Dense)
	eigen.VectorsTo(w)
	deviations := eigen.Values(nil)
	for k, variance := range deviations {
		deviations[k] = math.Sqrt(max(variance, 0) + noiseFloor)
		logVolume += math.Log(deviations[k])
	}
	for f := range d {
		floats.Div(w.RawRowView(f), deviations)
	}
	return w, logVolume
}
