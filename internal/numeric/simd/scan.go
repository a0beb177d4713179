package simd

import "math"

// The scans in this file read one row of a cost matrix against a price for each
// column. None takes a NaN. They only add, subtract, scale and compare, so every
// path gives the same bits.

// Least returns the least cost[j] − price[j] and the first j that has it. If
// none is less than below, it returns below and -1.
func Least(cost, price []float64, below float64) (value float64, at int) {
	mustAgree(len(cost) == len(price))
	return active.least(cost, price, below)
}

func leastGo(cost, price []float64, below float64) (value float64, at int) {
	value, at = below, -1
	for j, c := range cost {
		if c -= price[j]; c < value {
			value, at = c, j
		}
	}
	return value, at
}

// Relax is one step of Dijkstra's search. Wherever cost[j] − price[j] + start is
// less than distance[j], it becomes distance[j], and via[j] becomes mark. Relax
// returns the least distance and, among the columns at that distance, the
// greatest rank. Ranks are not negative.
func Relax(distance, via, rank, cost, price []float64, start, mark float64) (least, chosen float64) {
	n := len(cost)
	mustAgree(len(distance) == n && len(via) == n && len(rank) == n && len(price) == n)
	return active.relax(distance, via, rank, cost, price, start, mark)
}

func relaxGo(distance, via, rank, cost, price []float64, start, mark float64) (least, chosen float64) {
	least = math.Inf(1)
	for j, c := range cost {
		d := distance[j]
		if through := c - price[j] + start; through < d {
			d, distance[j], via[j] = through, through, mark
		}
		if d <= least && (d < least || rank[j] > chosen) {
			least, chosen = d, rank[j]
		}
	}
	return least, chosen
}

// Lower sets floor[j] to cost[j] − shift wherever that is less.
func Lower(floor, cost []float64, shift float64) {
	mustAgree(len(floor) == len(cost))
	active.lower(floor, cost, shift)
}

func lowerGo(floor, cost []float64, shift float64) {
	for j, c := range cost {
		if c -= shift; c < floor[j] {
			floor[j] = c
		}
	}
}

// Narrow sets dst[j] = (cost[j] − price[j] − shift)·scale, rounded to a float32.
func Narrow(dst []float32, cost, price []float64, shift, scale float64) {
	mustAgree(len(dst) == len(cost) && len(price) == len(cost))
	active.narrow(dst, cost, price, shift, scale)
}

func narrowGo(dst []float32, cost, price []float64, shift, scale float64) {
	for j, c := range cost {
		dst[j] = float32((c - price[j] - shift) * scale)
	}
}

// BidWidth divides the length of the rows that Bid takes.
const BidWidth = 32

// Bid returns the two least values of cost[j] − price[j], which are equal in a
// tie, and the first j that has the least.
func Bid(cost, price []float32) (best, second float32, at int) {
	mustAgree(len(cost) == len(price) && len(cost) > 0 && len(cost)%BidWidth == 0)
	return active.bid(cost, price)
}

func bidGo(cost, price []float32) (best, second float32, at int) {
	best = float32(math.Inf(1))
	second = best
	for j, c := range cost {
		if c -= price[j]; c < second {
			if second = c; c < best {
				best, second, at = c, best, j
			}
		}
	}
	return best, second, at
}
