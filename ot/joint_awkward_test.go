package ot

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

func rescaled(m *mat.Dense, scale, offset float64) *mat.Dense {
	rows, cols := m.Dims()
	return matrixOf(rows, cols, func(i, j int) float64 { return m.At(i, j)*scale + offset })
}

// A target that is the source stretched along each feature has a known map, on
// any data. The rows are reversed so that the coupling must be found.
func TestJointRecoversAStretchOfAwkwardData(t *testing.T) {
	plain := normalMatrix(seededRand(6), 30, 3)
	with := func(value func(i, j int) float64) *mat.Dense { return matrixOf(30, 3, value) }
	for name, c := range map[string]struct {
		x    *mat.Dense
		unit float64
	}{
		"duplicate rows":   {with(func(i, j int) float64 { return plain.At(i%7, j) }), 1},
		"constant feature": {with(func(i, j int) float64 { return []float64{plain.At(i, 0), 5, plain.At(i, 2)}[j] }), 1},
		"repeated feature": {with(func(i, j int) float64 { return plain.At(i, j%2) }), 1},
		"mixed scales":     {with(func(i, j int) float64 { return plain.At(i, j) * []float64{1e6, 1, 1e-3}[j] }), 1e6},
		"scaled by 1e6":    {rescaled(plain, 1e6, 0), 1e6},
		"scaled by 1e-6":   {rescaled(plain, 1e-6, 0), 1e-6},
		"offset by 1e9":    {rescaled(plain, 1, 1e9), 1},
	} {
		want := with(func(i, j int) float64 { return c.x.At(i, j) * []float64{1.5, 1.2, 1.1}[j] })
		s := Samples{Source: c.x, Target: with(func(i, j int) float64 { return want.At(29-i, j) })}
		for variant, j := range jointVariants {
			t.Run(name+"/"+variant, func(t *testing.T) {
				j.LambdaMap = 1e-6 * min(1, c.unit*c.unit)
				if j.Kernel {
					j.LambdaMap, j.Sigma = 1e-12, c.unit/100
				}
				got := mustFitJointly(t, j, s)
				if got.Status != Converged {
					t.Error(got.Status)
				}
				requireNearImages(t, imagesUnder(got.Map, c.x), want, 0.02*c.unit)
			})
		}
	}
}

func TestJointDefaultsFollowTheData(t *testing.T) {
	rng := seededRand(7)
	x, y := normalMatrix(rng, 30, 3), rescaled(normalMatrix(rng, 24, 3), 2, 1)
	for variant, j := range jointVariants {
		j.Tolerance, j.MaxIterations = 1e-9, 200
		want := imagesUnder(mustFitJointly(t, j, Samples{Source: x, Target: y}).Map, x)
		for _, c := range []struct{ scale, source, target float64 }{{1e6, 0, 0}, {1e-6, 0, 0}, {1, 1e9, 1e9}, {1, 1e9, 0}, {1, 0, -1e9}} {
			if j.NoBias && c.scale == 1 {
				continue // without a bias, an offset makes it another problem
			}
			t.Run(variant, func(t *testing.T) {
				s := Samples{Source: rescaled(x, c.scale, c.source), Target: rescaled(y, c.scale, c.target)}
				requireNearImages(t, imagesUnder(mustFitJointly(t, j, s).Map, s.Source), rescaled(want, c.scale, c.target), 1e-3*c.scale)
			})
		}
	}
}

// Lambdas meant for unit features are minute beside large ones. The fit may
// then run out of iterations, but its map must be near the limit of small lambdas.
func TestJointWithMinuteLambdas(t *testing.T) {
	rng := seededRand(8)
	x, y := normalMatrix(rng, 30, 2), normalMatrix(rng, 30, 2)
	limit := mustFitJointly(t, Joint{LambdaGamma: 1e-4, LambdaMap: 1e-5, MaxIterations: 200}, Samples{Source: x, Target: y})
	s := Samples{Source: rescaled(x, 1e6, 0), Target: rescaled(y, 1e6, 0)}
	got := mustFitJointly(t, Joint{LambdaGamma: 1, LambdaMap: 0.1}, s)
	requireNearImages(t, rescaled(imagesUnder(got.Map, s.Source), 1e-6, 0), imagesUnder(limit.Map, x), 0.1)
}

func TestJointOnASingleRowOrValue(t *testing.T) {
	one, other := mat.NewDense(1, 2, []float64{1, 2}), mat.NewDense(1, 2, []float64{5, -3})
	same := func(row *mat.Dense) *mat.Dense { return vec.PickRows(row, make([]int, 4)) }
	spread := mat.NewDense(2, 2, []float64{4, -2, 6, -4})
	for name, s := range map[string]Samples{
		"one row a side":    {Source: one, Target: other},
		"one source row":    {Source: one, Target: spread},
		"one value a side":  {Source: same(one), Target: same(other)},
		"one source value":  {Source: same(one), Target: spread},
		"already in place":  {Source: other, Target: other},
		"a cost of nothing": {Source: same(one), Target: spread, Cost: mat.NewDense(4, 2, nil)},
	} {
		for variant, j := range jointVariants {
			t.Run(name+"/"+variant, func(t *testing.T) {
				j.LambdaMap = 1e-6
				got := mustFitJointly(t, j, s)
				if got.Status != Converged || math.IsNaN(got.Objective) {
					t.Errorf("%v at %v", got.Status, got.Objective)
				}
				requireNearImages(t, imagesUnder(got.Map, vec.PickRows(s.Source, []int{0})), other, 1e-4)
			})
		}
	}
}

func TestJointWithExtremeSettingsIsFiniteOrRefused(t *testing.T) {
	rng, fitted := seededRand(9), 0
	extreme := func(powers ...int) float64 { return math.Pow10(powers[rng.IntN(len(powers))]) }
	setting := func() float64 { return extreme(-323, -300, -30, -8, 0, 0, 8, 30, 300, 308) }
	for range 600 {
		d := 1 + rng.IntN(8)
		side := func() (*mat.Dense, []float64) {
			weights := make([]float64, 1+rng.IntN(6))
			for i := range weights {
				weights[i] = extreme(0, 0, 0, 0, 0, -12, -300)
			}
			return rescaled(normalMatrix(rng, len(weights), d), extreme(-200, -50, 0, 0, 6, 50), extreme(-400, -400, 9)), weights
		}
		var s Samples
		s.Source, s.SourceWeights = side()
		s.Target, s.TargetWeights = side()
		j := Joint{Kernel: rng.IntN(2) == 0, NoBias: rng.IntN(2) == 0, LambdaGamma: setting(), LambdaMap: setting(), Sigma: setting(), MaxIterations: 6}
		if _, err := j.Fit(t.Context(), s); err != nil {
			continue
		}
		fitted++
		if got := mustFitJointly(t, j, s); firstNonFinite(append(got.Trace, got.Gap)) >= 0 {
			t.Fatalf("%+v: trace %v, gap %v", j, got.Trace, got.Gap)
		}
	}
	if fitted < 200 {
		t.Errorf("only %d of 600 were fitted", fitted)
	}
}
