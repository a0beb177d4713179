package joint

import (
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// Every matrix that this package allocates is contiguous, and flat relies on it.
func flat(m *mat.Dense) []float64 { return m.RawMatrix().Data }

func shapedLike(m *mat.Dense) *mat.Dense {
	rows, cols := m.Dims()
	return mat.NewDense(rows, cols, nil)
}

func inner(a, b *mat.Dense) float64 { return simd.Dot(flat(a), flat(b)) }

// Mul returns a·b.
func Mul(a, b *mat.Dense) *mat.Dense {
	out := mat.NewDense(a.RawMatrix().Rows, b.RawMatrix().Cols, nil)
	simd.Mul(out, a, b)
	return out
}

func mulTransA(a, b *mat.Dense) *mat.Dense {
	out := mat.NewDense(a.RawMatrix().Cols, b.RawMatrix().Cols, nil)
	simd.MulTransA(out, a, b)
	return out
}

func mulTransB(a, b *mat.Dense) *mat.Dense {
	out := mat.NewDense(a.RawMatrix().Rows, b.RawMatrix().Rows, nil)
	simd.MulTransB(out, a, b)
	return out
}

// ScaleRows multiplies row i of m by by[i], in place, and returns m.
func ScaleRows(m *mat.Dense, by []float64) *mat.Dense {
	for i, factor := range by {
		row := m.RawRowView(i)
		for k := range row {
			row[k] *= factor
		}
	}
	return m
}

func scaleColumns(m *mat.Dense, by []float64) *mat.Dense {
	for i := range m.RawMatrix().Rows {
		row := m.RawRowView(i)
		for k, factor := range by {
			row[k] *= factor
		}
	}
	return m
}

// SumRows returns Σ weights[i]·m[i].
func SumRows(m *mat.Dense, weights []float64) []float64 {
	sum := make([]float64, m.RawMatrix().Cols)
	for i, w := range weights {
		simd.AddScaled(sum, w, m.RawRowView(i))
	}
	return sum
}

// Deflate removes from each column of m, in place, its part along a unit
// vector. Along √a, that centres a sample.
func Deflate(m *mat.Dense, unit []float64) *mat.Dense {
	along := SumRows(m, unit)
	for i, u := range unit {
		simd.AddScaled(m.RawRowView(i), -u, along)
	}
	return m
}
