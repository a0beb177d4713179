package exact

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// guessPrices estimates V from an easier problem, on rows drawn in proportion to
// their masses. That is cheap beside the pivots that it saves.
func (s *Simplex) guessPrices(ctx context.Context, cost *mat.Dense, supply, demand []int64) ([]float64, error) {
	if len(supply) > lopsided*len(demand) {
		return coarsePrices(ctx, cost, supply, demand)
	}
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
	prices := slices.Repeat([]float64{math.Inf(1)}, len(demand))
	for k, i := range rows {
		simd.Lower(prices, cost.RawRowView(i), s.guide.U[k])
	}
	return prices, nil
}

// coarsePrices solves the problem on a quarter of the sources and all the targets.
func coarsePrices(ctx context.Context, cost *mat.Dense, supply, demand []int64) ([]float64, error) {
	rows, total := resample(supply, len(supply)/4), sum(supply)
	sample := mat.NewDense(len(rows), len(demand), nil)
	for k, i := range rows {
		sample.SetRow(k, cost.RawRowView(i))
	}
	shares := slices.Repeat([]int64{total / int64(len(rows))}, len(rows))
	shares[0] += total % int64(len(rows))
	var coarse Simplex
	_, err := coarse.Solve(ctx, sample, shares, demand, 100*len(rows), false)
	return coarse.V, err
}

// resample returns the owners of count evenly spaced units of mass.
func resample(masses []int64, count int) []int {
	owners, step := make([]int, 0, count), sum(masses)/int64(count)
	next := step / 2
	for i, mass := range masses {
		for next -= mass; next < 0 && len(owners) < count; next += step {
			owners = append(owners, i)
		}
	}
	return owners
}

func sum(masses []int64) (total int64) {
	for _, mass := range masses {
		total += mass
	}
	return total
}
