package evaluate

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

const (
	// outlierTail is the most of a feature's values, at each end, that can be outliers. More would show in its histogram.
	outlierTail = 0.05
	// outlierGap is the empty stretch before an outlier, in ranges of the usual values: about 20 deviations of normal ones.
	outlierGap = 3
	// If more than mostOutliers of the rows have one, heavy tails are usual, and no row counts.
	mostOutliers = 0.2
)

// outliers has, for each row, a feature in which it lies far from the rest, or usual.
type outliers []int

const usual = -1

// findOutliers compares each row with those of its key. Small keys are taken together.
// A far value of a feature does not count if it is spared, which may be nil.
func findOutliers(rows minibatch.Rows, spared func(f int, v float64) bool) outliers {
	found, pooled := outliers(slices.Repeat([]int{usual}, rows.X.RawMatrix().Rows)), []int{}
	groups := map[string][]int{}
	if rows.Keys != nil {
		groups = groupByKey(rows.Keys, indices(len(found)))
	}
	for i := range found {
		if rows.Keys == nil || len(groups[rows.Keys[i]]) < leastKeyRows {
			pooled = append(pooled, i)
		}
	}
	found.mark(rows.X, pooled, spared)
	for _, own := range groups {
		found.mark(rows.X, own, spared)
	}
	return found
}

func (o outliers) mark(x *mat.Dense, among []int, spared func(f int, v float64) bool) {
	if len(among) < leastKeyRows {
		return
	}
	drawn := spaced(len(among), mostRows)
	values := make([]float64, len(drawn))
	low, high := make([]float64, x.RawMatrix().Cols), make([]float64, x.RawMatrix().Cols)
	for f := range low {
		for place, i := range drawn {
			values[place] = x.At(among[i], f)
		}
		slices.Sort(values)
		low[f], high[f] = fence(values)
	}
	far := map[int]int{}
	for _, i := range among {
		for f, v := range x.RawRowView(i) {
			if beyond := low[f] < high[f] && (v < low[f] || v > high[f]); beyond && (spared == nil || !spared(f, v)) {
				far[i] = f
			}
		}
	}
	if float64(len(far)) <= mostOutliers*float64(len(among)) {
		for i, f := range far {
			o[i] = f
		}
	}
}

// fence returns the bounds of the usual ones among sorted values, which reach outward until a wide
// gap. The bounds are equal if the feature is nearly constant, and then say nothing.
func fence(sorted []float64) (low, high float64) {
	from := int(outlierTail * float64(len(sorted)))
	for to := len(sorted) - 1 - from; ; {
		gap := outlierGap * (sorted[to] - sorted[from])
		switch low, high = sorted[from]-gap, sorted[to]+gap; {
		case from > 0 && sorted[from-1] >= low:
			from--
		case to+1 < len(sorted) && sorted[to+1] <= high:
			to++
		default:
			return low, high
		}
	}
}

// without returns the given rows that are no outliers.
func (o outliers) without(among []int) []int {
	return slices.DeleteFunc(slices.Clone(among), func(i int) bool { return o[i] != usual })
}

// countOutliers records a side's outliers, and warns of them.
func (r *Report) countOutliers(side *Side, x *mat.Dense, found outliers, names []string) {
	first := slices.IndexFunc(found, func(f int) bool { return f != usual })
	if first < 0 {
		return
	}
	side.Outliers = len(found) - len(found.without(indices(len(found))))
	r.warn("%d of %d rows of %s are outliers, such as %g in %q. They are left out of the distances, the pictures and the z-score's moments, and of any RMSE unless the other file has such readings too (if they mark missing values, give --missing-value).",
		side.Outliers, len(found), side.Name, x.At(first, found[first]), names[found[first]])
}
