// Package exact solves assignment and transport problems to optimality.
package exact

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const none = -1

// Assignment matches n rows to n columns at least cost, by shortest augmenting
// paths (Jonker and Volgenant, 1987). Those are exact from any starting prices V,
// and short from good ones, which on all but small problems an auction finds first.
// The zero value is ready to use, and does not allocate once it has seen a size.
type Assignment struct {
	Column     []int32   // each row's column
	U, V       []float64 // the duals
	Iterations int       // the bids and augmenting paths of the last call

	cost    *mat.Dense
	row     []int32 // each column's row, or none
	auction auction

	// The state of a search. Column and row numbers are floats where simd.Relax reads them.
	distance, via, rank []float64
	open                []float64 // V, with −∞ for each settled column
	settled             []settled
}

// settled is a column whose distance from the search's row is known.
type settled struct {
	column   int32
	distance float64
}

// Solve matches the rows of a square matrix of finite costs, whose greatest
// exceeds its least by spread. If warm, it starts from the last answer, which
// was of the same size. It reports whether it reached the optimum within limit
// iterations; Column is a permutation either way.
func (a *Assignment) Solve(ctx context.Context, cost *mat.Dense, spread float64, limit int, warm bool) (bool, error) {
	n, _ := cost.Dims()
	a.cost, a.Iterations = cost, 0
	defer func() { a.cost = nil }()
	a.Column, a.row, a.U, a.V = resized(a.Column, n), resized(a.row, n), resized(a.U, n), resized(a.V, n)
	a.distance, a.via, a.rank, a.open = resized(a.distance, n), resized(a.via, n), resized(a.rank, n), resized(a.open, n)
	if !warm {
		clear(a.V)
		fill(a.Column, none)
	}
	if n >= auctionSize {
		if err := a.auction.improve(ctx, cost, spread, a.V, a.Column, limit, warm); err != nil {
			return false, err
		}
		a.Iterations = a.auction.bids
	}
	optimal, err := a.complete(ctx, limit)
	if optimal && (warm || n >= auctionSize) && a.pricesDrownCosts(spread) {
		clear(a.V)
		return a.complete(ctx, limit)
	}
	return optimal, err
}

// pricesDrownCosts reports whether rounding in V could hide a better matching. An
// auction or a warm start can leave such prices when some costs are huge, as
// when they forbid pairs. Paths from zero prices move them no more than they must.
func (a *Assignment) pricesDrownCosts(spread float64) bool {
	paid := 0.0
	for i, j := range a.Column {
		paid += math.Abs(a.cost.At(i, int(j)))
	}
	lo, hi := simd.Bounds(a.V)
	return max(-lo, hi) > min(1e5*paid/float64(len(a.V)), 100*spread)
}

// complete finds the optimum from the prices V.
func (a *Assignment) complete(ctx context.Context, limit int) (bool, error) {
	a.matchTightPairs()
	for i := range int32(len(a.V)) {
		if a.Column[i] != none {
			continue
		}
		if a.Iterations >= limit {
			a.matchTheRest()
			return false, nil
		}
		if a.Iterations++; a.Iterations%16 == 0 && ctx.Err() != nil {
			return false, ctx.Err()
		}
		a.augment(i)
	}
	return true, nil
}

// matchTightPairs gives each row a column that is its cheapest at the prices V,
// if one is free: the one it had, or else the first.
func (a *Assignment) matchTightPairs() {
	fill(a.row, none)
	for i, had := range a.Column {
		costs := a.cost.RawRowView(i)
		least, j := simd.Least(costs, a.V, math.Inf(1))
		if had != none && a.row[had] == none && costs[had]-a.V[had] == least {
			j = int(had)
		}
		if a.U[i], a.Column[i] = least, none; a.row[j] == none {
			a.Column[i], a.row[j] = int32(j), int32(i)
		}
	}
	// Free columns outrank the others, so that a search stops at the first tie that lets it.
	for j, i := range a.row {
		if a.rank[j] = float64(j); i == none {
			a.rank[j] += float64(len(a.row))
		}
	}
}

// augment matches a free row along the cheapest path to a free column.
func (a *Assignment) augment(start int32) {
	fill(a.distance, math.Inf(1))
	copy(a.open, a.V)
	a.settled = a.settled[:0]
	n, reach := int32(len(a.V)), 0.0
	var j int32
	for i := start; ; i = a.row[j] {
		var rank float64
		reach, rank = simd.Relax(a.distance, a.via, a.rank, a.cost.RawRowView(int(i)), a.open, reach-a.U[i], float64(i))
		if j = int32(rank); j >= n {
			j -= n
			break
		}
		a.settled = append(a.settled, settled{j, reach})
		a.distance[j], a.open[j] = math.Inf(1), math.Inf(-1)
	}
	a.rank[j] = float64(j)
	a.U[start] += reach
	for _, s := range a.settled {
		a.V[s.column] -= reach - s.distance
		a.U[a.row[s.column]] += reach - s.distance
	}
	for j != none {
		i := int32(a.via[j])
		a.row[j] = i
		a.Column[i], j = j, a.Column[i]
	}
}

// matchTheRest pairs the free rows and columns in order.
func (a *Assignment) matchTheRest() {
	i := 0
	for j, owner := range a.row {
		if owner == none {
			i += slices.Index(a.Column[i:], none)
			a.Column[i] = int32(j)
		}
	}
}

// resized returns n elements with arbitrary contents, in s's memory if they fit.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// fill sets every element of s, which is not empty, at the speed of copy.
func fill[T any](s []T, value T) {
	s[0] = value
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}
