package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// newPrior returns the diagonal map of the given kind that takes the source's
// moments to the target's. A stuck feature gets the others' usual gain.
func newPrior(kind string, bias bool, source, target featureMoments, unit []float64, stuck []int) *mapping {
	d := len(unit)
	m := identity(d)
	if kind == priorIdentity {
		return m
	}
	if bias {
		m.centre, m.offset = source.mean, target.mean
	}
	var ratios []float64
	var from, to float64
	for f := range d {
		have, want := source.variance[f], target.variance[f]
		if !bias {
			have, want = have+square(source.mean[f]), want+square(target.mean[f])
		}
		m.gains[f] = math.Sqrt(want / have)
		if _, isStuck := slices.BinarySearch(stuck, f); isStuck || !finite(m.gains[f]) {
			m.gains[f] = 0
			continue
		}
		from, to = from+have/square(unit[f]), to+want/square(unit[f])
		if want > 0 {
			ratios = append(ratios, m.gains[f])
		}
	}
	usual := 1.0
	if len(ratios) > 0 {
		if usual = quantile(ratios, 0.5); kind == priorShared {
			usual = math.Sqrt(to / from)
		}
	}
	for f, gain := range m.gains {
		if gain == 0 || kind == priorShared {
			m.gains[f] = usual
		}
	}
	return m
}

// stuckFeatures returns the features that have stopped following the signal in
// the given recent rows: those that hold one value although the target's seldom
// repeat, and those that have lost nearly all their variance and their correlation
// with the other features. A feature that only changed its unit keeps that correlation.
func stuckFeatures(t *target, rows []row) []int {
	if len(rows) < minStuckRows {
		return nil
	}
	fm := momentsOf(rows)
	var gains []float64
	for f, variance := range fm.variance {
		if variance > 0 && t.moments.variance[f] > 0 {
			gains = append(gains, t.moments.variance[f]/variance)
		}
	}
	usual := 1.0
	if len(gains) > 2 {
		usual = quantile(gains, 0.5)
	}
	var stuck []int
	for f, variance := range fm.variance {
		if t.moments.variance[f] <= deadGain*deadGain*usual*variance {
			continue
		}
		column := mat.Col(nil, f, head(t.y, 256))
		// The target's quartiles decide, as its variance may come from a few outliers.
		if square((quantile(column, 0.75)-quantile(column, 0.25))*t.unit[f]) <= deadGain*deadGain*usual*variance {
			continue
		}
		if variance == 0 || !staysCorrelated(t, rows, f, column) {
			stuck = append(stuck, f)
		}
	}
	return stuck
}

// staysCorrelated reports whether feature f still moves with its closest partner in the target.
func staysCorrelated(t *target, rows []row, f int, column []float64) bool {
	partner, correlation := f, 0.0
	other := make([]float64, len(column))
	for k := range t.unit {
		if r := stat.Correlation(column, mat.Col(other, k, head(t.y, 256)), nil); k != f && math.Abs(r) > math.Abs(correlation) {
			partner, correlation = k, r
		}
	}
	if math.Abs(correlation) < minPartnerCorrelation {
		return false
	}
	a, b := make([]float64, len(rows)), make([]float64, len(rows))
	for i, r := range rows {
		a[i], b[i] = r.x[f], r.x[partner]
	}
	return stat.Correlation(a, b, nil)/correlation > minCorrelationKept
}
