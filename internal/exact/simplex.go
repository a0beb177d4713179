package exact

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/simd"
)

const (
	// pricingBlock is about how many arcs are compared to choose each pivot.
	// Reading them takes about as long as the pivot does.
	pricingBlock = 1024

	// precision is the share of the potentials' range within which a reduced cost counts as zero.
	precision = 1e-14
)

// Simplex solves transport problems with whole-number masses by the primal
// network simplex method. The zero value is ready to use.
type Simplex struct {
	U, V       []float64 // the duals
	Iterations int       // the pivots of the last call

	tree
	guide Assignment
}

// Solve moves supply to demand, which are positive and have equal sums, at least
// cost. If warm, it starts from the last answer, which was for the same masses.
// It reports whether it reached the optimum within limit pivots; the flows meet
// supply and demand either way.
func (s *Simplex) Solve(ctx context.Context, cost *mat.Dense, supply, demand []int64, limit int, warm bool) (bool, error) {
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
			s.U, s.V = resized(s.U, len(supply)), s.potential[len(supply):]
			for i := range s.U {
				s.U[i] = -s.potential[i]
			}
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
			visit(min(k, int(n.parent)), max(k, int(n.parent))-int(s.sources), n.flow)
		}
	}
}

// guessPrices estimates V from an assignment between rows drawn in proportion to
// their masses. That is cheap beside the pivots that it saves.
func (s *Simplex) guessPrices(ctx context.Context, cost *mat.Dense, supply, demand []int64) ([]float64, error) {
	size := min(len(supply), len(demand))
	rows, columns := resample(supply, size), resample(demand, size)
	sample := mat.NewDense(size, size, nil)
	for k, i := range rows {
		out, in := sample.RawRowView(k), cost.RawRowView(i)
		for l, j := range columns {
			out[l] = in[j]
		}
	}
	lo, hi := simd.Bounds(sample.RawMatrix().Data)
	if _, err := s.guide.Solve(ctx, sample, hi-lo, math.MaxInt, false); err != nil {
		return nil, err
	}
	prices := make([]float64, len(demand))
	fill(prices, math.Inf(1))
	for k, i := range rows {
		simd.Lower(prices, cost.RawRowView(i), s.guide.U[k])
	}
	return prices, nil
}

// resample returns the owners of count evenly spaced units of mass.
func resample(masses []int64, count int) []int {
	var total int64
	for _, mass := range masses {
		total += mass
	}
	owners, step := make([]int, 0, count), total/int64(count)
	next := step / 2
	for i, mass := range masses {
		for next -= mass; next < 0 && len(owners) < count; next += step {
			owners = append(owners, i)
		}
	}
	return owners
}
