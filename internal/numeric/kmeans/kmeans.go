// Package kmeans clusters rows that are standardised, so that float32 tells them apart.
package kmeans

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// Fit returns k centres, seeded as by Arthur and Vassilvitskii (2007) so that small clusters get one.
func Fit(x *mat.Dense, k int, rng *rand.Rand) *mat.Dense {
	n, d := x.Dims()
	centres, squared := mat.NewDense(k, d, nil), mat.NewDense(1, n, nil)
	nearest, sums := slices.Repeat([]float64{math.Inf(1)}, n), make([]float64, n)
	var points simd.Points
	points.Set(x)
	centres.SetRow(0, x.RawRowView(rng.IntN(n)))
	for j := 1; j < k; j++ {
		points.SquaredDistances(squared, mat.NewDense(1, d, centres.RawRowView(j-1)))
		for i, v := range squared.RawRowView(0) {
			nearest[i] = min(nearest[i], max(v, 0))
		}
		floats.CumSum(sums, nearest)
		at, _ := slices.BinarySearch(sums, rng.Float64()*sums[n-1])
		centres.SetRow(j, x.RawRowView(at))
	}
	return Refine(x, centres)
}

// Refine moves the centres by a few of Lloyd's steps, and returns them.
func Refine(x, centres *mat.Dense) *mat.Dense {
	for range 8 {
		counts := make([]float64, centres.RawMatrix().Rows)
		for i, j := range Assign(x, centres) {
			counts[j]++
			floats.Scale(1-1/counts[j], centres.RawRowView(j))
			simd.AddScaled(centres.RawRowView(j), 1/counts[j], x.RawRowView(i))
		}
	}
	return centres
}

// Assign returns the nearest centre of each row.
func Assign(x, centres *mat.Dense) []int {
	n, _ := x.Dims()
	k, _ := centres.Dims()
	var points simd.Points
	points.Set(centres)
	squared, zeros, nearest := mat.NewDense(n, k, nil), make([]float64, k), make([]int, n)
	points.SquaredDistances(squared, x)
	for i := range nearest {
		_, nearest[i] = simd.Least(squared.RawRowView(i), zeros, math.Inf(1))
	}
	return nearest
}
