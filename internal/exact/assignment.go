// Package exact solves assignment and transport problems to optimality.
package exact

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"
)

// Assignment matches n rows to n columns at least cost.
type Assignment struct {
	Column     []int32
	U, V       []float64
	Iterations int
}

// Solve reports whether it reached the optimum within limit iterations.
func (a *Assignment) Solve(ctx context.Context, cost *mat.Dense, _ float64, limit int, warm bool) (bool, error) {
	n, _ := cost.Dims()
	if !warm {
		a.V = make([]float64, n)
	}
	a.U, a.Column, a.Iterations = make([]float64, n), make([]int32, n), 0
	row, from, dist, done := make([]int32, n), make([]int32, n), make([]float64, n), make([]bool, n)
	for j := range row {
		row[j] = -1
	}
	for start := range int32(n) {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if a.Iterations >= limit {
			for j, i := range row {
				if i < 0 {
					a.Column[start] = int32(j)
					start++
				}
			}
			return false, nil
		}
		a.Iterations++
		for j := range dist {
			dist[j], done[j] = math.Inf(1), false
		}
		i, reach, next := start, 0.0, 0
		for i >= 0 {
			base := reach - a.U[i]
			reach = math.Inf(1)
			for j, c := range cost.RawRowView(int(i)) {
				if done[j] {
					continue
				}
				if d := c - a.V[j] + base; d < dist[j] {
					dist[j], from[j] = d, i
				}
				if dist[j] < reach {
					reach, next = dist[j], j
				}
			}
			done[next], i = true, row[next]
		}
		a.U[start] = reach
		for j, d := range dist {
			if done[j] && j != next {
				a.V[j] -= reach - d
				a.U[row[j]] += reach - d
			}
		}
		for j := int32(next); i != start; {
			i = from[j]
			row[j] = i
			a.Column[i], j = j, a.Column[i]
		}
	}
	return true, nil
}
