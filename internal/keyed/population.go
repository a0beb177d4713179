package keyed

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A profile is how a key's rows differ from the target's, feature by feature, in standard space.
type profile struct {
	level []float64 // their mean
	scale []float64 // the logarithm of their deviation over the target's
}

func (t *Target) profileOf(z *mat.Dense) profile {
	level, scale := columnMoments(z)
	for f, variance := range scale {
		// A feature that is constant on either side says nothing of its gain.
		if scale[f] = 0; variance > minVariance && t.variance[f] > minVariance {
			scale[f] = math.Log(variance/t.variance[f]) / 2
		}
	}
	return profile{level, scale}
}

// A population is what keys have shown of how keys differ: the prior of an empirical Bayes estimate.
type population struct {
	keys         float64
	level, scale scatter
}

// scatter is the mean and covariance of one half of the keys' profiles.
type scatter struct {
	mean   []float64
	spread covariance
}

func (p *population) add(key profile) {
	p.keys = min(p.keys+1, populationKeys)
	p.level.add(key.level, p.keys, priorSpread)
	p.scale.add(key.scale, p.keys, priorGainSpread)
}

// add takes in the last of so many keys. One that lies far out counts as no further than outlyingKey.
func (s *scatter) add(v []float64, keys, prior float64) {
	d := len(v)
	if s.mean == nil {
		s.mean, s.spread = v, isotropic(d, 0)
		return
	}
	away := vec.Minus(v, s.mean)
	_, spread := s.prior(keys-1, prior, d)
	floats.Scale(min(1, outlyingKey/math.Sqrt(spread.factor().distance(away)/float64(d))), away)
	s.mean = floats.AddScaledTo(make([]float64, d), s.mean, 1/keys, away)
	s.spread = s.spread.mix(1-1/keys, secondMoments(mat.NewDense(1, d, away)), (1-1/keys)/keys)
}

// prior returns the mean and covariance of the next key's half, given a variance that holds before any key is seen.
func (s scatter) prior(keys, variance float64, d int) ([]float64, covariance) {
	centre, share := make([]float64, d), keys/(keys+priorKeys)
	if s.mean == nil {
		return centre, isotropic(d, variance)
	}
	simd.AddScaled(centre, share, s.mean)
	return centre, s.spread.mix(share, isotropic(d, variance), 1-share)
}

// estimate returns a key's half of a profile, from its measurement on so many rows, each with the given noise.
func (s scatter) estimate(measured []float64, keys, variance float64, noise covariance, rows float64) (v []float64, freedom float64) {
	centre, spread := s.prior(keys, variance, len(measured))
	v, freedom = shrink(vec.Minus(measured, centre), spread, noise.mix(1/rows, noise, 0))
	return vec.Plus(centre, v), freedom
}
