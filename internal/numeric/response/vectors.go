package response

import (
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

func count(x *mat.Dense) int { return x.RawMatrix().Rows }

func square(v float64) float64 { return v * v }

func numbers(n int) []int { return vec.Where(n, func(int) bool { return true }) }

// thin returns at most n evenly spaced members of all.
func thin(all []int, n int) []int {
	return vec.Pick(all, vec.Where(len(all), func(i int) bool { return (i+1)*n/len(all) > i*n/len(all) }))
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
