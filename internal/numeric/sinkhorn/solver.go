package sinkhorn

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	// A cold start approaches a small ε in stages. The first is large enough that
	// no entry of the kernel underflows, or is ρ, from which the iteration contracts
	// quickly anyway. Each is solved only roughly.
	firstStageSpan = 400
	stageRatio     = 4
	stageTolerance = 0.02

	memory  = 12 // the number of steps that L-BFGS remembers
	maxStep = 30 // the furthest that a potential moves at once
)

// Solver solves problems of one size, each starting from the last one's answer.
type Solver struct {
	// Iterations counts the passes over the kernel in all calls so far.
	Iterations int

	dual
	at, trial *point
	history   history
	direction []float64
}

// NewSolver returns a solver for n source and m target rows.
func NewSolver(n, m int) *Solver {
	return &Solver{dual: newDual(n, m), at: newPoint(m), trial: newPoint(m), direction: make([]float64, m)}
}

// Solve works until the optimality conditions on the columns are off by at most
// tolerance of the mass, and reports whether they are. Those on the rows always
// hold. It gives up when Iterations, which must be below limit, reaches it.
func (s *Solver) Solve(ctx context.Context, p Problem, tolerance float64, limit int) (bool, error) {
	if s.Iterations == 0 {
		stage := p
		for stage.Epsilon = min((p.Most-p.Least)/firstStageSpan, p.Rho); stage.Epsilon > 2*p.Epsilon && s.Iterations < limit-1; stage.Epsilon /= stageRatio {
			if _, err := s.climb(ctx, stage, stageTolerance, limit-1); err != nil {
				return false, err
			}
		}
	}
	return s.climb(ctx, p, tolerance, limit)
}

func (s *Solver) climb(ctx context.Context, p Problem, tolerance float64, limit int) (bool, error) {
	floats.Scale(s.Epsilon/p.Epsilon, s.at.g) // g is in units of ε
	s.Problem, s.anchored = p, false
	s.history.forget()
	s.evaluate(s.at)
	s.Iterations++
	for length := 1.0; !(s.at.miss <= tolerance); s.Iterations++ {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if s.Iterations >= limit {
			s.evaluate(s.at) // the last evaluation may have been of a rejected step
			return false, nil
		}
		if length == 1 {
			s.aim()
		}
		floats.AddScaledTo(s.trial.g, s.at.g, length, s.direction)
		s.evaluate(s.trial)
		switch {
		case s.improves():
			s.history.remember(s.at, s.trial)
			s.at, s.trial, length = s.trial, s.at, 1
		case length > 0.01:
			length /= 4
		default: // with no history the step is Sinkhorn's, which always climbs
			s.history.forget()
			length = 1
		}
	}
	return true, nil
}

// aim sets the direction to that of L-BFGS, within maxStep.
func (s *Solver) aim() {
	s.history.direction(s.direction, s.at)
	// Cut to size, such a step would move every potential alike. That changes no
	// balanced coupling and teaches the history nothing, so it would recur for ever.
	if lo, hi := simd.Bounds(s.direction); lo >= maxStep || hi <= -maxStep {
		s.history.forget()
		s.history.direction(s.direction, s.at)
	}
	for j, step := range s.direction {
		s.direction[j] = max(-maxStep, min(step, maxStep))
	}
}

// improves reports whether the trial point is higher. Near the top the values
// differ by less than their rounding, and the slopes at both ends decide.
func (s *Solver) improves() bool {
	rise := s.trial.value - s.at.value
	if noise := 1e-13 * (1 + floats.Norm(s.at.g, math.Inf(1)) + math.Abs(s.at.value)); !(math.Abs(rise) <= noise) {
		return rise > 0
	}
	return simd.Dot(s.direction, s.at.slope)+simd.Dot(s.direction, s.trial.slope) > 0
}

// Coupling returns γ for the costs less Least, in memory that the next Solve reuses.
func (s *Solver) Coupling() *mat.Dense {
	if s.anchored {
		for i, u := range s.u {
			row := s.kernel.RawRowView(i)
			for j, v := range s.v {
				row[j] *= u * v
			}
		}
		s.anchored = false
	}
	return s.kernel
}

// Potentials returns ε·f and ε·g, for the costs less Least.
func (s *Solver) Potentials() (source, target []float64) {
	source, target = slices.Clone(s.f), slices.Clone(s.at.g)
	floats.Scale(s.Epsilon, source)
	floats.Scale(s.Epsilon, target)
	return source, target
}
