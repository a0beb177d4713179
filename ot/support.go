package ot

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// supportProblem is a problem cut down to the rows that carry mass, so that no
// solver has to think about the others.
type supportProblem struct {
	problem
	rows, cols []int // where each kept row came from; nil if all were kept
}

func (p problem) support() supportProblem {
	if !slices.Contains(p.source, 0) && !slices.Contains(p.target, 0) {
		return supportProblem{problem: p}
	}
	s := supportProblem{problem: p}
	s.rows, s.source = positives(p.source)
	s.cols, s.target = positives(p.target)
	s.cost = mat.NewDense(len(s.rows), len(s.cols), nil)
	s.cost.Apply(func(i, j int, _ float64) float64 { return p.cost.At(s.rows[i], s.cols[j]) }, s.cost)
	s.lo, s.hi = simd.Bounds(s.cost.RawMatrix().Data)
	return s
}

func positives(masses []float64) (at []int, kept []float64) {
	for i, mass := range masses {
		if mass > 0 {
			at, kept = append(at, i), append(kept, mass)
		}
	}
	return at, kept
}

// expand turns a solution of s into one of the whole problem, and fills in its
// cost. Each row without mass gets the greatest dual that keeps u[i] + v[j] ≤ C[i,j].
func (s supportProblem) expand(solution Solution, whole problem) Solution {
	solution.Cost = solution.Coupling.Cost(s.cost)
	if s.rows == nil {
		return solution
	}
	n, m := whole.cost.Dims()
	var entries []Entry
	for e := range solution.Coupling.NonZeros() {
		entries = append(entries, Entry{s.rows[e.Source], s.cols[e.Target], e.Mass})
	}
	solution.Coupling = &Coupling{sources: n, targets: m, entries: entries}
	if solution.SourceDuals == nil {
		return solution
	}

	u, v := slices.Repeat([]float64{math.Inf(1)}, n), slices.Repeat([]float64{math.Inf(1)}, m)
	for k, j := range s.cols {
		v[j] = solution.TargetDuals[k]
	}
	for k, i := range s.rows {
		u[i] = solution.SourceDuals[k]
		for j, c := range whole.cost.RawRowView(i) {
			if whole.target[j] == 0 {
				v[j] = min(v[j], c-u[i])
			}
		}
	}
	for i, mass := range whole.source {
		if mass == 0 {
			for j, c := range whole.cost.RawRowView(i) {
				u[i] = min(u[i], c-v[j])
			}
		}
	}
	solution.SourceDuals, solution.TargetDuals = u, v
	return solution
}
