package keyed

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// borrowed returns the population that a key starts from: the other keys, or the target's devices while those are more.
func (f *fitter) borrowed() *population {
	if f.population.keys < f.t.devices.keys {
		return &f.t.devices
	}
	return f.population
}

func gainsFor(scale []float64) []float64 {
	return vec.Each(scale, func(s float64) float64 { return math.Exp(-s) })
}

// typical returns the map of the population's mean key.
func (f *fitter) typical() *keymap.Map {
	p, d := f.borrowed(), len(f.t.mean)
	level, _ := p.level.prior(p.keys, priorSpread, d)
	scale, _ := p.scale.prior(p.keys, priorGainSpread, d)
	return f.t.diagonalMap(keymap.Offsets, level, gainsFor(scale))
}

// matchMeans returns a map with the offsets that give the rows the target's mean, as far as they show theirs.
func (f *fitter) matchMeans(base *keymap.Map) *candidate {
	p := f.borrowed()
	_, spread := p.level.prior(p.keys, priorSpread, len(f.t.mean))
	noise := f.t.covariance.floored()
	step, freedom := shrink(columnMeans(f.images(base)), spread, noise.mix(1/f.effective, noise, 0))
	floats.Scale(-1, step)
	return f.try(f.t.stepped(base, step), freedom)
}

// matchMoments returns the gains and offsets that give each feature the target's mean and variance, as far as the rows show theirs.
func (f *fitter) matchMoments() (c *candidate, gains []float64) {
	p, measured := f.borrowed(), f.t.profileOf(f.rows.z)
	level, levels := p.level.estimate(measured.level, p.keys, priorSpread, f.t.covariance.floored(), f.effective)
	scale, scales := p.scale.estimate(measured.scale, p.keys, priorGainSpread, f.t.gainNoise, f.effective)
	gains = gainsFor(scale)
	return f.try(f.t.diagonalMap(keymap.Gains, level, gains), levels+scales), gains
}

// matchAtMix returns the gains and offsets that give each feature the mean and variance that the target has at
// the mix of anchors that a candidate finds. That takes out the noise of drawing the mix, which is most of a window's.
func (f *fitter) matchAtMix(c *candidate) *candidate {
	a := f.t.anchors
	level, variances := columnMoments(f.rows.z)
	for range 2 {
		want, gains := columnMoments(vec.PickRows(a.centres, c.nearest))
		for j, within := range a.within.variances() {
			if gains[j] = math.Sqrt((gains[j] + max(0, within-noiseFloor)) / variances[j]); !(min(variances[j], f.t.variance[j]) > minVariance) {
				gains[j] = 1
			}
		}
		c = f.try(f.t.stepped(f.t.diagonalMap(keymap.Gains, level, gains), want), float64(2*len(level)))
	}
	return c
}

// register returns a map with the offsets that put the rows on the nearest part of the target, whatever
// share of it they cover, by iterative closest points. size is the root mean square of the step
// over all features but the one that moved most: a fault may move one any distance.
func (f *fitter) register(base *keymap.Map) (c *candidate, size float64) {
	a, p, d := f.t.anchors, f.borrowed(), len(f.t.mean)
	_, spread := p.level.prior(p.keys, priorSpread, d)
	z, step, freedom := f.images(base), make([]float64, d), 0.0
	centre, noise := columnMeans(z), a.within.mix(1/f.effective, a.within, 0)
	distances, price, total := a.distances(z), make([]float64, len(a.shares)), make([]float64, d)
	defer spare.GiveBack(distances.RawMatrix().Data)
	for range 4 {
		// A step changes a row's squared distances by what depends on the anchor alone, and by what does not depend on it.
		clear(total)
		for i, class := range f.rows.class {
			if i == 0 || class != f.rows.class[i-1] {
				for j := range price {
					price[j] = a.barred[class+1][j] + 2*simd.Dot(step, a.centres.RawRowView(j))
				}
			}
			_, j := simd.Least(distances.RawRowView(i), price, math.Inf(1))
			simd.AddScaled(total, 1/float64(len(f.rows.class)), a.centres.RawRowView(max(0, j)))
		}
		step, freedom = shrink(vec.Minus(total, centre), spread, noise)
	}
	squares := floats.MulTo(make([]float64, d), step, step)
	size = math.Sqrt(max(0, floats.Sum(squares)-slices.Max(squares)) / float64(max(1, d-1)))
	c = f.try(f.t.stepped(base, step), freedom)
	c.registered = true
	return c, size
}
