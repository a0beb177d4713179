package keyed

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A candidate is a map, and what it makes of the rows.
type candidate struct {
	m *keymap.Map // nil for the shared map
	// registered is set if the map only adds a step that register found.
	registered bool
	images     sample
	nearest    []int
	gaps       []float64
	// gap is their median, and imbalance how unlike the target's their shares of its regions are.
	gap, imbalance float64
	// score is the log-likelihood of a row under the target with whatever mix of its regions,
	// less a bounded cost for a mix unlike the target's, and an allowance for the parameters that were fitted to the rows.
	score, logVolume float64
}

func (f *fitter) try(m *keymap.Map, freedom float64) *candidate {
	a := f.t.anchors
	n, d := f.x.Dims()
	c := &candidate{m: m, images: sample{f.images(m), f.rows.class}}
	c.nearest, c.gaps = a.nearest(c.images)
	c.logVolume = f.logVolume(m, c.images.z)
	c.score = c.logVolume - float64(d)/2*mean(c.gaps) - parameterCost*freedom/f.effective
	shares := make([]float64, len(a.regionShares))
	for i, j := range c.nearest {
		c.gaps[i] -= a.usual[j]
		shares[a.region[j]] += 1 / float64(n)
	}
	for r, share := range shares {
		if c.imbalance += math.Pow(math.Sqrt(share)-math.Sqrt(a.regionShares[r]), 2) / 2; share > 0 {
			c.score += share * math.Log(share)
		}
	}
	// Sampling alone gives this much, and up to twice as much where most regions get a row or none.
	regions := float64(len(shares))
	c.imbalance -= (regions - 1) / 8 * ((1+min(1, 2*regions/float64(n)))/float64(n) + 1/float64(a.regionRows))
	// Four times that distance is about the Kullback-Leibler divergence.
	c.score -= min(4*max(0, c.imbalance), maxMixCost)
	spreadsCode := f.atCode && (m == nil || m.Matrix != nil)
	if c.gap = median(c.gaps); spreadsCode || math.IsNaN(c.score) || math.IsInf(c.score, 0) {
		c.score = math.Inf(-1)
	}
	return c
}

// images returns the rows under the affine part of a map, in standard space.
func (f *fitter) images(m *keymap.Map) *mat.Dense { return f.imagesOf(f.x, m) }

func (f *fitter) imagesOf(x *mat.Dense, m *keymap.Map) *mat.Dense {
	t, images := f.t, mat.NewDense(count(x), len(f.t.mean), nil)
	switch {
	case m == nil:
		f.shared.ApplyTo(images, x)
	case m.Matrix != nil:
		simd.NewAffine(m.Centre, mat.NewDense(len(m.Centre), len(m.Centre), m.Matrix), m.Offset).Apply(images, x)
	default:
		simd.Rescale(images, x, m.Centre, m.Gains, m.Offset)
	}
	return t.standardise(images)
}

// logVolume stands for the logarithm of a map's Jacobian, up to what all maps of these rows share.
func (f *fitter) logVolume(m *keymap.Map, images *mat.Dense) float64 {
	n, d := images.Dims()
	if isDense(d) && n >= rowsPerFeature*d {
		return covarianceOf(images).floored().factor().logVolume()
	}
	volume := boxVolume(images)
	if isDense(d) && (m == nil || m.Matrix != nil) {
		// So few rows do not show whether a matrix flattens them, and some of the target's do.
		volume += flatness(f.imagesOf(f.t.probe, m)) - f.t.probeFlatness
	}
	return volume
}

// boxVolume is the logarithm of the product of the features' deviations.
func boxVolume(z *mat.Dense) float64 {
	_, variances := columnMoments(z)
	return floats.Sum(vec.Each(variances, func(v float64) float64 { return math.Log(v+noiseFloor) / 2 }))
}

// flatness is the logarithm of the share of that box which the rows' covariance fills.
func flatness(z *mat.Dense) float64 {
	return covarianceOf(z).floored().factor().logVolume() - boxVolume(z)
}
