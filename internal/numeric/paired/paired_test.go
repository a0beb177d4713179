package paired

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

// instruments read four substances. The source's readings are the target's, distorted.
type instruments struct {
	rng                    *rand.Rand
	signatures, distortion *mat.Dense
}

func (s instruments) normal(rows, columns int, deviation float64) *mat.Dense {
	x := mat.NewDense(rows, columns, nil)
	x.Apply(func(int, int, float64) float64 { return deviation * s.rng.NormFloat64() }, x)
	return x
}

func newInstruments(seed, d int, gains, crossTalk float64) instruments {
	s := instruments{rng: rand.New(rand.NewPCG(uint64(seed), 0))}
	s.signatures, s.distortion = s.normal(4, d, 1), s.normal(d, d, crossTalk)
	for f := range d {
		s.distortion.Set(f, f, 1+gains*(2*s.rng.Float64()-1))
	}
	return s
}

// measure draws n samples, with the amounts of the substances multiplied by stretch.
func (s instruments) measure(n int, stretch ...float64) (x, y *mat.Dense) {
	_, d := s.signatures.Dims()
	amounts := s.normal(n, 4, 1)
	if x, y = new(mat.Dense), new(mat.Dense); stretch != nil {
		amounts.Apply(func(_, k int, v float64) float64 { return (v + 1) * stretch[k] }, amounts)
	}
	y.Mul(amounts, s.signatures)
	y.Add(y, s.normal(n, d, 0.3))
	x.Mul(y, s.distortion)
	x.Apply(func(_, _ int, v float64) float64 { return v + 1e6 + 0.05*s.rng.NormFloat64() }, x)
	return x, y
}

// miss is a map's root mean square error on new samples.
func (s instruments) miss(t ot.Map) float64 {
	x, y := s.measure(200)
	return (&metric{weights: inverseDeviations(y)}).rms(misses(t, x, y))
}

func mustFit(t *testing.T, x, y *mat.Dense, u Unpaired) Result {
	t.Helper()
	fit, err := Fit(t.Context(), x, y, u)
	if err != nil {
		t.Fatal(err)
	}
	return fit
}

func TestLeaveOneOutEqualsARefit(t *testing.T) {
	const n, pull = 7, 0.03
	for _, d := range []int{3, 20} {
		s := newInstruments(1, d, 0.5, 0.1)
		x, y := s.measure(n)
		all, _ := newRidge(x, y)
		given := prior{matrix: s.normal(d, d, 1)}
		for i := range n {
			others := slices.Delete(all.all(), i, i+1)
			rest, _ := newRidge(vec.PickRows(x, others), vec.PickRows(y, others))
			// The refit keeps the units and the penalty of all pairs.
			rest.weights = all.weights
			if err := rest.project(); err != nil {
				t.Fatal(err)
			}
			for k, p := range append(all.ownPriors(), given) {
				refit, _ := rest.solve(append(rest.ownPriors(), given)[k], pull*n/(n-1))
				want, got := misses(refit, vec.PickRows(x, []int{i}), vec.PickRows(y, []int{i})), all.leaveOut([]int{i}, pull).errors(p)
				if !mat.EqualApprox(got, want, 1e-7) {
					t.Fatalf("%d features, pair %d, prior %q: got %v, want %v", d, i, p.name, got, want)
				}
			}
		}
	}
}

func TestTheMapIsAsSimpleAsTheInstrumentsAllow(t *testing.T) {
	const seeds = 6
	for name, c := range map[string]struct {
		pairs, features        int
		gains, crossTalk, most float64
	}{
		"an offset from three pairs":     {3, 8, 0, 0, 0.05},
		"gains from five":                {5, 8, 0.5, 0, 0.06},
		"gains, with many features":      {8, 60, 0.5, 0, 0.05},
		"cross-talk":                     {20, 8, 0.5, 0.15, 0.07},
		"reversed and unrelated sensors": {30, 4, 2, 1, 0.06},
	} {
		var miss, claimed float64
		for seed := range seeds {
			s := newInstruments(seed, c.features, c.gains, c.crossTalk)
			x, y := s.measure(c.pairs)
			fit := mustFit(t, x, y, Unpaired{})
			if miss, claimed = miss+s.miss(fit.Map)/seeds, claimed+fit.Error/seeds; fit.Outliers != nil {
				t.Errorf("%s, seed %d: left out %v", name, seed, fit.Outliers)
			}
		}
		if honest := claimed > miss/1.5 && (claimed < 1.5*miss || c.pairs < 8); miss > c.most || !honest {
			t.Errorf("%s: the error is %.3f, and %.3f was claimed", name, miss, claimed)
		}
	}
}

func TestUnpairedRowsHelpOnlyIfTheyAreOfOnePopulation(t *testing.T) {
	var alone, same, different float64
	for seed := range 30 {
		s := newInstruments(seed, 8, 0.5, 0.15)
		x, y := s.measure(3)
		with := func(stretch ...float64) float64 {
			source, _ := s.measure(400, stretch...)
			_, target := s.measure(400)
			gaussian, _ := ot.FitGaussianMap(source, target, 0)
			return s.miss(mustFit(t, x, y, Unpaired{target, []Prior{{"unpaired", gaussian}}}).Map)
		}
		alone, same, different = alone+s.miss(mustFit(t, x, y, Unpaired{}).Map), same+with(), different+with(2, 0.5, 1.3, 0.3)
	}
	t.Logf("mean errors: %.2f from the pairs alone, %.2f with one population, %.2f with two", alone/30, same/30, different/30)
	if same > 0.6*alone || different > 1.1*alone {
		t.Error("the unpaired rows do not help, or do harm")
	}
}

func TestSwappedStandardsAreLeftOut(t *testing.T) {
	for _, c := range []struct {
		pairs            int
		gains, crossTalk float64
	}{{7, 0, 0}, {10, 0.5, 0}, {20, 0.5, 0.15}} {
		found := 0
		for seed := range 10 {
			x, y := newInstruments(seed, 8, c.gains, c.crossTalk).measure(c.pairs)
			order := spread(c.pairs, c.pairs)
			order[1], order[4] = 4, 1
			o := mustFit(t, x, vec.PickRows(y, order), Unpaired{}).Outliers
			if len(o) == 2 && o[0].Pair*o[1].Pair == 4 && o[0].Nearest == o[1].Pair {
				found++
			}
		}
		if found < 9 {
			t.Errorf("%+v: found %d swaps of 10", c, found)
		}
	}
}

func TestASpanStandardIsNoOutlier(t *testing.T) {
	x := mat.NewDense(7, 1, []float64{0, 0.1, 0.05, 0.12, 0.02, 0.07, 100})
	y := mat.NewDense(7, 1, []float64{0.1, 0.02, 0.13, 0.08, 0, 0.04, 130})
	if fit := mustFit(t, x, y, Unpaired{}); fit.Outliers != nil {
		t.Errorf("left out %v", fit.Outliers)
	}
}

func TestConstantReadingsGetAnOffset(t *testing.T) {
	x, y := mat.NewDense(3, 2, []float64{0.1, 7, 0.1, 7, 0.1, 7}), mat.NewDense(3, 2, []float64{0.3, 1, 0.3, 1, 0.3, 1})
	fit := mustFit(t, x, y, Unpaired{})
	if miss := misses(fit.Map, x, y).Norm(2); miss != 0 || !math.IsInf(fit.Pull, 1) {
		t.Errorf("the map misses by %v, with a pull of %v", miss, fit.Pull)
	}
}
