package paired

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// negligible is the share of a sum of squares that may be its rounding error.
const negligible = 1e-12

// principalAxes returns, as rows, the axes along which x has a sum of squares, and those sums.
// It decomposes the smaller Gram matrix. If x is zero there is one axis, with a sum of zero.
func principalAxes(x *mat.Dense) (*mat.Dense, []float64, error) {
	n, d := x.Dims()
	size, dual := min(n, d), n < d
	gram := mat.NewDense(size, size, nil)
	if dual {
		simd.MulTransB(gram, x, x)
	} else {
		simd.MulTransA(gram, x, x)
	}
	var eigen mat.EigenSym
	if !simd.Finite(gram.RawMatrix().Data) || !eigen.Factorize(mat.NewSymDense(size, gram.RawMatrix().Data), true) {
		return nil, nil, errors.New("the pairs hold values that are too large to square")
	}
	squares := eigen.Values(nil) // ascending
	first := slices.IndexFunc(squares, func(v float64) bool { return v > negligible*squares[size-1] })
	if first < 0 {
		return mat.NewDense(1, d, nil), []float64{0}, nil
	}
	eigen.VectorsTo(gram)
	vectors, squares := mat.DenseCopyOf(gram.Slice(0, size, first, size).T()), squares[first:]
	if !dual {
		return vectors, squares, nil
	}
	axes := mat.NewDense(len(squares), d, nil)
	simd.Mul(axes, vectors, x)
	for k, square := range squares {
		floats.Scale(1/math.Sqrt(square), axes.RawRowView(k))
	}
	return axes, squares, nil
}

// centred returns x less its mean, and the mean. Working about the first row leaves a constant column exactly zero.
func centred(x *mat.Dense) (*mat.Dense, []float64) {
	n, d := x.Dims()
	out, mean := mat.NewDense(n, d, nil), make([]float64, d)
	for i := range n {
		simd.AddScaled(mean, 1/float64(n), floats.SubTo(out.RawRowView(i), x.RawRowView(i), x.RawRowView(0)))
	}
	for i := range n {
		floats.Sub(out.RawRowView(i), mean)
	}
	floats.Add(mean, x.RawRowView(0))
	return out, mean
}

// inverseDeviations takes centred rows. A constant column gets zero.
func inverseDeviations(x *mat.Dense) []float64 {
	n, d := x.Dims()
	weights := make([]float64, d)
	for i := range n {
		for f, v := range x.RawRowView(i) {
			weights[f] += v * v
		}
	}
	for f, square := range weights {
		if square > 0 {
			weights[f] = math.Sqrt(float64(n) / square)
		}
	}
	return weights
}

func scaleColumns(x *mat.Dense, by []float64) *mat.Dense {
	n, d := x.Dims()
	out := mat.NewDense(n, d, nil)
	for i := range n {
		floats.MulTo(out.RawRowView(i), x.RawRowView(i), by)
	}
	return out
}

// spread returns all of n rows, or most of them, evenly apart.
func spread(n, most int) []int {
	rows := make([]int, min(n, most))
	for k := range rows {
		rows[k] = k * n / len(rows)
	}
	return rows
}

func fill(dst []float64, value float64) {
	for i := range dst {
		dst[i] = value
	}
}
