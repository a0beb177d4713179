package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// A sample of the target has at most sampleValues values, 2 MiB, unless that leaves it under leastSampleRows.
const (
	sampleValues    = 1 << 18
	leastSampleRows = 128
)

// Deviations returns the standard deviation of each feature in the target, less its
// outliers. One too large to square is given as 0. There must be at least one row.
func (r *Reference) Deviations(s Settings) []float64 {
	deviations := make([]float64, r.features)
	for f, variance := range r.target(s).moments.variance {
		if finite(variance) {
			deviations[f] = math.Sqrt(variance)
		}
	}
	return deviations
}

// Sample returns the raw values of the target rows that the learner compares mapped
// rows with, the fair ones first, and the length that counts as 1 along each feature.
// Both are nil if some values are too large to square. There must be at least one row.
func (r *Reference) Sample(s Settings) (rows *mat.Dense, units []float64) {
	t := r.target(s)
	if slices.ContainsFunc(t.unit, func(unit float64) bool { return !finite(unit) || unit == 0 }) {
		return nil, nil
	}
	have := t.anchors.RawMatrix().Rows
	kept := min(have, max(leastSampleRows, sampleValues/r.features))
	rows = mat.NewDense(kept, r.features, nil)
	rows.Apply(func(i, f int, _ float64) float64 { return t.moments.mean[f] + t.unit[f]*t.anchors.At(i*have/kept, f) }, rows)
	return rows, slices.Clone(t.unit)
}
