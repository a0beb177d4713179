package ot

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// maxCost leaves room to add up costs along any path without overflow.
const maxCost = 1e290

// SquaredDistancesTo sets dst[i,j] = ‖x[i] − y[j]‖².
//
// It sums squared differences and does not expand the square, so a result is
// never negative, is zero for equal rows, and keeps its accuracy on features
// such as 1e9 ± 1. It takes O(n·m·d) time. It panics if the shapes disagree.
func SquaredDistancesTo(dst, x, y *mat.Dense) {
	n, d := x.Dims()
	m, _ := y.Dims()
	mustHaveShape(y, m, d)
	mustHaveShape(dst, n, m)
	simd.SquaredDistances(dst, x, y)
}

// costRange returns the least and greatest cost, or names one that no solver can use.
func costRange(cost *mat.Dense) (lo, hi float64, err error) {
	if cost == nil || cost.IsEmpty() {
		return 0, 0, errors.New("the cost matrix is empty: each side needs at least one row")
	}
	lo, hi = math.Inf(1), math.Inf(-1)
	for i := range cost.RawMatrix().Rows {
		row := cost.RawRowView(i)
		least, most := simd.Bounds(row)
		if unusableCost(least) || unusableCost(most) {
			j := slices.IndexFunc(row, unusableCost)
			return 0, 0, fmt.Errorf("cost of source row %d and target row %d: %v is not a finite number within ±%g", i, j, row[j], maxCost)
		}
		lo, hi = min(lo, least), max(hi, most)
	}
	return lo, hi, nil
}

func unusableCost(c float64) bool { return !(math.Abs(c) <= maxCost) }
