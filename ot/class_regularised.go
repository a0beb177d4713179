package ot

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/sinkhorn"
)

// ClassRegularised is [Entropic] with a penalty on target rows that take mass
// from several source classes, known as L1L2 (Courty et al., 2017):
//
//	⟨γ, C⟩ + ε·KL(γ | a⊗b) + η·Σⱼ Σ_class ‖γ[rows of the class, j]‖₂
type ClassRegularised struct {
	// Epsilon and Eta are ε and η, in the units of the costs. Epsilon must be
	// positive, and Eta not negative. The work grows with η/ε.
	Epsilon, Eta float64

	// Labels holds each source row's class. Any numbers will do.
	Labels []int

	// Tolerance bounds the error of the marginal, as in Entropic, and the duality
	// gap as a share of the class penalty. Zero means 1e-6.
	Tolerance float64

	// MaxIterations is as in Entropic.
	MaxIterations int
}

// Solve takes the same arguments as [ExactSolver.Solve]. It gives no duals.
//
// A norm is the greatest ⟨w, γ⟩ over ‖w‖ ≤ 1, so the answer is the entropic
// coupling for the costs C + η·W, with W = γ/‖γ‖ in each class and column. Moving
// W part of the way there is mirror descent on γ. A share of ε/(ε + η) always
// converges, as the penalty's curvature is at most η times the entropy's; larger
// shares are tried while the gap keeps falling.
func (r ClassRegularised) Solve(ctx context.Context, cost *mat.Dense, sourceWeights, targetWeights []float64) (Solution, error) {
	whole, err := newProblem(cost, sourceWeights, targetWeights)
	if err != nil {
		return Solution{}, err
	}
	if len(r.Labels) != len(whole.source) {
		return Solution{}, fmt.Errorf("there are %d labels for %d source rows", len(r.Labels), len(whole.source))
	}
	if !validMass(r.Eta) {
		return Solution{}, fmt.Errorf("the setting Eta is %v: it must be finite and not negative", r.Eta)
	}
	e, err := Entropic{r.Epsilon, r.Tolerance, r.MaxIterations}.checked(whole.hi - whole.lo + r.Eta)
	if err != nil {
		return Solution{}, err
	}
	p := whole.support()
	penalty := newClassPenalty(r.Labels, whole.source, len(p.target))
	inner := p.entropic(e.Epsilon, math.Inf(1))
	inner.Cost = mat.DenseCopyOf(p.cost)
	solver := sinkhorn.NewSolver(p.cost.Dims())

	safe := e.Epsilon / (e.Epsilon + r.Eta)
	share, gap := safe, 1.0
	for {
		// While the gap is wide, precise marginals would be wasted.
		tolerance := max(e.Tolerance, min(gap, 1e-3))
		balanced, err := solver.Solve(ctx, inner, tolerance, e.MaxIterations)
		if err != nil {
			return Solution{}, err
		}
		masses, before := solver.Coupling(), gap
		gap = penalty.gap(masses)
		converged := balanced && gap <= e.Tolerance && tolerance == e.Tolerance
		if converged || solver.Iterations >= e.MaxIterations {
			return p.expand(Solution{Coupling: denseCoupling(masses), Status: statusOf(converged), Iterations: solver.Iterations}, whole), nil
		}
		if err := ctx.Err(); err != nil {
			return Solution{}, err
		}
		if gap < before {
			share = min(1, 1.2*share)
		} else {
			share = max(safe, share/2)
		}
		penalty.follow(masses, share)
		inner.Cost.Copy(p.cost)
		simd.AddScaled(inner.Cost.RawMatrix().Data, r.Eta, penalty.w.RawMatrix().Data)
	}
}

// classPenalty is the dual variable W of the class norms.
type classPenalty struct {
	class   []int // of each row that carries mass, numbered from 0
	w       *mat.Dense
	inverse *mat.Dense // 1/‖γ‖ by class and column, or 0 where there is no mass
}

func newClassPenalty(labels []int, masses []float64, targets int) *classPenalty {
	var class []int
	numbers := map[int]int{}
	for i, label := range labels {
		if masses[i] == 0 {
			continue
		}
		if _, seen := numbers[label]; !seen {
			numbers[label] = len(numbers)
		}
		class = append(class, numbers[label])
	}
	return &classPenalty{class, mat.NewDense(len(class), targets, nil), mat.NewDense(len(numbers), targets, nil)}
}

// gap measures the norms of γ, and returns the share of their sum that ⟨W, γ⟩ misses.
func (c *classPenalty) gap(masses *mat.Dense) float64 {
	c.inverse.Zero()
	for i, class := range c.class {
		squares := c.inverse.RawRowView(class)
		for j, mass := range masses.RawRowView(i) {
			squares[j] += mass * mass
		}
	}
	norms := 0.0
	c.inverse.Apply(func(_, _ int, squares float64) float64 {
		if squares < 1e-290 { // too near underflow to trust
			return 0
		}
		norm := math.Sqrt(squares)
		norms += norm
		return 1 / norm
	}, c.inverse)
	return 1 - simd.Dot(c.w.RawMatrix().Data, masses.RawMatrix().Data)/norms
}

// follow moves W toward the direction of the γ that gap last saw.
func (c *classPenalty) follow(masses *mat.Dense, share float64) {
	for i, class := range c.class {
		w, inverse := c.w.RawRowView(i), c.inverse.RawRowView(class)
		for j, mass := range masses.RawRowView(i) {
			w[j] += share * (mass*inverse[j] - w[j])
		}
	}
}
