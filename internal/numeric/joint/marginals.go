package joint

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// restoreMarginals makes a non-negative plan feasible, in place. Scaling rows
// and columns in turn does most of it. Then no row or column is left over its
// mass, and what each still lacks is paired off in order, which adds fewer than
// n + m entries.
func restoreMarginals(plan *mat.Dense, rootA, rootB []float64) {
	const sweeps = 10
	// u and v are the scales of the rows and columns, times √a and √b.
	u, v := make([]float64, len(rootA)), slices.Clone(rootB)
	for range sweeps {
		sums := make([]float64, len(rootB))
		for i, root := range rootA {
			row := plan.RawRowView(i)
			u[i] = root * root * pseudoInverse(simd.Dot(row, v))
			simd.AddScaled(sums, u[i], row)
		}
		for j, root := range rootB {
			v[j] = root * root * pseudoInverse(sums[j])
		}
	}
	lackA, lackB := make([]float64, len(rootA)), vec.Each(rootB, func(root float64) float64 { return root * root })
	columnScales := make([]float64, len(rootB))
	for j, root := range rootB {
		columnScales[j] = v[j] / root
	}
	for i, root := range rootA {
		row := plan.RawRowView(i)
		sum := simd.Dot(row, v)
		u[i] = min(u[i], root*root*pseudoInverse(sum))
		lackA[i] = root*root - u[i]*sum
		scale := u[i] / root
		for j, c := range columnScales {
			row[j] *= scale * c
		}
	}
	for j, sum := range SumRows(plan, rootA) {
		lackB[j] -= sum * rootB[j]
	}
	for i, j := 0, 0; i < len(lackA) && j < len(lackB); {
		mass := max(0, min(lackA[i], lackB[j]))
		plan.RawRowView(i)[j] += mass / (rootA[i] * rootB[j])
		lackA[i] -= mass
		lackB[j] -= mass
		if lackA[i] > 0 {
			j++
		} else {
			i++
		}
	}
}
