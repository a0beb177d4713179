package codec

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
)

const (
	// A row's reach is its mean distance to so many neighbours, plus sharedReach times the
	// median of those. Without that part, a small error of the map makes a tight class look new.
	neighbours  = 5
	sharedReach = 2
	// borderShare is the share of the target's own rows whose novelty is under ½.
	borderShare = 0.9
	// leastScale, in log distance, keeps a target of evenly spaced rows from making the score a step.
	leastScale = 0.05
	// farthestUnits bounds a value, so that its squared distances fit a float32.
	farthestUnits = 1e15
)

// A TargetSample holds the target rows that mapped rows are compared with. It is
// safe for concurrent use, and must not be changed or copied after its first.
type TargetSample struct {
	// Rows has raw values. Its first row should be an ordinary one, as distances are worked out around it.
	Rows *mat.Dense
	// Units has the length that counts as 1 along each feature.
	Units []float64

	once          sync.Once
	points        simd.Points
	reach         []float64 // by row
	border, scale float64
}

func (t *TargetSample) check(dims int) error {
	if t.Rows == nil || t.Rows.RawMatrix().Cols != dims || len(t.Units) != dims {
		return fmt.Errorf("the sample of the target needs rows and units of %d features", dims)
	}
	if !simd.Finite(t.Units) || !(slices.Min(t.Units) > 0) {
		return fmt.Errorf("the sample of the target needs %d finite units above 0", dims)
	}
	return nil
}

// Novelty scores how unlike every row of the sample each row of x is, from 0 to 1.
//
// A row's distance to the nearest, in Units, is divided by that one's reach, which
// is larger where the sample is sparse, as in the local outlier factor (Breunig et
// al., 2000). With d the logarithm of the quotient,
//
//	u = (d − border) / (border − median)    novelty = ½ + ½·u/√(1 + u²)
//
// where median and border are the 50th and 90th percentiles of d among the sample's
// own rows. So a usual row scores 0.15, and one row of the target in ten scores over ½.
// The score nears 1 slowly, and so keeps the order of far rows. A row's score does
// not depend on the others. It takes O(features·sample) time a row.
func (t *TargetSample) Novelty(x *mat.Dense) []float64 {
	t.once.Do(t.calibrate)
	scores, zeros := make([]float64, x.RawMatrix().Rows), make([]float64, t.points.Len())
	t.distances(x, func(i int, squared []float64) {
		least, nearest := simd.Least(squared, zeros, math.Inf(1))
		u := (math.Log(math.Sqrt(least)/t.reach[nearest]) - t.border) / t.scale
		scores[i] = 0.5 + 0.5*math.Sin(math.Atan(u))
	})
	return scores
}

func (t *TargetSample) calibrate() {
	rows, _ := t.Rows.Dims()
	standard := mat.NewDense(rows, len(t.Units), nil)
	t.standardise(standard, t.Rows, 0)
	t.points.Set(standard)
	t.reach = make([]float64, rows)
	nearest, gaps, zeros := make([]int, rows), make([]float64, rows), make([]float64, rows)
	t.distances(t.Rows, func(i int, squared []float64) {
		for j, v := range squared {
			if v == 0 { // neither the row itself nor a repeat of it says how far apart rows lie
				squared[j] = math.Inf(1)
			}
		}
		for k := range neighbours {
			least, j := simd.Least(squared, zeros, math.Inf(1))
			if j < 0 {
				break
			}
			if k == 0 {
				nearest[i], gaps[i] = j, math.Sqrt(least)
			}
			t.reach[i] += (math.Sqrt(least) - t.reach[i]) / float64(k+1)
			squared[j] = math.Inf(1)
		}
	})
	if slices.Contains(gaps, 0) { // all rows are equal, so a unit is the only length there is
		t.reach, t.border, t.scale = slices.Repeat([]float64{1}, rows), 0, 1
		return
	}
	floats.AddConst(sharedReach*slices.Sorted(slices.Values(t.reach))[rows/2], t.reach)
	for i, j := range nearest {
		gaps[i] = math.Log(gaps[i] / t.reach[j])
	}
	slices.Sort(gaps)
	t.border = gaps[int(borderShare*float64(rows))]
	t.scale = max(leastScale, t.border-gaps[rows/2])
}

// distances calls visit with the squared distances from each row of x to those of the sample.
func (t *TargetSample) distances(x *mat.Dense, visit func(i int, squared []float64)) {
	rows, d, m := x.RawMatrix().Rows, len(t.Units), t.points.Len()
	space := spare.Borrow[float64](min(rows, blockRows) * (d + m))
	defer spare.GiveBack(space)
	for first := 0; first < rows; first += blockRows {
		n := min(blockRows, rows-first)
		standard, squared := dense(space[:n*d], d), dense(space[n*d:][:n*m], m)
		t.standardise(standard, x, first)
		t.points.SquaredDistances(squared, standard)
		for i := range n {
			visit(first+i, squared.RawRowView(i))
		}
	}
}

// standardise fills dst with the rows of x from one on, in Units from the sample's first row.
func (t *TargetSample) standardise(dst, x *mat.Dense, from int) {
	origin := t.Rows.RawRowView(0)
	for i := range dst.RawMatrix().Rows {
		z := dst.RawRowView(i)
		for j, v := range x.RawRowView(from + i) {
			if z[j] = (v - origin[j]) / t.Units[j]; !(math.Abs(z[j]) < farthestUnits) {
				z[j] = farthestUnits
			}
		}
	}
}
