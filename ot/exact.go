package ot

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/exact"
)

// ExactSolver finds the coupling γ of least cost ⟨γ, C⟩ with given marginals.
// The answer is sparse, with fewer than n + m entries.
// It is optimal up to rounding, about 1e-14 of the range of the costs.
//
// Equal sizes with uniform weights are solved as an assignment, which needs half
// the cost matrix's memory again. Everything else goes to the network simplex
// method, which needs up to one and a half times. Zero weights add a copy. The
// zero value is ready to use. A solver reuses its memory from call to call, and
// is not safe for concurrent use.
type ExactSolver struct {
	// MaxIterations caps the bids, augmenting paths or simplex pivots of one call.
	// At the cap the status is IterationLimit, and the coupling has the right
	// marginals but may not be the cheapest. Zero means 1,000·(n + m), far more
	// than problems need.
	MaxIterations int

	assignment     exact.Assignment
	simplex        exact.Simplex
	source, target []float64 // the masses of the last problem, if it can seed the next
}

// Solve solves a problem from scratch: its answer does not depend on earlier
// calls. Costs may be negative, but a NaN or infinite one is an error. Weights
// may be zero; nil is uniform. The solution shares no memory with the solver.
func (s *ExactSolver) Solve(ctx context.Context, cost *mat.Dense, sourceWeights, targetWeights []float64) (Solution, error) {
	s.source, s.target = nil, nil
	return s.Resolve(ctx, cost, sourceWeights, targetWeights)
}

// Resolve is Solve with a warm start from the last call's answer, which saves
// time when the costs have changed little. If the sizes or weights have
// changed, it starts from scratch.
func (s *ExactSolver) Resolve(ctx context.Context, cost *mat.Dense, sourceWeights, targetWeights []float64) (Solution, error) {
	p, err := newProblem(cost, sourceWeights, targetWeights)
	if err != nil {
		return Solution{}, err
	}
	limit, err := iterationCap(s.MaxIterations, 1000*(len(p.source)+len(p.target)))
	if err != nil {
		return Solution{}, err
	}
	if err := ctx.Err(); err != nil {
		return Solution{}, err
	}
	warm := slices.Equal(p.source, s.source) && slices.Equal(p.target, s.target)
	s.source, s.target = nil, nil
	carried := p.support()
	solve := s.transport
	if len(carried.source) == len(carried.target) && uniform(carried.source) && uniform(carried.target) {
		solve = s.assign
	}
	solution, err := solve(ctx, carried.problem, limit, warm)
	if err != nil {
		return Solution{}, err
	}
	s.source, s.target = p.source, p.target
	return carried.expand(solution, p), nil
}

func (s *ExactSolver) assign(ctx context.Context, p problem, limit int, warm bool) (Solution, error) {
	a := &s.assignment
	optimal, err := a.Solve(ctx, p.cost, p.hi-p.lo, limit, warm)
	if err != nil {
		return Solution{}, err
	}
	n := len(p.source)
	entries := make([]Entry, n)
	for i, j := range a.Column {
		entries[i] = Entry{i, int(j), 1 / float64(n)}
	}
	return Solution{
		Coupling: &Coupling{sources: n, targets: n, entries: entries},
		Status:   statusOf(optimal), Iterations: a.Iterations,
		SourceDuals: slices.Clone(a.U), TargetDuals: slices.Clone(a.V),
	}, nil
}

func (s *ExactSolver) transport(ctx context.Context, p problem, limit int, warm bool) (Solution, error) {
	n, m := p.cost.Dims()
	// Whole units of mass make every pivot exact. A total that both sizes divide
	// keeps uniform weights exact too.
	total := int64(n) * int64(m)
	total *= (1 << 60) / total
	x := &s.simplex
	optimal, err := x.Solve(ctx, p.cost, wholeUnits(p.source, total), wholeUnits(p.target, total), limit, warm)
	if err != nil {
		return Solution{}, err
	}
	entries := make([]Entry, 0, n+m)
	x.Flows(func(i, j int, flow int64) {
		entries = append(entries, Entry{i, j, float64(flow) / float64(total)})
	})
	return Solution{
		Coupling: sparseCoupling(n, m, entries),
		Status:   statusOf(optimal), Iterations: x.Iterations,
		SourceDuals: x.U, TargetDuals: x.V,
	}, nil
}

// wholeUnits shares out total in proportion to masses, at least 1 to each.
func wholeUnits(masses []float64, total int64) []int64 {
	if uniform(masses) {
		return slices.Repeat([]int64{total / int64(len(masses))}, len(masses))
	}
	units, left := make([]int64, len(masses)), total
	for i, mass := range masses {
		units[i] = max(1, int64(math.Round(mass*float64(total))))
		left -= units[i]
	}
	units[floats.MaxIdx(masses)] += left
	return units
}

func uniform(masses []float64) bool {
	return !slices.ContainsFunc(masses, func(mass float64) bool { return mass != masses[0] })
}
