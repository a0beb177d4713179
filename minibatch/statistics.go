package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

func square(v float64) float64 { return v * v }

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func mean(values []float64) float64 { return floats.Sum(values) / float64(max(1, len(values))) }

// quantile returns a member of values, which is not empty.
func quantile(values []float64, q float64) float64 {
	return nth(slices.Clone(values), int(q*float64(len(values)-1)+0.5))
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// nth returns the value that sorting would put at index k (Hoare, 1961). It
// reorders values, which have no NaN.
func nth(values []float64, k int) float64 {
	for rounds := 0; len(values) > 8 && rounds < 64; rounds++ {
		a, b, c := values[0], values[len(values)/2], values[len(values)-1]
		pivot, below := max(min(a, b), min(max(a, b), c)), 0
		for i, v := range values {
			// Swapping every value spares a branch that cannot be predicted.
			if values[i], values[below] = values[below], v; v < pivot {
				below++
			}
		}
		if below == 0 {
			break // many values are equal
		}
		if k < below {
			values = values[:below]
		} else {
			values, k = values[below:], k-below
		}
	}
	slices.Sort(values)
	return values[k]
}

// standardError is that of the mean of values. Too few prove nothing.
func standardError(values []float64) float64 {
	if len(values) < minTestRows {
		return math.Inf(1)
	}
	return stat.StdDev(values, nil)/math.Sqrt(float64(len(values))) + 1e-9
}

// pairedZ returns by how many standard errors a exceeds b, which are values for the same rows.
func pairedZ(a, b []float64) float64 {
	differences := floats.SubTo(make([]float64, len(a)), a, b)
	return mean(differences) / standardError(differences)
}

// featureMoments is the weighted mean and variance of each feature. It is immutable, and zero for no rows.
type featureMoments struct {
	weight         float64
	mean, variance []float64
}

func momentsOf(rows []row) featureMoments {
	if len(rows) == 0 {
		return featureMoments{}
	}
	// Working about one row makes a constant feature's variance exactly zero.
	origin := rows[0].x
	fm := featureMoments{mean: make([]float64, len(origin)), variance: make([]float64, len(origin))}
	for _, r := range rows {
		fm.weight += r.weight
	}
	for _, r := range rows {
		share := r.weight / fm.weight
		for f, v := range r.x {
			fm.mean[f] += share * (v - origin[f])
		}
	}
	for _, r := range rows {
		share := r.weight / fm.weight
		for f, v := range r.x {
			fm.variance[f] += share * square(v-origin[f]-fm.mean[f])
		}
	}
	floats.Add(fm.mean, origin)
	return fm
}

func (fm featureMoments) merged(other featureMoments) featureMoments {
	if other.weight == 0 {
		return fm
	}
	if fm.weight == 0 {
		return other
	}
	out := featureMoments{weight: fm.weight + other.weight, mean: slices.Clone(fm.mean), variance: slices.Clone(fm.variance)}
	share := other.weight / out.weight
	for f := range out.mean {
		step := other.mean[f] - fm.mean[f]
		out.mean[f] += share * step
		out.variance[f] = (1-share)*(fm.variance[f]+share*step*step) + share*other.variance[f]
	}
	return out
}
