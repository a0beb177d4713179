package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

const (
	maxLandmarks = 512
	// kernelPull scales the pull on a map's kernel part, whose inputs vary far less than a feature does.
	kernelPull = 0.03
)

// newBasis returns a mapping that serves only for its inputs: those of linearBasis or,
// for a kernel map, the features and landmarks spread over the pool. Each landmark is the row
// furthest from those before it, and the bandwidth is the median distance between rows.
func (r *refitter) newBasis(prior *mapping) *mapping {
	if r.s.Map != mapKernel {
		return r.linearBasis(prior)
	}
	basis := identity(r.g.features)
	x := matrix(r.soundPool())
	z := r.t.standardise(prior.apply(x))
	n, _ := z.Dims()
	var chosen []int
	var apart []float64
	away := slices.Repeat([]float64{math.Inf(1)}, n)
	for next := n - 1; len(chosen) < r.s.Landmarks && away[next] > 0; next = floats.MaxIdx(away) {
		chosen = append(chosen, next)
		distanceRows(pick(z, []int{next}), z, func(_ int, squared []float64) {
			for i, v := range squared {
				away[i] = min(away[i], v)
			}
		})
	}
	sigma := r.s.Sigma
	if sigma == 0 {
		distanceRows(pick(z, thin(numbers(n), 32)), z, func(_ int, squared []float64) { apart = append(apart, thin(squared, 128)...) })
		sigma = math.Sqrt(max(quantile(apart, 0.5), r.t.floor))
	}
	bandwidths := make([]float64, len(prior.gains))
	for f, gain := range prior.gains {
		bandwidths[f] = sigma * r.t.unit[f] / gain
	}
	// Values too extreme to scale leave the map linear.
	if kernel, err := ot.NewKernel(pick(x, chosen), bandwidths); err == nil {
		basis.kernel, basis.centre = kernel, make([]float64, r.g.features+len(chosen))
	}
	return basis
}

// renewLandmarks moves c onto new landmarks if the source has left the old ones.
// The new map is fitted to the old one's images of the pool, so service carries on unbroken.
func (r *refitter) renewLandmarks(c *candidate) error {
	if c.mapping.kernel == nil || !r.offLandmarks(c) {
		return nil
	}
	basis, x := r.newBasis(c.prior), matrix(r.soundPool())
	sums := moments.New(len(basis.centre), r.g.features)
	sums.Add(basis.inputs(x), c.mapping.apply(x), nil)
	var err error
	c.mapping, err = c.prior.regress(r.s, r.t, sums, basis, c.recipe.pull/100)
	return err
}

// offLandmarks reports whether too many of the newest rows are further from any
// landmark than landmarks usually are from each other.
func (r *refitter) offLandmarks(c *candidate) bool {
	if r.g.clock-r.g.epochStart < int64(r.s.HalfLife) {
		return false
	}
	underPrior := func(x *mat.Dense) *mat.Dense { return r.t.standardise(c.prior.apply(x)) }
	landmarks := underPrior(c.mapping.kernel.Landmarks())
	_, between := nearestRows(landmarks, landmarks, true)
	_, away := nearestRows(underPrior(matrix(last(r.soundPool(), recentRows))), landmarks, false)
	_, widest := simd.Bounds(between)
	return quantile(away, landmarkCoverage) > min(widest, landmarkSlack*quantile(between, 0.5))
}
