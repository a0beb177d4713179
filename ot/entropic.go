package ot

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/sinkhorn"
)

const (
	defaultEntropicTolerance  = 1e-6
	defaultEntropicIterations = 10_000

	// Beyond this ratio of the costs' range to ε, rounding a cost changes its exponential entirely.
	maxCostSpan = 1e15
)

// Entropic finds the coupling with marginals a and b that minimises
//
//	⟨γ, C⟩ + ε·KL(γ | a⊗b)
//
// It is dense and spreads each row over the targets within about ε of its best.
// The solver works with logarithms, so neither a small ε nor large costs
// overflow; a smaller ε only takes more iterations, of O(n·m) time each.
type Entropic struct {
	// Epsilon is ε, in the units of the costs. It must be positive. A hundredth
	// of the mean cost is a fair first choice.
	Epsilon float64

	// Tolerance is the share of the mass that may reach the wrong target rows. The
	// source's marginal is always met. Zero means 1e-6.
	Tolerance float64

	// MaxIterations caps the passes over the cost matrix. Zero means 10,000.
	MaxIterations int
}

// Solve takes the same arguments as [ExactSolver.Solve]. The duals satisfy
// γ[i,j] = a[i]·b[j]·exp((u[i] + v[j] − C[i,j]) / ε).
func (e Entropic) Solve(ctx context.Context, cost *mat.Dense, sourceWeights, targetWeights []float64) (Solution, error) {
	return e.solve(ctx, math.Inf(1), cost, sourceWeights, targetWeights)
}

// Unbalanced is [Entropic] with the marginals as penalties instead of constraints:
//
//	⟨γ, C⟩ + ε·KL(γ | a⊗b) + ρ·KL(γ1 | a) + ρ·KL(γᵀ1 | b)
//
// where KL(p | q) = Σ p·log(p/q) − p + q. A row whose partners all cost much
// more than 2ρ keeps almost no mass, so an outlier, or a class that one side has
// too much of, is left out instead of being forced onto another.
type Unbalanced struct {
	// Epsilon and Rho are ε and ρ, in the units of the costs. Both must be positive.
	Epsilon, Rho float64

	// Tolerance and MaxIterations are as in Entropic.
	Tolerance     float64
	MaxIterations int
}

// Solve is as [Entropic.Solve]. The coupling's total mass need not be 1.
func (u Unbalanced) Solve(ctx context.Context, cost *mat.Dense, sourceWeights, targetWeights []float64) (Solution, error) {
	if !(u.Rho > 0) {
		return Solution{}, fmt.Errorf("the setting Rho is %v: it must be positive", u.Rho)
	}
	return Entropic{u.Epsilon, u.Tolerance, u.MaxIterations}.solve(ctx, u.Rho, cost, sourceWeights, targetWeights)
}

func (e Entropic) solve(ctx context.Context, rho float64, cost *mat.Dense, sourceWeights, targetWeights []float64) (Solution, error) {
	whole, err := newProblem(cost, sourceWeights, targetWeights)
	if err != nil {
		return Solution{}, err
	}
	if e, err = e.checked(whole.hi - whole.lo); err != nil {
		return Solution{}, err
	}
	p := whole.support()
	solver := sinkhorn.NewSolver(p.cost.Dims())
	converged, err := solver.Solve(ctx, p.entropic(e.Epsilon, rho), e.Tolerance, e.MaxIterations)
	if err != nil {
		return Solution{}, err
	}
	masses := solver.Coupling()
	u, v := solver.Potentials()

	// The solver measured costs from the least. Adding that back moves the duals,
	// and rescales an unbalanced coupling.
	shift := p.lo / (2 + e.Epsilon/rho)
	floats.AddConst(shift, u)
	floats.AddConst(shift, v)
	if !math.IsInf(rho, 1) {
		masses.Scale(math.Exp(-shift/rho), masses)
		if total := mat.Sum(masses); total == 0 || !validMass(total) {
			return Solution{}, fmt.Errorf("the coupling's total mass vanishes or overflows: raise Rho (%v) toward the size of the costs (%v to %v)", rho, p.lo, p.hi)
		}
	}
	return p.expand(Solution{
		Coupling: denseCoupling(masses), Status: statusOf(converged), Iterations: solver.Iterations,
		SourceDuals: u, TargetDuals: v,
	}, whole), nil
}

// checked returns the settings with defaults filled in, for costs that cover the given range.
func (e Entropic) checked(span float64) (Entropic, error) {
	switch {
	case !(e.Epsilon >= 1/maxCost && e.Epsilon <= maxCost):
		return e, fmt.Errorf("the setting Epsilon is %v: it must be positive and finite", e.Epsilon)
	case span > maxCostSpan*e.Epsilon:
		return e, fmt.Errorf("the setting Epsilon is %v, which is lost in rounding on costs that span %v: raise it, or use the exact solver", e.Epsilon, span)
	case !(e.Tolerance >= 0):
		return e, fmt.Errorf("the setting Tolerance is %v: it must not be negative", e.Tolerance)
	}
	e.Tolerance = cmp.Or(e.Tolerance, defaultEntropicTolerance)
	var err error
	e.MaxIterations, err = iterationCap(e.MaxIterations, defaultEntropicIterations)
	return e, err
}

func (p problem) entropic(epsilon, rho float64) sinkhorn.Problem {
	return sinkhorn.Problem{Cost: p.cost, Least: p.lo, Most: p.hi, Source: p.source, Target: p.target, Epsilon: epsilon, Rho: rho}
}
