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
//
// A compact map of rank r has a compact inverse, which takes O(r²·d) time. It is refused if a gain is 0.
func (t *LinearMap) Inverse() (*LinearMap, error) {
	invert := t.denseInverse
	if t.gains != nil {
		invert = t.compactInverse
	}
	undo, err := invert()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotInvertible, err)
	}
	return undo, nil
}

func (t *LinearMap) denseInverse() (*LinearMap, error) {
	if in, out := t.Dims(); in != out {
		return nil, fmt.Errorf("it takes %d features and gives %d", in, out)
	}
	l := t.Matrix()
	rowScale, colScale := equilibrate(l)
	inverse, err := wellConditionedInverse(l, 0)
	if err != nil {
		return nil, err
	}
	inverse.Apply(func(i, j int, v float64) float64 { return colScale[i] * v * rowScale[j] }, inverse)
	return NewLinearMap(t.offset, inverse, t.centre)
}

// wellConditionedInverse returns l⁻¹ unless l's condition number, with each of its two norms taken as at least leastNorm, is over the limit.
func wellConditionedInverse(l *mat.Dense, leastNorm float64) (*mat.Dense, error) {
	var inverse mat.Dense
	condition := math.Inf(1)
	if inverse.Inverse(l) == nil {
		condition = max(mat.Norm(l, 1), leastNorm) * max(mat.Norm(&inverse, 1), leastNorm)
	}
	if !(condition <= maxCondition) {
		return nil, fmt.Errorf("it flattens some direction (condition number %.3g, limit %g)", condition, maxCondition)
	}
	return &inverse, nil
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
