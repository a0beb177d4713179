package keyed

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

func count(x *mat.Dense) int { return x.RawMatrix().Rows }

func ones(n int) []float64 { return slices.Repeat([]float64{1}, n) }

func mean(v []float64) float64 { return floats.Sum(v) / float64(len(v)) }

func quantile(v []float64, p float64) float64 {
	v = slices.Clone(v)
	slices.Sort(v)
	return v[int(p*float64(len(v)-1)+0.5)]
}

func median(v []float64) float64 { return quantile(v, 0.5) }

func product(a, b *mat.Dense) *mat.Dense {
	out := mat.NewDense(count(a), b.RawMatrix().Cols, nil)
	simd.Mul(out, a, b)
	return out
}

// crossProduct returns scale·aᵀ·b.
func crossProduct(scale float64, a, b *mat.Dense) *mat.Dense {
	out := mat.NewDense(a.RawMatrix().Cols, b.RawMatrix().Cols, nil)
	simd.MulTransA(out, a, b)
	floats.Scale(scale, out.RawMatrix().Data)
	return out
}

// times returns the row vector v·m.
func times(v []float64, m *mat.Dense) []float64 {
	out := make([]float64, m.RawMatrix().Cols)
	for i, x := range v {
		simd.AddScaled(out, x, m.RawRowView(i))
	}
	return out
}

// addScaled returns a + q·b.
func addScaled(a *mat.Dense, q float64, b *mat.Dense) *mat.Dense {
	out := mat.DenseCopyOf(a)
	simd.AddScaled(out.RawMatrix().Data, q, b.RawMatrix().Data)
	return out
}

func diagonal(v []float64) *mat.Dense {
	m := mat.NewDense(len(v), len(v), nil)
	for i, x := range v {
		m.Set(i, i, x)
	}
	return m
}

func diagonalOf(m *mat.Dense) []float64 {
	v := make([]float64, count(m))
	for i := range v {
		v[i] = m.At(i, i)
	}
	return v
}

// shifted returns x with by added to each row.
func shifted(x *mat.Dense, sign float64, by []float64) *mat.Dense {
	out := mat.DenseCopyOf(x)
	for i := range count(out) {
		simd.AddScaled(out.RawRowView(i), sign, by)
	}
	return out
}

func columnMeans(x *mat.Dense) []float64 {
	means := make([]float64, x.RawMatrix().Cols)
	for i := range count(x) {
		simd.AddScaled(means, 1/float64(count(x)), x.RawRowView(i))
	}
	return means
}

func columnMoments(x *mat.Dense) (means, variances []float64) {
	means = columnMeans(x)
	variances = make([]float64, len(means))
	for i := range count(x) {
		for f, v := range x.RawRowView(i) {
			variances[f] += (v - means[f]) * (v - means[f])
		}
	}
	floats.Scale(1/float64(count(x)), variances)
	return means, variances
}
