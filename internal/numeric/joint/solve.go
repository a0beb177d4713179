package joint

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"
)

// Problem is the search for the plan Q that minimises
//
//	⟨D, M·D⟩ + ⟨Cost, Q⟩, where D = Q·Target − Prior
//
// and M is the ridge's. Solving it changes none of its matrices.
type Problem struct {
	RootA, RootB []float64 // the roots of the masses, all positive
	Cost         *mat.Dense
	Target       Spectrum // of the centred target
	Prior        *mat.Dense
	Ridge        Ridge
	Centred      bool // whether the ridge's features are

	// Oracle solves the exact transport problem on a cost in γ's own units, and
	// calls carry with each entry of the answer.
	Oracle func(cost *mat.Dense, carry func(i, j int, mass float64)) error
}

// Result is the best plan found.
type Result struct {
	Plan      *mat.Dense
	Trace     []float64 // the objective at the start and after each iteration
	Gap       float64   // a proven bound on how far the last objective is above the least
	Converged bool
}

const (
	// Steps towards vertices go on while they promise to converge within
	// mostPlainSteps, which take about as long as the splitting would. A solve that
	// is capped at fewPlainSteps is meant to be cheap, and takes no others.
	fewPlainSteps, mostPlainSteps = 3, 120
	// hullGain is about how many plain steps a step with the hull is worth.
	hullGain = 5
)

// Solve runs the Frank-Wolfe method (Frank and Wolfe, 1956) until the duality
// gap is at most tolerance times the objective, or for maxIterations.
//
// When the optimum is at or near a vertex, it is enough to step towards the best
// mixture of the vertices that the oracle has found. If that stalls,
// each iteration steps towards the proposal of a splitting, and the oracle is
// kept for when it might prove convergence. Every step has an exact line search
// between feasible plans, so the objective cannot rise.
func (p Problem) Solve(ctx context.Context, maxIterations int, tolerance float64) (Result, error) {
	d := newDescent(p)
	if err := d.start(); err != nil {
		return Result{}, err
	}
	result := Result{Plan: d.plan, Trace: []float64{d.at.value()}}
	// Residuals carry about 13 digits of the data, so smaller gaps are rounding.
	noise := 1e-26 * (inner(d.target, d.target) + inner(d.prior, d.prior))
	if h := new(hull); maxIterations > fewPlainSteps && h.add(d.at, d.entries) {
		d.hull = h
	}
	var helper *splitting
	for iteration := 1; iteration <= maxIterations && !result.Converged; iteration++ {
		var err error
		if helper == nil {
			err = d.stepTowardsVertex(d.at.residual)
		} else {
			err = helper.iterate(ctx, tolerance, iteration == maxIterations)
		}
		if err != nil {
			return Result{}, err
		}
		value := d.at.value()
		if math.IsNaN(value+d.lowerBound) || math.IsInf(value, 0) {
			return Result{}, errors.New("the objective overflowed: bring the features and lambdas nearer to unit scale")
		}
		result.Trace = append(result.Trace, value)
		result.Gap = max(0, value-d.lowerBound)
		result.Converged = result.Gap <= tolerance*value+noise

		// Under plain steps the gap falls about as 1/iteration.
		stalled := float64(iteration)*result.Gap > hullGain*mostPlainSteps*(tolerance*value+noise) || iteration >= mostPlainSteps
		if helper == nil && stalled && maxIterations > max(iteration, fewPlainSteps) {
			d.hull = nil
			if helper, err = newSplitting(d); err != nil {
				return Result{}, err
			}
		}
	}
	return result, nil
}
