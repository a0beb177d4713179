package minibatch

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// The rows in this file are in standard space, where float32 tells them apart well enough.

// squaredDistances returns those from each row of x to each row of y, in a borrowed matrix.
func squaredDistances(x, y *mat.Dense) *mat.Dense {
	points, squared := borrowPoints(y), borrow(x.RawMatrix().Rows, y.RawMatrix().Rows)
	defer sparePoints.Put(points)
	points.SquaredDistances(squared, x)
	return squared
}

// distanceRows calls visit with the squared distances from each row of x to all rows of y.
func distanceRows(x, y *mat.Dense, visit func(i int, squared []float64)) {
	points := borrowPoints(y)
	defer sparePoints.Put(points)
	distancePoints(x, points, visit)
}

func distancePoints(x *mat.Dense, y *simd.Points, visit func(i int, squared []float64)) {
	const block = 48
	n, d := x.Dims()
	space := borrow(min(n, block), y.Len())
	defer giveBack(space)
	for start := 0; start < n; start += block {
		end := min(n, start+block)
		y.SquaredDistances(head(space, end-start), x.Slice(start, end, 0, d).(*mat.Dense))
		for i := start; i < end; i++ {
			visit(i, space.RawRowView(i-start))
		}
	}
}

// nearestRows returns, for each row of x, the nearest row of y and the squared
// distance to it. With others, x is the head of y and a row is not its own nearest.
func nearestRows(x, y *mat.Dense, others bool) (nearest []int, squared []float64) {
	points := borrowPoints(y)
	defer sparePoints.Put(points)
	return nearestPoints(x, points, others)
}

func nearestPoints(x *mat.Dense, y *simd.Points, others bool) (nearest []int, squared []float64) {
	n, _ := x.Dims()
	nearest, squared = make([]int, n), make([]float64, n)
	zeros := make([]float64, y.Len())
	distancePoints(x, y, func(i int, to []float64) {
		if others && len(to) > 1 {
			to[i] = math.Inf(1)
		}
		squared[i], nearest[i] = simd.Least(to, zeros, math.Inf(1))
	})
	return nearest, squared
}
