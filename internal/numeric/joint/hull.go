package joint

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// hullValues bounds the residuals that a hull keeps, at 64 MiB.
const hullValues = 8 << 20

// HullValues returns the most numbers that a solve keeps of its vertices, given the size of a residual.
func HullValues(residual float64) float64 { return min(hullValues, (mostPlainSteps+1)*residual) }

// entry is a non-zero of a plan, by its place in the flat matrix.
type entry struct {
	at    int
	value float64
}

// corner is a vertex in a hull.
type corner struct {
	point
	entries []entry
	inners  []float64 // of its residual with each corner's
	weight  float64
}

// hull is the vertices found so far, and their best mixture. Near a vertex plain
// steps zigzag between the same few, and weighing all of them afresh does not
// (von Hohenbalken, 1977).
type hull struct {
	corners []corner
}

// add takes in a vertex, and reports false if there is no room.
func (h *hull) add(v point, entries []entry) bool {
	if (len(h.corners)+1)*len(flat(v.residual)) > hullValues {
		return false
	}
	next := corner{point: v, entries: slices.Clone(entries)}
	if len(h.corners) == 0 {
		next.weight = 1
	}
	for k := range h.corners {
		c := &h.corners[k]
		product := inner(c.residual, v.residual)
		c.inners, next.inners = append(c.inners, product), append(next.inners, product)
	}
	next.inners = append(next.inners, inner(v.residual, v.residual))
	h.corners = append(h.corners, next)
	return true
}

// weigh moves weight from the dearest corner in use to the cheapest, pair after
// pair, until their slopes differ by a hundredth of what they did.
func (h *hull) weigh() {
	slopes := make([]float64, len(h.corners))
	for k, c := range h.corners {
		slopes[k] += c.cost
		simd.AddScaled(slopes, 2*c.weight, c.inners)
	}
	enough := 0.0
	for range 20 * len(slopes) {
		to := floats.MinIdx(slopes)
		from := to
		for k := range h.corners {
			if slopes[k] > slopes[from] && h.corners[k].weight > 0 {
				from = k
			}
		}
		fall := slopes[from] - slopes[to]
		if enough = max(enough, fall/100); !(fall > enough) {
			return
		}
		a, b := &h.corners[from], &h.corners[to]
		moved := min(a.weight, fall/(2*max(0, a.inners[from]-2*a.inners[to]+b.inners[to])))
		a.weight, b.weight = a.weight-moved, b.weight+moved
		simd.AddScaled(slopes, 2*moved, b.inners)
		simd.AddScaled(slopes, -2*moved, a.inners)
	}
}

// mixTo writes the best mixture's plan to dst, and returns its point.
func (h *hull) mixTo(dst []float64) point {
	h.weigh()
	clear(dst)
	mixture := point{residual: shapedLike(h.corners[0].residual)}
	for _, c := range h.corners {
		if c.weight == 0 {
			continue
		}
		simd.AddScaled(flat(mixture.residual), c.weight, flat(c.residual))
		mixture.cost += c.weight * c.cost
		for _, e := range c.entries {
			dst[e.at] += c.weight * e.value
		}
	}
	return mixture
}
