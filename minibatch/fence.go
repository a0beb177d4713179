package minibatch

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// fence tells outliers from the body of a sample, as Tukey's fences do: a row is outside
// when some feature is further from its centre than its radius. The zero fence admits all.
type fence struct {
	centre, radius []float64
}

// newFence puts the fence at a multiple of the distance from the median that holds
// 90% of each feature's values, and further out where tails are heavy. A feature
// that mostly has one value gives no scale, and is left open.
func newFence(rows []row) fence {
	if len(rows) < 16 {
		return fence{}
	}
	rows = thin(rows, 128)
	d := len(rows[0].x)
	f := fence{make([]float64, d), make([]float64, d)}
	columns, work, excess := borrow(d, len(rows)), make([]float64, len(rows)), make([]float64, len(rows))
	defer giveBack(columns)
	values := make([][]float64, len(rows))
	for i, r := range rows {
		values[i] = r.x
	}
	simd.ToRows(columns.RawMatrix().Data, len(rows), values)
	for j := range d {
		column, zeros := columns.RawRowView(j), 0
		copy(work, column)
		f.centre[j] = nth(work, len(work)/2)
		for i, v := range column {
			if column[i] = math.Abs(v - f.centre[j]); v == f.centre[j] {
				zeros++
			}
		}
		if zeros > len(column)/2 {
			continue
		}
		copy(work, column)
		f.radius[j] = nth(work, len(work)*9/10)
		for i, v := range column {
			excess[i] = max(excess[i], v/f.radius[j])
		}
	}
	floats.Scale(max(fenceRadius, fenceTailFactor*quantile(excess, 0.9)), f.radius)
	for j, radius := range f.radius {
		if !(radius > 0 && radius < maxValue) {
			f.radius[j] = maxValue
		}
	}
	return f
}

// maxValue is the largest radius, so that sums of squares stay finite.
const maxValue = 1e140

func (f fence) admits(r row) bool {
	for j, radius := range f.radius {
		if math.Abs(r.x[j]-f.centre[j]) > radius {
			return false
		}
	}
	return true
}

// inside returns the rows that the fence admits, or all of them if it admits none.
func (f fence) inside(rows []row) []row {
	if kept := filter(rows, f.admits); len(kept) > 0 {
		return kept
	}
	return rows
}
