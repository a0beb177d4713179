package loss

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/align"
)

// Gap stands in a Step for the side that has no item.
const Gap = align.Skipped

// Step is one column of an alignment: the indices of two matched items, or of
// one item opposite a Gap.
type Step struct{ Source, Target int }

// AlignmentCosts prices the alignment of n source items with m target items.
// The same shape holds the loss's gradient with respect to each cost.
type AlignmentCosts struct {
	Match     *mat.Dense // n by m: matching two items; unused if n or m is zero
	SourceGap []float64  // n: leaving a source item unmatched
	TargetGap []float64  // m: leaving a target item unmatched
}

// Alignment is the loss between two sequences: the least total cost of matching
// some of their items, in order, and leaving all the others unmatched.
//
// The zero value is ready to use. It reuses its memory from call to call, and is
// not safe for concurrent use.
type Alignment struct {
	// Band, if positive, is how far either sequence may get ahead of the other,
	// beyond what their lengths force. After i source and j target items,
	//
	//	min(0, m − n) − Band ≤ j − i ≤ max(0, m − n) + Band.
	//
	// Match costs outside the band are not read.
	Band int

	solver  align.Solver
	problem align.Problem
	path    []Step
}

// matchRows serves a matrix to the solver.
type matchRows struct{ match *mat.Dense }

func (r matchRows) Matches(i, lo, hi int) []float64 { return r.match.RawRowView(i)[lo:hi] }

// Solve returns the loss and an alignment that has it, valid until the next
// call. Unless gradient is nil, it gets a 1 for each cost that the alignment
// pays and a 0 for the others; it may point to costs. Either sequence may be
// empty. A match wins a tie with a gap.
//
// It takes O(n·m) time and bytes, or O(n·(Band + |m − n|)) in a band, apart
// from clearing the gradient. Once warm, it does not allocate.
func (a *Alignment) Solve(ctx context.Context, gradient *AlignmentCosts, costs AlignmentCosts) (float64, []Step, error) {
	if a.Band < 0 {
		return 0, nil, fmt.Errorf("the band %d is negative: zero means no band", a.Band)
	}
	n, m := len(costs.SourceGap), len(costs.TargetGap)
	costs.mustHaveShape(n, m)
	if gradient != nil {
		gradient.mustHaveShape(n, m)
	}
	a.problem = align.Problem{
		Costs: matchRows{costs.Match}, SourceGaps: costs.SourceGap, TargetGaps: costs.TargetGap,
		Corridor: align.Band(a.problem.Corridor[:0], n, m, a.Band),
	}
	if err := costs.check(a.problem.Corridor); err != nil {
		return 0, nil, err
	}
	value, path, err := a.solver.Solve(ctx, &a.problem)
	if err != nil {
		return 0, nil, err
	}
	a.path = a.path[:0]
	for _, step := range path {
		a.path = append(a.path, Step(step))
	}
	if gradient != nil {
		gradient.mark(a.path)
	}
	return value, a.path, nil
}

func (c *AlignmentCosts) mustHaveShape(n, m int) {
	mustHaveLength("SourceGap", c.SourceGap, n)
	mustHaveLength("TargetGap", c.TargetGap, m)
	if n > 0 && m > 0 {
		mustHaveShape("Match", c.Match, n, m)
	}
}

// check names the first unusable cost among those that the solver will read.
func (c *AlignmentCosts) check(corridor []align.Span) error {
	if i := firstUnusable(c.SourceGap); i >= 0 {
		return costError(fmt.Sprintf("gap of source item %d", i), c.SourceGap[i])
	}
	if j := firstUnusable(c.TargetGap); j >= 0 {
		return costError(fmt.Sprintf("gap of target item %d", j), c.TargetGap[j])
	}
	if len(c.TargetGap) == 0 {
		return nil
	}
	for i, span := range corridor[1:] {
		lo := max(0, span.Lo-1)
		costs := c.Match.RawRowView(i)[lo:span.Hi]
		if k := firstUnusable(costs); k >= 0 {
			return costError(fmt.Sprintf("match of source item %d and target item %d", i, lo+k), costs[k])
		}
	}
	return nil
}

func (c *AlignmentCosts) mark(path []Step) {
	if len(c.SourceGap) > 0 && len(c.TargetGap) > 0 {
		c.Match.Zero()
	}
	clear(c.SourceGap)
	clear(c.TargetGap)
	for _, step := range path {
		switch {
		case step.Target == Gap:
			c.SourceGap[step.Source] = 1
		case step.Source == Gap:
			c.TargetGap[step.Target] = 1
		default:
			c.Match.Set(step.Source, step.Target, 1)
		}
	}
}
