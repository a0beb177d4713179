package predict

import (
	"iter"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// responseNeighbours is scikit-learn's default. One neighbour would double the variance of a response's noise.
const responseNeighbours = 5

// Neighbours predicts the class of the nearest training row, or the mean response
// of the nearest five. A row takes O(n·d) time.
type Neighbours Training

// Predict implements Model.
func (m Neighbours) Predict(x *mat.Dense) []float64 {
	predicted := make([]float64, x.RawMatrix().Rows)
	for i, distances := range SquaredDistances(x, m.X) {
		predicted[i] = m.nearest(distances, len(m.Y))
	}
	return predicted
}

// LeaveOneOut predicts each training row from the others. A lone row gets NaN.
func (m Neighbours) LeaveOneOut() []float64 {
	predicted := make([]float64, len(m.Y))
	for i, distances := range SquaredDistances(m.X, m.X) {
		distances[i] = math.Inf(1)
		predicted[i] = m.nearest(distances, len(m.Y)-1)
	}
	return predicted
}

// nearest predicts from a row's distances, of which so many are finite. It spoils them.
func (m Neighbours) nearest(distances []float64, finite int) float64 {
	k, sum := min(finite, responseNeighbours), 0.0
	if m.Classes > 0 {
		k = min(finite, 1)
	}
	for range k {
		j := floats.MinIdx(distances)
		sum, distances[j] = sum+m.Y[j], math.Inf(1)
	}
	return sum / float64(k)
}

// SquaredDistances yields each row of x's index, and its squared distances to
// the rows of y, in a slice that is later reused.
func SquaredDistances(x, y *mat.Dense) iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		rows, features := x.Dims()
		others, _ := y.Dims()
		space := make([]float64, blockRows*others)
		for from := 0; from < rows; from += blockRows {
			n := min(blockRows, rows-from)
			block := mat.NewDense(n, others, space[:n*others])
			simd.SquaredDistances(block, x.Slice(from, from+n, 0, features).(*mat.Dense), y)
			for i := range n {
				if !yield(from+i, block.RawRowView(i)) {
					return
				}
			}
		}
	}
}
