package keyed

import (
	"maps"
	"math"
	"slices"

	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// fitRows are the most rows of a key that Fit uses. They give its mean to 0.03 deviations.
const fitRows = 1024

// Fit returns a map for each key of the rows, from rows spread evenly over all that it has.
func Fit(target *Target, shared ot.Map, rows minibatch.Rows, budget *Budget) (*Table, Counts) {
	t, byKey := NewTable(len(target.mean), budget), groups(rows.Keys)
	names := slices.Sorted(maps.Keys(byKey))
	var c Counts
	// The first pass gives the population, from which the second borrows.
	for pass := range 2 {
		for _, name := range names {
			all := byKey[name]
			k := t.admit(name)
			if k == nil {
				c.Refused += pass * len(all)
				continue
			}
			some := spreadOver(all, fitRows)
			x := vec.PickRows(rows.X, some)
			for _, i := range spreadOver(labelledOf(target, rows, all), maxLabelled) {
				place, _ := slices.BinarySearch(all, i)
				k.labelled.addLabelled(rows.X.RawRowView(i), target.mean, rows.Labels[i], int64(place), 0)
			}
			if f := t.newFitter(target, shared, k, x); f != nil {
				k.rows = int64(len(all))
				f.choose()
				c.Refits++
			}
			k.rows, k.labelled = int64(len(all)), window{}
			t.charge(k)
		}
	}
	return t, c
}

func labelledOf(target *Target, rows minibatch.Rows, index []int) []int {
	return vec.Pick(index, vec.Where(len(index), func(i int) bool {
		return rows.Labels != nil && target.usable(rows.Labels[index[i]])
	}))
}

// spreadOver returns at most so many of the rows, one from each of as many equal spans. Its place
// there goes by the golden ratio, so that it keeps step with no cycle in the rows.
func spreadOver(rows []int, most int) []int {
	some := make([]int, min(most, len(rows)))
	for i := range some {
		span := rows[i*len(rows)/len(some) : (i+1)*len(rows)/len(some)]
		_, place := math.Modf(float64(i) * math.Phi)
		some[i] = span[int(place*float64(len(span)))]
	}
	return some
}
