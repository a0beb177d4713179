package ot

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func mustHaveShape(m *mat.Dense, rows, cols int) {
	if r, c := m.Dims(); r != rows || c != cols {
		panic(fmt.Sprintf("ot: matrix is %d by %d, want %d by %d", r, c, rows, cols))
	}
}

// firstNonFinite returns the index of the first NaN or infinity, or -1.
func firstNonFinite(values []float64) int {
	for i, v := range values {
		if v-v != 0 {
			return i
		}
	}
	return -1
}

// requireFinite refuses a matrix that is empty or holds a NaN or an infinity.
func requireFinite(name string, m *mat.Dense) error {
	if m == nil || m.IsEmpty() {
		return fmt.Errorf("%s is empty", name)
	}
	for i := range m.RawMatrix().Rows {
		if j := firstNonFinite(m.RawRowView(i)); j >= 0 {
			return fmt.Errorf("%s, row %d, column %d: %v is not a finite number", name, i, j, m.At(i, j))
		}
	}
	return nil
}

// ownVector returns a copy of n finite values, or n zeros for nil.
func ownVector(name string, values []float64, n int) ([]float64, error) {
	if values != nil && len(values) != n {
		return nil, fmt.Errorf("%s has %d values, want %d", name, len(values), n)
	}
	if i := firstNonFinite(values); i >= 0 {
		return nil, fmt.Errorf("%s, value %d: %v is not a finite number", name, i, values[i])
	}
	own := make([]float64, n)
	copy(own, values)
	return own, nil
}

// unitMasses returns one side's weights scaled to sum to 1. Nil is uniform.
func unitMasses(side string, weights []float64, n int) ([]float64, error) {
	masses, err := ownVector(side+" weights", weights, n)
	if err != nil {
		return nil, err
	}
	if weights == nil {
		floats.AddConst(1/float64(n), masses)
		return masses, nil
	}
	if i := floats.MinIdx(masses); masses[i] < 0 {
		return nil, fmt.Errorf("%s weights, value %d: %v is negative", side, i, masses[i])
	}
	largest := floats.Max(masses)
	if largest == 0 {
		return nil, fmt.Errorf("%s weights are all zero", side)
	}
	for i := range masses {
		masses[i] /= largest // so that the sum cannot overflow
	}
	floats.Scale(1/floats.SumCompensated(masses), masses)
	return masses, nil
}

// problem is a checked cost matrix with the masses of its two sides.
type problem struct {
	cost           *mat.Dense
	lo, hi         float64 // the least and greatest cost
	source, target []float64
}

func newProblem(cost *mat.Dense, sourceWeights, targetWeights []float64) (p problem, err error) {
	p.cost = cost
	if p.lo, p.hi, err = costRange(cost); err != nil {
		return p, err
	}
	n, m := cost.Dims()
	if p.source, err = unitMasses("source", sourceWeights, n); err != nil {
		return p, err
	}
	p.target, err = unitMasses("target", targetWeights, m)
	return p, err
}

func validMass(mass float64) bool { return mass >= 0 && !math.IsInf(mass, 1) }
