package joint

import (
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestAHullFindsTheBestMixture(t *testing.T) {
	// The origin is a half, a quarter and a quarter of the last three, and the first costs too much.
	var h hull
	for k, residual := range [][]float64{{0, 0}, {1, 0}, {-1, 1}, {-1, -1}} {
		cost := 1.0
		if k == 0 {
			cost = 2
		}
		h.add(point{mat.NewDense(1, 2, residual), cost}, []entry{{k, 1}})
	}
	plan := make([]float64, 4)
	var best point
	for range 5 {
		best = h.mixTo(plan)
	}
	if !floats.EqualApprox(plan, []float64{0, 0.5, 0.25, 0.25}, 1e-6) || best.value() > 1+1e-9 {
		t.Errorf("the weights are %v, at %v", plan, best.value())
	}
}
