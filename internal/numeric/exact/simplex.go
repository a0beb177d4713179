package exact

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	// pricingBlock is about how many arcs are compared to choose each pivot.
	// Reading them takes about as long as the pivot does.
	pricingBlock = 1024

	// precision is the share of the potentials' range within which a reduced cost counts as zero.
	precision = 1e-14

	// lopsided is the ratio of the sides' sizes above which the longer is made the
	// sources, and prices are guessed from a sample of it.
	lopsided = 8
)

// Simplex solves transport problems with whole-number masses by the primal
// network simplex method. The zero value is ready to use.
type Simplex struct {
	U, V       []float64 // the duals, in new memory after each call
	Iterations int       // the pivots of the last call

	tree
	guide   Assignment
	flipped bool // the tree's sources are the caller's targets
}

// Solve moves supply to demand, which are positive and have equal sums, at least
// cost. If warm, it starts from the last answer, which was for the same masses.
// It reports whether it reached the optimum within limit pivots; the flows meet
// supply and demand either way.
func (s *Simplex) Solve(ctx context.Context, cost *mat.Dense, supply, demand []int64, limit int, warm bool) (bool, error) {
	if s.flipped = len(demand) > lopsided*len(supply); !s.flipped {
		return s.solve(ctx, cost, supply, demand, limit, warm)
	}
	optimal, err := s.solve(ctx, mat.DenseCopyOf(cost.T()), demand, supply, limit, warm)
	s.U, s.V = s.V, s.U
	return optimal, err
}

func (s *Simplex) solve(ctx context.Context, cost *mat.Dense, supply, demand []int64, limit int, warm bool) (bool, error) {
	if !warm {
		prices, err := s.guessPrices(ctx, cost, supply, demand)
		if err != nil {
			return false, err
		}
		s.plant(cost, prices, greedyFlows(cost, prices, supply, demand))
	}
	s.Iterations = 0
	for {
		// Pivots add rounding errors to the potentials. So each round starts from
		// fresh ones, and only a round without pivots proves the optimum.
		before := s.Iterations
		exhausted, err := s.round(ctx, cost, min(limit, before+len(s.nodes)))
		if err != nil || s.Iterations == before {
			s.U, s.V = slices.Clone(s.potential[:len(supply)]), slices.Clone(s.potential[len(supply):])
			floats.Scale(-1, s.U)
			return exhausted, err
		}
	}
}

// round pivots until Iterations reaches limit or, as it then reports, no arc is worth bringing in.
func (s *Simplex) round(ctx context.Context, cost *mat.Dense, limit int) (exhausted bool, err error) {
	n, m := cost.Dims()
	s.computePotentials(cost)
	lo, hi := simd.Bounds(s.potential)
	block, v := min(n, (pricingBlock+m-1)/m), s.potential[n:]
	for row, clean := s.Iterations%n, 0; clean < n; {
		best, source, target := -precision*(hi-lo), none, none
		for range block {
			if least, j := simd.Least(cost.RawRowView(row), v, best-s.potential[row]); j != none {
				best, source, target = least+s.potential[row], row, n+j
			}
			if row++; row == n {
				row = 0
			}
		}
		if source == none {
			clean += block
			continue
		}
		if s.Iterations >= limit {
			return false, nil
		}
		if s.Iterations%256 == 0 && ctx.Err() != nil {
			return false, ctx.Err()
		}
		s.pivot(int32(source), int32(target), best)
		s.Iterations++
		clean = 0
	}
	return true, nil
}

// Flows calls visit with each positive flow from source i to target j.
func (s *Simplex) Flows(visit func(i, j int, flow int64)) {
	for k, n := range s.nodes {
		if n.flow > 0 {
			i, j := min(k, int(n.parent)), max(k, int(n.parent))-int(s.sources)
			if s.flipped {
				i, j = j, i
			}
			visit(i, j, n.flow)
		}
	}
}
