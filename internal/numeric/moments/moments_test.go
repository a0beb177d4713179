package moments

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func noise(rng *rand.Rand, rows, cols int, offset float64) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return offset + rng.NormFloat64() }, m)
	return m
}

func TestMergedAndFadedSplitsEqualOneWeightedSample(t *testing.T) {
	for _, offset := range []float64{0, 1e9} {
		rng := rand.New(rand.NewPCG(1, 1))
		all, weights := noise(rng, 60, 5, offset), make([]float64, 60)
		for i := range weights {
			weights[i] = float64(i % 4)
		}
		split := func(first, end int) *Moments {
			m := New(3, 2)
			m.Add(all.Slice(first, end, 0, 3).(*mat.Dense), all.Slice(first, end, 3, 5).(*mat.Dense), weights[first:end])
			return m
		}
		m := split(0, 1) // no weight at all
		m.Merge(split(1, 20), 1)
		m.Fade(0.5)
		m = m.Clone()
		m.Merge(split(20, 60), 3)
		floats.Scale(0.5, weights[:20])
		floats.Scale(3, weights[20:])

		var want mat.SymDense
		stat.CovarianceMatrix(&want, all, weights)
		want.ScaleSym(floats.Sum(weights)-1, &want)
		var got mat.Dense
		got.Augment(m.XX, m.XB)
		if m.Weight != floats.Sum(weights) || !mat.EqualApprox(&got, mat.DenseCopyOf(&want).Slice(0, 3, 0, 5), 1e-12+1e-13*offset) {
			t.Errorf("offset %g: weight %v, co-moments\n%v\nwant\n%v", offset, m.Weight, mat.Formatted(&got), mat.Formatted(&want))
		}
		if mean := stat.Mean(mat.Col(nil, 4, all), weights); math.Abs(m.MeanB[1]-mean) > 1e-14*(1+offset) {
			t.Errorf("offset %g: mean %v, want %v", offset, m.MeanB[1], mean)
		}
	}
}

func residuals(fit Affine, x, b *mat.Dense) (centred, r *mat.Dense) {
	centred, r = mat.DenseCopyOf(x), new(mat.Dense)
	centred.Apply(func(_, f int, v float64) float64 { return v - fit.Centre[f] }, x)
	r.Mul(centred, fit.L)
	r.Apply(func(i, f int, v float64) float64 { return v + (fit.Offset[f] - b.At(i, f)) }, r)
	return centred, r
}

func TestRidgeZeroesTheGradient(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	x, b := noise(rng, 30, 4, 5), noise(rng, 30, 3, -2)
	prior := Affine{noise(rng, 1, 4, 0).RawRowView(0), noise(rng, 4, 3, 0), noise(rng, 1, 3, 0).RawRowView(0)}
	var penalty mat.SymDense
	penalty.SymOuterK(3, noise(rng, 4, 2, 0))
	m := New(4, 3)
	m.Add(x, b, nil)
	for _, bias := range []bool{false, true} {
		fit, err := m.Ridge(prior, &penalty, bias)
		if err != nil {
			t.Fatal(err)
		}
		centred, r := residuals(fit, x, b)
		var gradient, change, pull mat.Dense
		gradient.Mul(centred.T(), r)
		change.Sub(fit.L, prior.L)
		pull.Mul(&penalty, &change)
		if gradient.Add(&gradient, &pull); !(mat.Norm(&gradient, 1) < 1e-9) {
			t.Errorf("bias %v: the gradient has norm %g", bias, mat.Norm(&gradient, 1))
		}
		pinned := floats.Equal(fit.Centre, prior.Centre) && floats.Equal(fit.Offset, prior.Offset)
		if bias && math.Abs(mat.Sum(r)) > 1e-10 || pinned == bias {
			t.Errorf("bias %v: residuals sum to %g, pinned %v", bias, mat.Sum(r), pinned)
		}
	}
}

func TestRidgeCopesWithAwkwardFeatures(t *testing.T) {
	// The features are constant, huge, far from the origin, and the same twice.
	x := noise(rand.New(rand.NewPCG(3, 3)), 40, 5, 0)
	x.Apply(func(i, f int, v float64) float64 { return []float64{0.1, 1e6 * v, 1e9 + v, v, x.At(i, 3)}[f] }, x)
	b := mat.NewDense(40, 1, nil)
	b.Apply(func(i, _ int, _ float64) float64 { return 7*0.1 + 1e-6*x.At(i, 1) + 2*x.At(i, 2) + x.At(i, 3) }, b)
	prior := Affine{make([]float64, 5), mat.NewDense(5, 1, []float64{7, 0, 0, 0, 0}), []float64{0}}
	m := New(5, 1)
	m.Add(x, b, nil)
	for _, bias := range []bool{false, true} {
		fit, err := m.Ridge(prior, mat.NewDiagDense(5, nil), bias)
		if err != nil {
			t.Fatal(err)
		}
		if _, r := residuals(fit, x, b); !(mat.Norm(r, math.Inf(1)) < 1e-5) || math.Abs(fit.L.At(0, 0)-7) > 1e-3 {
			t.Errorf("bias %v: L = %v leaves residuals of %g", bias, fit.L.RawMatrix().Data, mat.Norm(r, math.Inf(1)))
		}
	}
	m.XB.Set(1, 0, math.NaN())
	if _, err := m.Ridge(prior, mat.NewDiagDense(5, nil), true); err == nil {
		t.Error("a NaN gave no error")
	}
}
