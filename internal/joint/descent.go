package joint

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/simd"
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

// point is what the objective needs to know of a plan. The objective is
// ‖residual‖² + cost, and both parts are affine in the plan.
type point struct {
	residual *mat.Dense // √M·D, in the target's principal axes
	cost     float64
}

func (p point) value() float64 { return inner(p.residual, p.residual) + p.cost }

// descent is the state of one solve. It works in the target's principal axes,
// of which there are no more than target rows.
type descent struct {
	Problem
	target, prior *mat.Dense
	constant      float64 // what the prior costs outside those axes

	plan       *mat.Dense
	at         point
	lowerBound float64
	work       *mat.Dense // shaped like a plan
}

// Solve runs the Frank-Wolfe method (Frank and Wolfe, 1956) until the duality
// gap is at most tolerance times the objective, or for maxIterations.
//
// Plain steps are enough when the optimum is at or near a vertex. If they stall,
// each iteration first steps towards the proposal of a splitting, which also
// supplies the gradient for the oracle. Every step has an exact line search
// between feasible plans, so the objective cannot rise.
func (p Problem) Solve(ctx context.Context, maxIterations int, tolerance float64) (Result, error) {
	d := newDescent(p)
	if err := d.start(); err != nil {
		return Result{}, err
	}
	result := Result{Plan: d.plan, Trace: []float64{d.at.value()}}
	// Residuals carry about 14 digits of the data, so smaller gaps are rounding.
	noise := 1e-26 * (inner(d.target, d.target) + inner(d.prior, d.prior))
	var helper *splitting
	for iteration := 1; iteration <= maxIterations && !result.Converged; iteration++ {
		slope := d.at.residual
		if helper != nil {
			if err := helper.advance(ctx); err != nil {
				return Result{}, err
			}
			helper.proposeTo(d.work)
			d.stepTowardsWork()
			slope = d.residual(helper.image())
		}
		if err := d.stepTowardsVertex(slope); err != nil {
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
		stalled := iteration >= fewestPlainSteps && float64(iteration)*result.Gap > mostPlainSteps*tolerance*value
		if helper == nil && stalled && !result.Converged && iteration < maxIterations {
			var err error
			if helper, err = newSplitting(d); err != nil {
				return Result{}, err
			}
		}
	}
	return result, nil
}

// Plain steps go on while they promise to converge within mostPlainSteps, which
// take about as long as the splitting would.
const fewestPlainSteps, mostPlainSteps = 3, 120

func newDescent(p Problem) *descent {
	d := &descent{
		Problem: p, plan: shapedLike(p.Cost), work: shapedLike(p.Cost),
		target: scaleColumns(mat.DenseCopyOf(p.Target.U), p.Target.Values),
		prior:  Mul(p.Prior, p.Target.W),
	}
	if features, axes := p.Target.W.Dims(); axes < features {
		outside := mulTransB(d.prior, p.Target.W)
		simd.AddScaled(flat(outside), -1, flat(p.Prior))
		p.Ridge.power(outside, 0.5)
		d.constant = inner(outside, outside)
	}
	return d
}

// start takes the cheapest vertex. Without a ridge the prior is the map, and
// how far each pair is from it counts too.
func (d *descent) start() error {
	slope := shapedLike(d.prior)
	if d.Ridge.U == nil {
		slope.Scale(-1, d.prior)
	}
	var err error
	d.at, err = d.vertex(slope)
	d.plan.Copy(d.work)
	return err
}

// residual turns Q·target into a point's residual, in place.
func (d *descent) residual(image *mat.Dense) *mat.Dense {
	simd.AddScaled(flat(image), -1, flat(d.prior))
	return d.Ridge.power(image, 0.5)
}

// vertex leaves in d.work the plan that minimises 2⟨slope, residual⟩ + cost.
func (d *descent) vertex(slope *mat.Dense) (point, error) {
	simd.MulTransB(d.work, d.Ridge.power(mat.DenseCopyOf(slope), 0.5), d.target)
	overB := each(d.RootB, pseudoInverse)
	for i, rootA := range d.RootA {
		row, cost, overA := d.work.RawRowView(i), d.Cost.RawRowView(i), 1/rootA
		for j := range row {
			row[j] = (2*row[j] + cost[j]) * overA * overB[j]
		}
	}
	image, cost, cleared := shapedLike(d.prior), d.constant, false
	err := d.Oracle(d.work, func(i, j int, mass float64) {
		if !cleared {
			d.work.Zero()
			cleared = true
		}
		q := mass / (d.RootA[i] * d.RootB[j])
		d.work.Set(i, j, q)
		simd.AddScaled(image.RawRowView(i), q, d.target.RawRowView(j))
		cost += q * d.Cost.At(i, j)
	})
	return point{d.residual(image), cost}, err
}

// stepTowardsVertex also raises the lower bound. As ‖r‖² ≥ 2⟨s, r⟩ − ‖s‖² for
// every s, any slope gives one; the plan's own residual gives Frank-Wolfe's.
func (d *descent) stepTowardsVertex(slope *mat.Dense) error {
	v, err := d.vertex(slope)
	if err != nil {
		return err
	}
	d.lowerBound = max(d.lowerBound, 2*inner(slope, v.residual)-inner(slope, slope)+v.cost)
	d.step(v)
	return nil
}

func (d *descent) stepTowardsWork() {
	d.step(point{d.residual(Mul(d.work, d.target)), inner(d.Cost, d.work) + d.constant})
}

// step moves to the lowest point between the plan and d.work, which is at p.
func (d *descent) step(p point) {
	change := p.residual
	simd.AddScaled(flat(change), -1, flat(d.at.residual))
	slope := 2*inner(d.at.residual, change) + p.cost - d.at.cost
	if !(slope < 0) {
		return
	}
	t := min(1, -slope/(2*inner(change, change)))
	next := point{mat.DenseCopyOf(d.at.residual), d.at.cost + t*(p.cost-d.at.cost)}
	simd.AddScaled(flat(next.residual), t, flat(change))
	if next.value() > d.at.value() {
		return // only rounding is left
	}
	d.at = next
	plan := flat(d.plan)
	for k, q := range flat(d.work) {
		plan[k] = (1-t)*plan[k] + t*q
	}
}
