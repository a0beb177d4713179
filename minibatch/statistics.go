package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/simd"
)

func square(v float64) float64 { return v * v }

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func mean(values []float64) float64 { return floats.Sum(values) / float64(max(1, len(values))) }

// quantile returns a member of values, which is not empty.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[int(q*float64(len(sorted)-1)+0.5)]
}

// standardError is that of the mean of values. Fewer than eight prove nothing.
func standardError(values []float64) float64 {
	if len(values) < 8 {
		return math.Inf(1)
	}
	return stat.StdDev(values, nil)/math.Sqrt(float64(len(values))) + 1e-9
}

// lead returns by how many standard errors a exceeds b, which are values for the same rows.
func lead(a, b []float64) float64 {
	differences := floats.SubTo(make([]float64, len(a)), a, b)
	return mean(differences) / standardError(differences)
}

// spread is the weighted mean and variance of each feature. It is immutable, and zero for no rows.
type spread struct {
	weight         float64
	mean, variance []float64
}

func spreadOf(rows []row) spread {
	if len(rows) == 0 {
		return spread{}
	}
	// Working about one row makes a constant feature's variance exactly zero.
	origin := rows[0].x
	sp := spread{mean: make([]float64, len(origin)), variance: make([]float64, len(origin))}
	for _, r := range rows {
		sp.weight += r.weight
	}
	for _, r := range rows {
		share := r.weight / sp.weight
		for f, v := range r.x {
			sp.mean[f] += share * (v - origin[f])
		}
	}
	for _, r := range rows {
		share := r.weight / sp.weight
		for f, v := range r.x {
			sp.variance[f] += share * square(v-origin[f]-sp.mean[f])
		}
	}
	floats.Add(sp.mean, origin)
	return sp
}

func (sp spread) merged(other spread) spread {
	if other.weight == 0 {
		return sp
	}
	if sp.weight == 0 {
		return other
	}
	out := spread{weight: sp.weight + other.weight, mean: slices.Clone(sp.mean), variance: slices.Clone(sp.variance)}
	share := other.weight / out.weight
	for f := range out.mean {
		step := other.mean[f] - sp.mean[f]
		out.mean[f] += share * step
		out.variance[f] = (1-share)*(sp.variance[f]+share*step*step) + share*other.variance[f]
	}
	return out
}

// distanceRows calls visit with the squared distances from each row of x to all rows of y.
func distanceRows(x, y *mat.Dense, visit func(i int, squared []float64)) {
	const block = 64
	n, d := x.Dims()
	space := mat.NewDense(min(n, block), y.RawMatrix().Rows, nil)
	for start := 0; start < n; start += block {
		end := min(n, start+block)
		simd.SquaredDistances(head(space, end-start), x.Slice(start, end, 0, d).(*mat.Dense), y)
		for i := start; i < end; i++ {
			visit(i, space.RawRowView(i-start))
		}
	}
}

// nearestRows returns, for each row of x, the nearest row of y and the squared
// distance to it. With others, x is the head of y and a row is not its own nearest.
func nearestRows(x, y *mat.Dense, others bool) (nearest []int, squared []float64) {
	n, _ := x.Dims()
	nearest, squared = make([]int, n), make([]float64, n)
	distanceRows(x, y, func(i int, to []float64) {
		if others && len(to) > 1 {
			to[i] = math.Inf(1)
		}
		squared[i], _ = simd.Bounds(to)
		nearest[i] = max(0, slices.Index(to, squared[i]))
	})
	return nearest, squared
}
