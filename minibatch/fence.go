package minibatch

import (
	"math"
	"slices"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// fence tells bad values from the body of a sample, as Tukey's fences do: a row is outside
// when some feature is further from its centre than its radius. The zero fence admits all.
type fence struct {
	centre, radius []float64
}

// maxValue is the largest radius, so that sums of squares stay finite.
const maxValue = 1e140

// fenceRows is how many rows a fence is drawn from. A feature with few distinct values among them is read in full.
const fenceRows = 128

// spread describes one feature of a sample by its distinct values, so that a
// value that repeats, be it an error code or a sparse feature's zero, counts once.
type spread struct {
	// centre is their median, and radius the distance from it that holds 90% of them.
	centre, radius float64
	distinct       int
	// repeats are the values that come often, the commonest first.
	repeats []float64
	// lo and hi are the extremes of the other values.
	lo, hi float64
}

func spreadOf(rows []row, f int) spread {
	values := column(nil, rows, f)
	slices.Sort(values)
	s, counts := spread{lo: math.Inf(1), hi: math.Inf(-1)}, map[float64]int{}
	for i, end := 0, 0; i < len(values); i = end {
		v := values[i]
		for end < len(values) && values[end] == v {
			end++
		}
		if end-i >= max(minRepeats, len(values)/repeatsOneIn) {
			s.repeats, counts[v] = append(s.repeats, v), end-i
		} else {
			s.lo, s.hi = min(s.lo, v), max(s.hi, v)
		}
		values[s.distinct], s.distinct = v, s.distinct+1
	}
	slices.SortStableFunc(s.repeats, func(a, b float64) int { return counts[b] - counts[a] })
	values = values[:s.distinct]
	s.centre = values[len(values)/2]
	for i, v := range values {
		values[i] = math.Abs(v - s.centre)
	}
	s.radius = nth(values, (len(values)-1)*9/10)
	return s
}

// apart reports whether a value stands off from the feature's others, with a gap between.
func (s spread) apart(v float64) bool {
	return s.distinct >= minDistinct && math.Abs(v-s.centre) > markerRadius*s.radius && max(s.lo-v, v-s.hi) > s.radius
}

// spreadsOf returns each feature's spread. Each of the samples counts the same, if it has enough rows.
func spreadsOf(samples ...[]row) (spreads []spread, some []row) {
	for _, rows := range samples {
		some = append(some, thin(rows, fenceRows/len(samples))...)
	}
	all := slices.Concat(samples...)
	if len(all) < minFenceRows {
		return nil, nil
	}
	for f := range all[0].x {
		s := spreadOf(some, f)
		if s.distinct < 2*minDistinct {
			s = spreadOf(all, f)
		}
		spreads = append(spreads, s)
	}
	return spreads, some
}

// newFence puts the fence at a multiple of each feature's radius, and further out where
// tails are heavy. It takes in the repeated values that are readings, and shuts out the others that stand apart.
func newFence(spreads []spread, rows []row, reading func(f int, v float64) bool) fence {
	if spreads == nil {
		return fence{}
	}
	excess := make([]float64, len(rows))
	for i, r := range rows {
		for f, s := range spreads {
			if e := math.Abs(r.x[f]-s.centre) / s.radius; e > excess[i] && s.distinct >= minDistinct && !slices.Contains(s.repeats, r.x[f]) {
				excess[i] = e
			}
		}
	}
	radii := max(fenceRadius, fenceTailFactor*quantile(excess, 0.9))
	out := fence{make([]float64, len(spreads)), make([]float64, len(spreads))}
	for f, s := range spreads {
		if out.centre[f], out.radius[f] = s.centre, maxValue; !(s.radius > 0 && radii*s.radius < maxValue) {
			continue
		}
		below, above := radii*s.radius, radii*s.radius
		for _, v := range s.repeats {
			side := &above
			if v < s.centre {
				side = &below
			}
			switch away := math.Abs(v - s.centre); {
			case reading(f, v):
				*side = min(max(*side, 2*away), maxValue)
			case s.apart(v):
				*side = min(*side, away-s.radius/2)
			}
		}
		out.centre[f], out.radius[f] = s.centre+(above-below)/2, (above+below)/2
	}
	return out
}

// targetFence returns the fence of a target, and the features that have a resting value: one that
// repeats and stands apart, as zero does for a machine that is off. Only zero may lie beyond the usual
// fence or under a feature that is never negative, unless that would shut out most rows, as when a code means that nothing was heard.
func targetFence(rows []row) (f fence, resting []bool) {
	spreads, some := spreadsOf(rows)
	for j, s := range spreads {
		if s.distinct < minDistinct {
			spreads[j].radius = 0
		}
	}
	f = newFence(spreads, some, func(j int, v float64) bool {
		impossible := v < 0 && spreads[j].lo >= 0
		return v == 0 || !impossible && math.Abs(v-spreads[j].centre) < fenceRadius*spreads[j].radius
	})
	if 2*len(filter(some, f.admits)) < len(some) {
		f = newFence(spreads, some, func(int, float64) bool { return true })
	}
	resting = make([]bool, len(rows[0].x))
	for j, s := range spreads {
		resting[j] = slices.ContainsFunc(s.repeats, func(v float64) bool { return s.apart(v) && f.admitsValue(j, v) })
	}
	return f, resting
}

// sourceFence returns the fence of old and fresh source rows, in which a value is a reading if the
// target has such, or if the feature is stuck at it. A feature with few distinct values
// has no scale of its own, and gets at least the target's range.
func (t *target) sourceFence(old, fresh []row) fence {
	spreads, some := spreadsOf(old, fresh)
	for f, s := range spreads {
		if s.distinct < minDistinct {
			spreads[f].radius = max(s.radius, t.highest[f]-t.lowest[f])
		}
	}
	return newFence(spreads, some, func(f int, v float64) bool {
		stuck := len(fresh) >= minStuckRows && !slices.ContainsFunc(fresh, func(r row) bool { return r.x[f] != v })
		inTarget := t.lowest[f] <= v && v <= t.highest[f]
		return stuck || inTarget || spreads[f].distinct <= 2 || t.resting[f] && v == spreads[f].repeats[0]
	})
}

func (f fence) admitsValue(j int, v float64) bool { return math.Abs(v-f.centre[j]) <= f.radius[j] }

func (f fence) admits(r row) bool { return simd.Within(r.x[:len(f.radius)], f.centre, f.radius) }

// inside returns the rows that the fence admits, or all of them if it admits none.
func (f fence) inside(rows []row) []row {
	if kept := filter(rows, f.admits); len(kept) > 0 {
		return kept
	}
	return rows
}

// markers returns the values outside the fence that repeat among the rows, the commonest of each feature.
func (f fence) markers(rows []row) []Marker {
	outside := filter(rows, func(r row) bool { return !f.admits(r) })
	var found []Marker
	for j := 0; j < len(f.radius) && len(outside) >= minRepeats; j++ {
		counts, commonest := map[float64]int{}, 0.0
		for _, r := range outside {
			if v := r.x[j]; !f.admitsValue(j, v) {
				if counts[v]++; counts[v] > counts[commonest] {
					commonest = v
				}
			}
		}
		if counts[commonest] >= minRepeats {
			found = append(found, Marker{Feature: j, Value: commonest, Share: float64(counts[commonest]) / float64(len(rows))})
		}
	}
	return found
}
