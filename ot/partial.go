package ot

import (
	"cmp"
	"context"
	"fmt"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	minPartialMass = 1e-6

	// roundingMass is what rounding the weights can leave on a row that should have none.
	roundingMass = 2e-15
)

// Partial finds the cheapest way to move only part of the mass, with no row
// giving or taking more than its weight. The rows that are dearest to match,
// such as outliers, are left with none.
type Partial struct {
	// Mass is the share to move, from 1e-6 to 1.
	Mass float64

	// MaxIterations is as in ExactSolver.
	MaxIterations int
}

// Solve takes the same arguments as [ExactSolver.Solve]. The coupling is sparse
// and sums to Mass; at the iteration cap it may sum to more. It gives no duals.
//
// Each side gains a spare row that takes the other's unmoved mass for nothing,
// which makes it an exact problem (Chapel, Alaya and Gasso, 2020).
func (s Partial) Solve(ctx context.Context, cost *mat.Dense, sourceWeights, targetWeights []float64) (Solution, error) {
	if !(s.Mass >= minPartialMass && s.Mass <= 1) {
		return Solution{}, fmt.Errorf("the setting Mass is %v: it must be from %g to 1", s.Mass, minPartialMass)
	}
	p, err := newProblem(cost, sourceWeights, targetWeights)
	if err != nil {
		return Solution{}, err
	}
	n, m := cost.Dims()
	padded := mat.NewDense(n+1, m+1, nil)
	padded.Copy(cost)
	for i := range n {
		floats.AddConst(-p.lo, padded.RawRowView(i)[:m])
	}
	padded.Set(n, m, cmp.Or(p.hi-p.lo, 1)) // any positive cost keeps the spare rows apart

	solver := ExactSolver{MaxIterations: s.MaxIterations}
	solution, err := solver.Solve(ctx, padded, append(p.source, 1-s.Mass), append(p.target, 1-s.Mass))
	if err != nil {
		return Solution{}, err
	}
	moved := &Coupling{sources: n, targets: m}
	for e := range solution.Coupling.NonZeros() {
		if e.Source < n && e.Target < m && e.Mass > roundingMass {
			e.Mass *= 2 - s.Mass // the solver scaled each side, spare row included, to sum to 1
			moved.entries = append(moved.entries, e)
		}
	}
	return Solution{Coupling: moved, Status: solution.Status, Iterations: solution.Iterations, Cost: moved.Cost(cost)}, nil
}
