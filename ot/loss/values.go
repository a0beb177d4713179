package loss

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
)

// maxCost leaves room to add up the costs of any solution without overflow.
const maxCost = 1e290

// firstUnusable returns the index of the first cost that is NaN or too large, or -1.
func firstUnusable(costs []float64) int {
	for k, c := range costs {
		if !(math.Abs(c) <= maxCost) {
			return k
		}
	}
	return -1
}

func costError(place string, cost float64) error {
	return fmt.Errorf("%s: the cost %v is not a finite number within ±%g", place, cost, maxCost)
}

func mustHaveShape(name string, m *mat.Dense, rows, cols int) {
	if r, c := m.Dims(); r != rows || c != cols {
		panic(fmt.Sprintf("loss: %s is %d by %d, want %d by %d", name, r, c, rows, cols))
	}
}

func mustHaveLength(name string, values []float64, n int) {
	if len(values) != n {
		panic(fmt.Sprintf("loss: %s has %d values, want %d", name, len(values), n))
	}
}
