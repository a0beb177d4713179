package minibatch

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func noise(n, features int, seed uint64) *mat.Dense {
	rng, x := rand.New(rand.NewPCG(seed, 0)), mat.NewDense(n, features, nil)
	x.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, x)
	return x
}

func TestWhenRowsCountAsAutocorrelated(t *testing.T) {
	for rho, want := range map[float64]bool{0: false, 0.8: false, 0.93: true, 0.99: true} {
		x := noise(2048, 5, 1)
		for i := 1; i < 2048; i++ {
			for f := range 5 {
				x.Set(i, f, x.At(i, f)+rho*x.At(i-1, f))
			}
		}
		if got := autocorrelated(rowsOf(x)); got != want {
			t.Errorf("autocorrelation %v gives inflations of %.1f", rho, inflations(rowsOf(x)))
		}
	}
}

func TestWhichTargetsGetACovariance(t *testing.T) {
	for _, c := range []struct {
		rows, features int
		want           bool
	}{{32, 16, false}, {100, 16, true}, {1600, 128, true}, {1600, 300, false}} {
		if got := factorCovariance(noise(c.rows, c.features, 2)) != nil; got != c.want {
			t.Errorf("%d rows of %d features: got %v", c.rows, c.features, got)
		}
	}
}

func TestARegionHasEnoughRowsOfTheTargetAndOfAWindow(t *testing.T) {
	for _, n := range []int{160, 2000} {
		regions := len(newRegions(noise(n, 3, 3), rand.New(rand.NewPCG(3, 0))).shares)
		if each := min(n, 2*Defaults().windowRows()) / regions; each < 10 || each > 24 {
			t.Errorf("a target of %d rows has %d regions", n, regions)
		}
	}
}

func TestWhichRepeatedValuesAreCodes(t *testing.T) {
	for name, c := range map[string]struct {
		rows, repeats int
		value         float64
		want          bool
	}{
		"6 deviations out":          {128, 10, 6, true},
		"3.5 deviations out":        {128, 10, 3.5, false},
		"two in 128 rows":           {128, 2, 6, false},
		"four in 128 rows":          {128, 4, 6, true},
		"five in 1,000 rows":        {1000, 5, 7, false},
		"twenty in 1,000 rows":      {1000, 20, 7, true},
		"beside 30 distinct values": {40, 10, 9, true},
		"beside 8 distinct values":  {40, 32, 9, false},
	} {
		x := noise(c.rows, 1, 4)
		x.Apply(func(i, _ int, v float64) float64 {
			if i < c.repeats {
				return c.value
			}
			return max(-2.5+v/1000, min(2.5+v/1000, v))
		}, x)
		s := spreadOf(rowsOf(x), 0)
		if got := slices.Contains(s.repeats, c.value) && s.apart(c.value); got != c.want {
			t.Errorf("%s: got %v from %+v", name, got, s)
		}
	}
	for rows, want := range map[int]bool{8: false, 24: true} {
		if spreads, _ := spreadsOf(rowsOf(noise(rows, 1, 4))); (spreads != nil) != want {
			t.Errorf("%d rows give the spreads %v", rows, spreads)
		}
	}
}

func TestWhenPartnersShowAGain(t *testing.T) {
	for name, c := range map[string]struct{ width, gain, scatter, want float64 }{
		"close partners":   {1, 1.3, 0.3, 1.3},
		"loose partners":   {1, 2, 1.5, 1},
		"a narrow feature": {0.05, 2, 0, 1.07},
		"a slim feature":   {0.3, 2, 0, 1.7},
	} {
		x := noise(2, 1000, 5)
		values, partners := x.RawRowView(0), x.RawRowView(1)
		for i := range values {
			values[i] *= c.width
			partners[i] = c.gain*values[i] + c.scatter*partners[i]
		}
		if got := gainBetween(values, partners); math.Abs(got-c.want) > 0.07 {
			t.Errorf("%s: the gain is %.2f, want %v", name, got, c.want)
		}
	}
}

func TestWhenAShiftKeepsTheRelationsAmongFeatures(t *testing.T) {
	for _, c := range []struct {
		ratio      float64
		held, want bool
	}{{0.6, false, true}, {0.97, false, false}, {0.97, true, true}, {1.1, true, false}} {
		if got := (meanShift{size: 1, ratio: c.ratio}).movedTogether(c.held); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestWhenAWindowIsFair(t *testing.T) {
	for _, c := range []struct {
		usual, distance, deviation float64
		want                       bool
	}{{0.1, 0.13, 0, true}, {0.1, 0.2, 0, false}, {0, 0.03, 0.01, true}, {0, 0.06, 0.01, false}} {
		r := &refitter{g: &Guide{usual: usual{imbalance: c.usual}}}
		if got := r.fair(c.distance, c.deviation); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestWhenTransportIsTriedDuringAHold(t *testing.T) {
	for _, c := range []struct {
		triedAt, clock int64
		want           bool
	}{{-500, 512, true}, {2000, 3000, false}, {2000, 4000, true}, {1e6, 1e6 + 5000, false}, {1e6, 1e6 + 12000, true}} {
		r := &refitter{s: Defaults(), g: &Guide{hold: new(hold), reviewedAt: c.triedAt, clock: c.clock}}
		if got := r.trialDue(); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
