package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// farOffUnits is how far a value must lie from both the target's mean and its
	// fellows, in standard space, to count as a spike or an error code. A nearer one moves a mean little.
	farOffUnits = 10
	// leastUsualShare is the share of rows that count however far off they are. With
	// thousands of features, nearly every row has some such value.
	leastUsualShare = 1.0 / 16
)

// Figures describe what mapping did to some rows. All but Outside leave out the
// rows that came with a far-off value, such as a spike or an error code.
type Figures struct {
	// Shift is each feature's mean of mapped minus raw, in the target's standard
	// deviations. A feature that is constant in the target has the unit of Moved.
	Shift []float64
	// These are as in a Report.
	Moved, Outside, DriftBefore, DriftAfter float64
}

// Measure compares finite raw rows, and what they were mapped to, with the target.
// There must be at least one row, here and in r. It takes O(rows·features) time
// for each of about a thousand target rows, and panics if the shapes disagree.
func (r *Reference) Measure(s Settings, raw, mapped *mat.Dense) Figures {
	Rows{X: raw}.mustHave(r.features)
	t := r.target(s)
	before, after := t.standardise(mat.DenseCopyOf(raw)), t.standardise(mat.DenseCopyOf(mapped))
	var moves mat.Dense
	moves.Sub(after, before)
	_, gapsBefore := t.gaps(before)
	groups, gapsAfter := t.gaps(after)

	f, usual := Figures{Shift: make([]float64, r.features)}, usualRows(before)
	for i, gap := range gapsAfter {
		if gap+t.spacing[groups[i]] > t.outsideDistance {
			f.Outside++
		}
	}
	for _, i := range usual {
		move := moves.RawRowView(i)
		floats.Add(f.Shift, move)
		f.Moved += floats.Dot(move, move)
		f.DriftBefore += gapsBefore[i]
		f.DriftAfter += gapsAfter[i]
	}
	n := float64(len(usual))
	f.Outside /= float64(len(gapsAfter))
	f.Moved = math.Sqrt(f.Moved / n / float64(r.features))
	f.DriftBefore, f.DriftAfter = math.Exp(f.DriftBefore/n), math.Exp(f.DriftAfter/n)
	for j, variance := range t.moments.variance {
		if f.Shift[j] /= n; variance > 0 {
			f.Shift[j] *= t.unit[j] / math.Sqrt(variance)
		}
	}
	return f
}

// usualRows lists the rows, in standard space, that have no far-off value. A feature's centre
// and spread are medians over its distinct values, so a code counts once however often it comes.
func usualRows(z *mat.Dense) []int {
	n, d := z.Dims()
	farthestOff, column := make([]float64, n), make([]float64, n)
	for j := range d {
		slices.Sort(mat.Col(column, j, z))
		distinct := slices.Compact(column)
		centre := distinct[len(distinct)/2]
		for k, v := range distinct {
			distinct[k] = math.Abs(v - centre)
		}
		spread := max(1, nth(distinct, (len(distinct)-1)/2))
		for i := range n {
			v := z.At(i, j)
			farthestOff[i] = max(farthestOff[i], min(math.Abs(v), math.Abs(v-centre)/spread))
		}
	}
	limit := max(farOffUnits, quantile(farthestOff, leastUsualShare))
	return filter(numbers(n), func(i int) bool { return farthestOff[i] <= limit })
}
