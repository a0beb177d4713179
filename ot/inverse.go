package ot

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
)

// maxCondition leaves a round trip at least six of float64's sixteen digits.
const maxCondition = 1e10

// ErrNotInvertible is wrapped by the error of a map that has no usable inverse.
var ErrNotInvertible = errors.New("the map cannot be inverted")

// Inverse returns the map that undoes t, in O(d³) time. It refuses, with
// ErrNotInvertible, an L that is not square or whose condition number is above
// 1e10. That is judged after rows and columns are brought to one scale, so the
// features' units do not matter.
func (t *LinearMap) Inverse() (*LinearMap, error) {
	in, out := t.Dims()
	if in != out {
		return nil, fmt.Errorf("%w: it takes %d features and gives %d", ErrNotInvertible, in, out)
	}
	l := t.Matrix()
	rowScale, colScale := equilibrate(l)
	var inverse mat.Dense
	condition := math.Inf(1)
	if inverse.Inverse(l) == nil {
		condition = mat.Norm(l, 1) * mat.Norm(&inverse, 1)
	}
	if !(condition <= maxCondition) {
		return nil, fmt.Errorf("%w: it flattens some direction (condition number %.3g, limit %g)", ErrNotInvertible, condition, maxCondition)
	}
	inverse.Apply(func(i, j int, v float64) float64 { return colScale[i] * v * rowScale[j] }, &inverse)
	undo, err := NewLinearMap(t.offset, &inverse, t.centre)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotInvertible, err)
	}
	return undo, nil
}

// equilibrate replaces the square matrix l by diag(rowScale)·l·diag(colScale),
// whose rows and columns have absolute sums near 1. Sums, unlike maxima, lead to
// one answer whatever units l came in. The scales are powers of two, so no
// digit is lost.
func equilibrate(l *mat.Dense) (rowScale, colScale []float64) {
	const sweeps = 50
	n, _ := l.Dims()
	rowScale, colScale = make([]float64, n), make([]float64, n)
	reciprocal := func(sum float64) float64 {
		if sum == 0 {
			return 1
		}
		return 1 / sum
	}
	for j := range colScale {
		colScale[j] = 1
	}
	colSums := make([]float64, n)
	for range sweeps {
		clear(colSums)
		for i := range n {
			row, sum := l.RawRowView(i), 0.0
			for j, v := range row {
				sum += math.Abs(v) * colScale[j]
			}
			rowScale[i] = reciprocal(sum)
			for j, v := range row {
				colSums[j] += math.Abs(v) * rowScale[i]
			}
		}
		for j, sum := range colSums {
			colScale[j] = reciprocal(sum)
		}
	}
	for k := range n {
		rowScale[k] = math.Ldexp(1, math.Ilogb(rowScale[k]))
		colScale[k] = math.Ldexp(1, math.Ilogb(colScale[k]))
	}
	l.Apply(func(i, j int, v float64) float64 { return rowScale[i] * v * colScale[j] }, l)
	return rowScale, colScale
}
