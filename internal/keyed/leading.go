package keyed

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A Correction is what a key's map does to the feature that it moves most, in the target's standard deviations.
type Correction struct {
	Key     *Key
	Feature int
	// Shift is at the mean of the key's latest rows. Mean, which counts from the target's, and Deviation are of those rows.
	Shift, Mean, Deviation float64
}

// Leading describes the n keys that their own maps move furthest, the furthest first. It takes O(keys) time.
func (t *Table) Leading(target *Target, n int) (leading []Correction) {
	keys := make([]*Key, 0, n+1)
	for _, k := range t.keys {
		place := len(keys)
		for place > 0 && k.own != nil && (k.moved > keys[place-1].moved || k.moved == keys[place-1].moved && k.name < keys[place-1].name) {
			place--
		}
		if k.own != nil && place < n {
			keys = slices.Insert(keys, place, k)[:min(n, len(keys)+1)]
		}
	}
	for _, k := range keys {
		leading = append(leading, k.correction(target))
	}
	return leading
}

// Moves yields how far each key that has its own map is moved.
func (t *Table) Moves(yield func(float64) bool) {
	for _, k := range t.keys {
		if k.own != nil && !yield(k.moved) {
			return
		}
	}
}

func (k *Key) correction(t *Target) Correction {
	mean, variance := k.latestMoments()
	affine, mapped := *k.own, make([]float64, len(mean))
	affine.Classes = nil // a mean is of no class
	affine.Apply(mapped, mean)
	c := Correction{Key: k}
	for f := range mean {
		unit := t.unit[f]
		if t.variance[f] > 0 {
			unit *= math.Sqrt(t.variance[f])
		}
		if shift := (mapped[f] - mean[f]) / unit; f == 0 || math.Abs(shift) > math.Abs(c.Shift) {
			c.Feature, c.Shift, c.Mean, c.Deviation = f, shift, (mean[f]-t.mean[f])/unit, math.Sqrt(variance[f])/unit
		}
	}
	return c
}

// latestMoments falls back on the map's centre, for a key from a model file that has had no rows.
func (k *Key) latestMoments() (mean, variance []float64) {
	d, n := len(k.own.Centre), k.recent.len()
	switch {
	case k.watch != nil:
		return k.watch.mean, k.watch.variance
	case n == 0:
		return k.own.Centre, make([]float64, d)
	}
	mean, variance = make([]float64, d), make([]float64, d)
	column := make([]float64, n)
	for f := range d {
		for i := range column {
			column[i] = k.recent.origin[f] + float64(k.recent.values[i*d+f])
		}
		mean[f], variance[f] = stat.PopMeanVariance(column, nil)
	}
	return mean, variance
}
