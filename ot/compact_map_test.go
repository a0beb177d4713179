package ot_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

func TestCompactMapActsAsItsMatrix(t *testing.T) {
	const d, n = 37, 101
	rng := rand.New(rand.NewPCG(1, 0))
	draw := func(rows, cols int) *mat.Dense {
		m := mat.NewDense(rows, cols, nil)
		m.Apply(func(int, int, float64) float64 { return float64(float32(0.5 + rng.Float64())) }, m)
		return m
	}
	centre, gains, offset, x := draw(1, d).RawRowView(0), draw(1, d).RawRowView(0), draw(1, d).RawRowView(0), draw(n, d)
	for _, factors := range [][2]*mat.Dense{{}, {draw(d, 3), draw(3, d)}} {
		u, v, l := factors[0], factors[1], mat.NewDense(d, d, nil)
		if u != nil {
			l.Mul(u, v)
		}
		l.Add(l, mat.NewDiagDense(d, gains))
		compact, err := ot.NewCompactMap(centre, gains, u, v, offset)
		dense, denseErr := ot.NewLinearMap(centre, l, offset)
		if err := errors.Join(err, denseErr); err != nil {
			t.Fatal(err)
		}
		got, want := mat.DenseCopyOf(x), mat.DenseCopyOf(x)
		compact.ApplyTo(got, got)
		dense.ApplyTo(want, want)
		if !mat.EqualApprox(got, want, 1e-12) || !mat.EqualApprox(compact.Matrix(), l, 1e-12) {
			t.Error("it differs from the dense map")
		}
		if u, _ := compact.Factors(); u != nil {
			t.Error("Factors would have a caller take its gains for ones")
		}
		for i := range n {
			alone, narrow := mat.NewDense(1, d, nil), make([]float32, d)
			compact.ApplyTo(alone, mat.NewDense(1, d, x.RawRowView(i)))
			for f := range narrow {
				narrow[f] = float32(x.At(i, f))
			}
			compact.ApplyToFloat32(narrow, narrow)
			rounded := slices.EqualFunc(narrow, got.RawRowView(i), func(a float32, b float64) bool { return a == float32(b) })
			if !rounded || !slices.Equal(alone.RawRowView(0), got.RawRowView(i)) {
				t.Fatalf("row %d has other bits alone, or in float32", i)
			}
		}
		undo, err := compact.Inverse()
		if err != nil {
			t.Fatal(err)
		}
		undo.ApplyTo(got, got)
		if gains, _, _ := undo.Compact(); gains == nil || !mat.EqualApprox(got, x, 1e-9) {
			t.Error("its inverse is not compact, or does not undo it")
		}
	}
}

func TestCompactMapRefusals(t *testing.T) {
	u, ones := mat.NewDense(2, 1, []float64{1, 0}), []float64{1, 1}
	flattening := mat.NewDense(1, 2, []float64{1e-12 - 1, 0})
	for name, c := range map[string]struct {
		gains []float64
		u, v  *mat.Dense
		valid bool
	}{
		"no gains":         {},
		"a NaN":            {gains: []float64{1, math.NaN()}},
		"one factor":       {gains: ones, u: u},
		"too few gains":    {gains: ones[:1], u: u, v: flattening},
		"a gain of 0":      {gains: []float64{1, 0}, valid: true},
		"a flat direction": {gains: ones, u: u, v: flattening, valid: true},
	} {
		m, err := ot.NewCompactMap(nil, c.gains, c.u, c.v, nil)
		if (err == nil) != c.valid {
			t.Errorf("%s: %v", name, err)
		} else if c.valid {
			if _, err := m.Inverse(); !errors.Is(err, ot.ErrNotInvertible) {
				t.Errorf("%s: inverting gives %v", name, err)
			}
		}
	}
}
