package joint

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// Spectrum is a thin singular value decomposition U·diag(Values)·Wᵀ. Where a
// value is zero to rounding, it and its column of U are exactly zero.
type Spectrum struct {
	U, W   *mat.Dense
	Values []float64
}

var errNoSpectrum = errors.New("the features could not be decomposed: bring them nearer to unit scale")

// Decompose returns the spectrum of x, with squared values in error by far less
// than floor. It works on the smaller of x's two Gram matrices if that is
// accurate enough, so many more features than rows cost little.
func Decompose(x *mat.Dense, floor float64) (Spectrum, error) {
	const gramRange = 1e10 // leaves six digits at the floor
	size := inner(x, x)
	if math.IsInf(size, 0) || math.IsNaN(size) {
		return Spectrum{}, errNoSpectrum
	}
	if size > gramRange*floor {
		return decomposeDirectly(x)
	}
	rows, cols := x.Dims()
	if cols > rows {
		u, values, err := gramRoots(mulTransB(x, x))
		if err != nil {
			return Spectrum{}, err
		}
		w := scaleColumns(mulTransA(x, u), vec.Each(values, pseudoInverse))
		return Spectrum{scaleColumns(u, vec.Each(values, isPositive)), w, values}, nil
	}
	w, values, err := gramRoots(mulTransA(x, x))
	if err != nil {
		return Spectrum{}, err
	}
	return Spectrum{scaleColumns(Mul(x, w), vec.Each(values, pseudoInverse)), w, values}, nil
}

func gramRoots(gram *mat.Dense) (vectors *mat.Dense, roots []float64, err error) {
	// The solver walks down columns. With a stride such as 512, all of a column would share one set of the cache.
	n := gram.RawMatrix().Rows
	padded := mat.NewDense(n, n|8, nil).Slice(0, n, 0, n).(*mat.Dense)
	padded.Copy(gram)
	raw := padded.RawMatrix()
	a, values, work := blas64.Symmetric{N: n, Stride: raw.Stride, Data: raw.Data, Uplo: blas.Upper}, make([]float64, n), []float64{0}
	lapack64.Syev(lapack.EVCompute, a, values, work, -1) // asks for the size of work
	if size := int(work[0]); !lapack64.Syev(lapack.EVCompute, a, values, make([]float64, size), size) {
		return nil, nil, errNoSpectrum
	}
	return mat.DenseCopyOf(padded), vec.Each(withoutNoise(values), math.Sqrt), nil
}

func decomposeDirectly(x *mat.Dense) (Spectrum, error) {
	var svd mat.SVD
	if !svd.Factorize(x, mat.SVDThin) {
		return Spectrum{}, errNoSpectrum
	}
	s := Spectrum{new(mat.Dense), new(mat.Dense), withoutNoise(svd.Values(nil))}
	svd.UTo(s.U)
	svd.VTo(s.W)
	scaleColumns(s.U, vec.Each(s.Values, isPositive))
	return s, nil
}

func withoutNoise(values []float64) []float64 {
	noise := 1e-14 * floats.Max(values)
	return vec.Each(values, func(v float64) float64 { return v * isPositive(v-noise) })
}

func isPositive(v float64) float64 {
	if v > 0 {
		return 1
	}
	return 0
}

func pseudoInverse(v float64) float64 {
	if v > 0 {
		return 1 / v
	}
	return 0
}

// Factor returns F with F·Fᵀ = k, for a positive semi-definite k, by Cholesky's
// method with pivoting. It stops once the trace of what is left is under
// tolerance, so a smooth kernel in few dimensions gives few columns.
func Factor(k *mat.Dense, tolerance float64) *mat.Dense {
	n, _ := k.Dims()
	f, left := mat.NewDense(n, n, nil), make([]float64, n)
	for i := range left {
		left[i] = k.At(i, i)
	}
	tolerance = max(tolerance, 1e-14*floats.Sum(left))
	rank := 0
	for ; rank < n && (rank == 0 || floats.Sum(left) > tolerance); rank++ {
		p := floats.MaxIdx(left)
		pivot, known := math.Sqrt(left[p]), f.RawRowView(p)[:rank]
		for i, v := range k.RawRowView(p) {
			if row := f.RawRowView(i); left[i] > 0 {
				row[rank] = (v - simd.Dot(row[:rank], known)) / pivot
				left[i] = max(0, left[i]-row[rank]*row[rank])
			}
		}
		left[p] = 0
	}
	return mat.DenseCopyOf(f.Slice(0, n, 0, rank))
}
