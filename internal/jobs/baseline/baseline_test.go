package baseline

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestTheClassifierScalesFeaturesAndSkipsUnlabelledRows(t *testing.T) {
	c := NewClassifier(mat.NewDense(4, 2, []float64{0, 0, 0, 100, 1, 1000, 1, 300}), []string{"a", "a", "b", ""})
	// Unscaled, the first row would be nearest to an "a".
	x := mat.NewDense(3, 2, []float64{1, 400, 0, 50, 0, 50})
	if got := c.Predict(x); !slices.Equal(got, []string{"b", "a", "a"}) {
		t.Errorf("got %v", got)
	}
	if correct, scored := c.Score(x, []string{"b", "", "b"}); correct != 1 || scored != 2 {
		t.Errorf("got %d of %d", correct, scored)
	}
}

func TestZScoresUndoAGainAndAnOffset(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	target := mat.NewDense(4000, 2, nil)
	target.Apply(func(_, j int, _ float64) float64 { return 3 + float64(j)*random.NormFloat64() }, target) // the first is constant
	var source mat.Dense
	source.Apply(func(_, _ int, v float64) float64 { return 5*v + 1e6 }, target)
	if got := ZScore(&source, Measure(&source), Measure(target)); !mat.EqualApprox(got, target, 1e-8) {
		t.Error("the z-score misses")
	}
	rolling := RollingZScore(&source, target, 1000)
	if miss := floats.Distance(rolling.RawRowView(3999), target.RawRowView(3999), math.Inf(1)); miss > 0.1 {
		t.Errorf("the rolling z-score misses by %v", miss)
	}
}
