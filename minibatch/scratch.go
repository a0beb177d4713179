package minibatch

import (
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
)

// A split works through megabytes of matrices. All learners share that memory,
// as a worker may have a thousand of them and solves only a few splits at once.

var sparePoints = sync.Pool{New: func() any { return new(simd.Points) }}

// borrow returns a matrix with any values, for giveBack.
func borrow(rows, cols int) *mat.Dense {
	return mat.NewDense(rows, cols, spare.Borrow[float64](rows*cols))
}

func giveBack(m *mat.Dense) { spare.GiveBack(m.RawMatrix().Data) }

// borrowPoints returns the rows of y as points, for sparePoints.
func borrowPoints(y *mat.Dense) *simd.Points {
	points := sparePoints.Get().(*simd.Points)
	points.Set(y)
	return points
}
