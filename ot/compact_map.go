package ot

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// NewCompactMap is NewLinearMap for the square L = diag(gains) + u·v. u and v
// are both nil for gains alone. With r columns in u, the map takes O((1 + r)·d)
// memory and time per row, as it never forms L.
func NewCompactMap(centre, gains []float64, u, v *mat.Dense, offset []float64) (t *LinearMap, err error) {
	d := len(gains)
	switch {
	case d == 0:
		return nil, errors.New("the map has no gains")
	case u == nil && v == nil:
		t, err = anchoredMap(centre, d, offset, d)
	default:
		t, err = NewFactoredMap(centre, u, v, offset)
	}
	if err != nil {
		return nil, err
	}
	if in, out := t.Dims(); in != d || out != d {
		return nil, fmt.Errorf("the map has %d gains, but its factors take %d features and give %d", d, in, out)
	}
	if t.gains, err = ownVector("the list of gains", gains, d); err != nil {
		return nil, err
	}
	return t, nil
}

// Compact returns copies of the parts of a map from NewCompactMap, and nil for any other.
func (t *LinearMap) Compact() (gains []float64, u, v *mat.Dense) {
	if t.gains == nil || t.second == nil {
		return slices.Clone(t.gains), nil, nil
	}
	return slices.Clone(t.gains), t.first.Weights(), t.second.Weights()
}

// compactInverse uses Woodbury's identity. With G = diag(gains) and K = I + v·G⁻¹·u,
//
//	(G + u·v)⁻¹ = G⁻¹ − G⁻¹·u·K⁻¹·v·G⁻¹
func (t *LinearMap) compactInverse() (*LinearMap, error) {
	gains, u, v := t.Compact()
	for f, gain := range gains {
		if gains[f] = 1 / gain; math.IsInf(gains[f], 0) {
			return nil, fmt.Errorf("the gain of feature %d is %v", f, gain)
		}
	}
	if u == nil {
		return NewCompactMap(t.offset, gains, nil, nil, t.centre)
	}
	for f, gain := range gains {
		floats.Scale(gain, u.RawRowView(f))
	}
	k := mat.NewDense(t.rank, t.rank, nil)
	simd.Mul(k, v, u)
	for i := range t.rank {
		k.Set(i, i, k.At(i, i)+1)
		floats.Mul(v.RawRowView(i), gains)
	}
	// Outside u's columns the map is its gains alone, which count as a scale of 1.
	inverse, err := wellConditionedInverse(k, 1)
	if err != nil {
		return nil, err
	}
	inverse.Scale(-1, inverse)
	undo := mat.NewDense(t.rank, len(gains), nil)
	simd.Mul(undo, inverse, v)
	return NewCompactMap(t.offset, gains, u, undo, t.centre)
}
