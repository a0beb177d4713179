// Package vec makes new slices and matrices from the values of others, which it leaves as they are.
package vec

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Plus returns a + b.
func Plus(a, b []float64) []float64 { return floats.AddTo(make([]float64, len(a)), a, b) }

// Minus returns a − b.
func Minus(a, b []float64) []float64 { return floats.SubTo(make([]float64, len(a)), a, b) }

// Each returns f of every value.
func Each(values []float64, f func(float64) float64) []float64 {
	out := make([]float64, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

// Where lists the numbers under n that pass a test. It returns nil if none does.
func Where(n int, test func(int) bool) (index []int) {
	for i := range n {
		if test(i) {
			index = append(index, i)
		}
	}
	return index
}

// Pick returns the values at some places, in the order given.
func Pick[T any](values []T, index []int) []T {
	out := make([]T, len(index))
	for i, j := range index {
		out[i] = values[j]
	}
	return out
}

// PickRows is Pick for the rows of a matrix. It needs at least one place.
func PickRows(x *mat.Dense, index []int) *mat.Dense {
	out := mat.NewDense(len(index), x.RawMatrix().Cols, nil)
	for i, j := range index {
		out.SetRow(i, x.RawRowView(j))
	}
	return out
}
