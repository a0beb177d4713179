package loss_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot/loss"
)

func TestSoftmaxKnownValues(t *testing.T) {
	p := mat.NewDense(3, 3, []float64{0, 2 * math.Ln2, 2 * math.Log(5), 1e300, 1e300, -1e300, 7, math.Inf(-1), 7})
	loss.SoftmaxTo(p, p, 2)
	if want := mat.NewDense(3, 3, []float64{0.125, 0.25, 0.625, 0.5, 0.5, 0, 0.5, 0, 0.5}); !mat.EqualApprox(p, want, 1e-15) {
		t.Errorf("got %v", mat.Formatted(p))
	}
	checkPanics(t, map[string]func(){
		"temperature 0":   func() { loss.SoftmaxTo(p, p, 0) },
		"temperature NaN": func() { loss.SoftmaxGradientTo(p, p, p, math.NaN()) },
		"dst is 1 by 3":   func() { loss.SoftmaxTo(mat.NewDense(1, 3, nil), p, 1) },
	})
}

func TestGumbelSoftmaxDrawsFromTheSoftmax(t *testing.T) {
	const draws = 40000
	want, shares, sharpness := []float64{0.1, 0.2, 0.7}, make([]float64, 3), 0.0
	p := mat.NewDense(draws, 3, nil)
	p.Apply(func(_, k int, _ float64) float64 { return math.Log(want[k]) }, p)
	loss.GumbelSoftmaxTo(p, p, 0.01, rand.New(rand.NewPCG(6, 6)))
	for i := range draws {
		shares[floats.MaxIdx(p.RawRowView(i))] += 1.0 / draws
		sharpness += floats.Max(p.RawRowView(i)) / draws
	}
	if !floats.EqualApprox(shares, want, 0.01) || sharpness < 0.99 {
		t.Errorf("drew the classes in shares %v, want %v; the mean greatest entry is %v", shares, want, sharpness)
	}
}

func TestSoftmaxGradientEqualsFiniteDifferences(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	logits, weights, p := drawn(3, 5, rng.NormFloat64), drawn(3, 5, rng.NormFloat64), mat.NewDense(3, 5, nil)
	for _, forward := range []func(){
		func() { loss.SoftmaxTo(p, logits, 2.5) },
		func() { loss.GumbelSoftmaxTo(p, logits, 2.5, rand.New(rand.NewPCG(8, 8))) },
	} {
		forward()
		gradient := mat.DenseCopyOf(weights)
		loss.SoftmaxGradientTo(gradient, p, gradient, 2.5)
		checkGradient(t, gradient.RawMatrix().Data, logits.RawMatrix().Data, func() float64 {
			forward()
			return floats.Dot(p.RawMatrix().Data, weights.RawMatrix().Data)
		})
	}
}

func TestAnnealedTemperature(t *testing.T) {
	for epoch, want := range []float64{5, 4.5, 4, 3.5, 3, 2.5, 2, 1.5, 1, 1, 1} {
		if got := loss.AnnealedTemperature(epoch); got != want {
			t.Errorf("epoch %d: got %v, want %v", epoch, got, want)
		}
	}
}
