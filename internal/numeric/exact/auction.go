package exact

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	auctionSize = 72 // below this many rows, augmenting paths alone are quicker

	// The least raise of a price, ε, in units of a typical reduced cost.
	firstRaise = 0.25
	lastRaise  = 1e-4
	raiseRatio = 5

	maxMargin = 4 // so that a row with no alternative does not send a price out of range

	patience  = 32  // bids per row after which a phase doubles its ε
	bidBudget = 400 // bids per row after which the auction gives up
)

// auction finds nearly optimal prices by Bertsekas's auction with ε-scaling
// (1988). Nothing relies on its answer being right, so it works on a float32 copy
// of the costs, which halves the memory that each bid reads.
type auction struct {
	bids int // in the last call

	cost    []float32 // reduced and scaled, each row padded for simd.Bid
	price   []float32 // −∞ in the padding
	owner   []int32
	waiting []int32
	u, work []float64
}

// improve moves the prices v toward the optimum in at most limit bids, and notes
// in column what each row last bid for. If warm, column holds a matching on entry.
func (a *auction) improve(ctx context.Context, cost *mat.Dense, spread float64, v []float64, column []int32, limit int, warm bool) error {
	a.bids = 0
	a.reduce(cost, v)
	unit := a.typical(cost, v)
	if unit < 1e-290 {
		return nil // most pairs are tied, which makes augmenting paths short
	}
	unit = max(unit, 1e-25*spread) // keeps every cost within float32's range
	raise := firstRaise
	if warm {
		slack := 0.0
		for i, j := range column {
			slack += cost.At(i, int(j)) - a.u[i] - v[j]
		}
		if raise = min(raise, firstRaise*slack/float64(len(v))/unit); raise < lastRaise {
			return nil
		}
	}
	a.load(cost, v, unit)
	for limit = min(limit, bidBudget*len(v)); a.bids < limit; raise /= raiseRatio {
		if err := ctx.Err(); err != nil {
			return err
		}
		if raise = a.phase(raise, column, limit); raise < lastRaise {
			break
		}
	}
	for j := range v {
		v[j] += unit * float64(a.price[j])
	}
	return nil
}

// reduce raises u, then v, until every row and column has a reduced cost of zero.
func (a *auction) reduce(cost *mat.Dense, v []float64) {
	a.u, a.work = resized(a.u, len(v)), resized(a.work, len(v))
	fill(a.work, math.Inf(1))
	for i := range a.u {
		a.u[i], _ = simd.Least(cost.RawRowView(i), v, math.Inf(1))
		simd.Lower(a.work, cost.RawRowView(i), a.u[i])
	}
	copy(v, a.work)
}

// typical returns the median reduced cost of a scattered sample, which outliers do not move.
func (a *auction) typical(cost *mat.Dense, v []float64) float64 {
	var sample [31]float64
	n := len(v)
	for k := range sample {
		i, j := k*n/len(sample), (k*k*k%101)*n/101
		sample[k] = cost.At(i, j) - a.u[i] - v[j]
	}
	slices.Sort(sample[:])
	return sample[len(sample)/2]
}

func (a *auction) load(cost *mat.Dense, v []float64, unit float64) {
	n := len(v)
	width := (n + simd.BidWidth - 1) / simd.BidWidth * simd.BidWidth
	a.cost, a.price = resized(a.cost, n*width), resized(a.price, width)
	a.owner, a.waiting = resized(a.owner, n), resized(a.waiting, n)
	fill(a.price, float32(math.Inf(-1)))
	clear(a.price[:n])
	for i := range n {
		row := a.cost[i*width:][:width]
		simd.Narrow(row[:n], cost.RawRowView(i), v, a.u[i], 1/unit)
		clear(row[n:])
	}
}

// phase lets rows outbid each other until all hold a column, and returns the ε it ended with.
func (a *auction) phase(raise float64, column []int32, limit int) float64 {
	fill(a.owner, none)
	waiting, width := a.waiting, len(a.price)
	for i := range waiting {
		waiting[i] = int32(i)
	}
	for deadline := a.bids + patience*len(column); len(waiting) > 0 && a.bids < limit; {
		if a.bids > deadline {
			raise, deadline = 2*raise, a.bids+len(column)
		}
		round := waiting[:min(len(waiting), limit-a.bids)]
		a.bids += len(round)
		waiting = waiting[:0]
		for _, i := range round {
			best, second, j := simd.Bid(a.cost[int(i)*width:][:width], a.price)
			a.price[j] -= min(second-best, maxMargin) + float32(raise)
			if outbid := a.owner[j]; outbid != none {
				waiting = append(waiting, outbid)
			}
			a.owner[j], column[i] = i, int32(j)
		}
	}
	return raise
}
