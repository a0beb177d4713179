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

// Fair returns a copy of the fair sample's rows that have no bad value, in the order
// in which they were added. There must be at least one row in r.
func (r *Reference) Fair(s Settings) Rows {
	kept := slices.SortedFunc(slices.Values(r.target(s).raw), byTime)
	rows := Rows{X: mat.NewDense(len(kept), r.features, nil)}
	for i, k := range kept {
		rows.X.SetRow(i, k.x)
		rows.Labels, rows.Keys = append(rows.Labels, k.label), append(rows.Keys, k.key)
	}
	return rows
}

// Losses returns for each row the loss of a model that is frozen on the target: 1 if the nearest target row is not of its
// class and otherwise 0, or the squared error of its response. It is NaN where unknown. There must be at least one row in r.
func (r *Reference) Losses(s Settings, rows Rows) []float64 {
	rows.mustHave(r.features)
	if rows.count() == 0 {
		return nil
	}
	t, labelled := r.target(s), make([]row, rows.count())
	for i := range labelled {
		labelled[i].label = rows.label(i)
	}
	return t.losses(labelled, rows.X)
}

// Sound lists those of some finite source rows that have no spike or error code, as told from
// the others and from the target. Under 16 rows are too few to tell by. There must be at least one row in r.
func (r *Reference) Sound(s Settings, x *mat.Dense) []int {
	rows := rowsOf(x)
	fence := r.target(s).sourceFence(nil, rows)
	return filter(numbers(len(rows)), func(i int) bool { return fence.admits(rows[i]) })
}
