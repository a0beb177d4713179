package minibatch

import (
	"math/bits"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/simd"
)

// A split works through megabytes of matrices. All learners share that memory,
// as a worker may have a thousand of them and solves only a few splits at once.
var (
	spareFloats [bits.UintSize]sync.Pool // by the logarithm of their capacity
	sparePoints = sync.Pool{New: func() any { return new(simd.Points) }}
)

// borrow returns a matrix with any values, for giveBack.
func borrow(rows, cols int) *mat.Dense {
	size := bits.Len(uint(rows*cols - 1))
	if m, ok := spareFloats[size].Get().(*mat.Dense); ok {
		return mat.NewDense(rows, cols, m.RawMatrix().Data[:rows*cols])
	}
	return mat.NewDense(rows, cols, make([]float64, rows*cols, 1<<size))
}

func giveBack(m *mat.Dense) { spareFloats[bits.Len(uint(cap(m.RawMatrix().Data)-1))].Put(m) }

// borrowPoints returns the rows of y as points, for sparePoints.
func borrowPoints(y *mat.Dense) *simd.Points {
	points := sparePoints.Get().(*simd.Points)
	points.Set(y)
	return points
}
