package response

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func count(x *mat.Dense) int { return x.RawMatrix().Rows }

func square(v float64) float64 { return v * v }

func plus(a, b []float64) []float64 { return floats.AddTo(make([]float64, len(a)), a, b) }

func minus(a, b []float64) []float64 { return floats.SubTo(make([]float64, len(a)), a, b) }

func each(v []float64, change func(float64) float64) []float64 {
	out := make([]float64, len(v))
	for i := range v {
		out[i] = change(v[i])
	}
	return out
}

func numbers(n int) []int { return where(n, func(int) bool { return true }) }

func where(n int, test func(int) bool) (index []int) {
	for i := range n {
		if test(i) {
			index = append(index, i)
		}
	}
	return index
}

// thin returns at most n evenly spaced members of all.
func thin(all []int, n int) []int {
	return pick(all, where(len(all), func(i int) bool { return (i+1)*n/len(all) > i*n/len(all) }))
}

func pick[T any](values []T, index []int) []T {
	out := make([]T, len(index))
	for i, j := range index {
		out[i] = values[j]
	}
	return out
}

func pickRows(x *mat.Dense, index []int) *mat.Dense {
	out := mat.NewDense(len(index), x.RawMatrix().Cols, nil)
	for i, j := range index {
		out.SetRow(i, x.RawRowView(j))
	}
	return out
}

func columnMoments(x *mat.Dense) (means, variances []float64) {
	n, d := x.Dims()
	means, variances = make([]float64, d), make([]float64, d)
	column := make([]float64, n)
	for f := range d {
		means[f], variances[f] = stat.PopMeanVariance(mat.Col(column, f, x), nil)
	}
	return means, variances
}
