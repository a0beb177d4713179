package minibatch_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

// gaussianSensors draws rows whose feature j has the standard deviation 2 + j mod 3.
func gaussianSensors(rng *rand.Rand, rows, features int) *mat.Dense {
	x := mat.NewDense(rows, features, nil)
	x.Apply(func(_, j int, _ float64) float64 { return 50 + float64(2+j%3)*rng.NormFloat64() }, x)
	return x
}

// measureOffset measures rows whose second feature reads 2.5 deviations high, once
// spoil has had them, under a map that corrects that and mixes in the first feature.
func measureOffset(features int, spoil func(rng *rand.Rand, row []float64)) minibatch.Figures {
	rng, s := seeded(1), minibatch.Defaults()
	reference := minibatch.NewReference(s, features)
	reference.Add(minibatch.Rows{X: gaussianSensors(rng, 2000, features)})
	raw := gaussianSensors(rng, 512, features)
	mapped := mat.DenseCopyOf(raw)
	for i := range 512 {
		x, y := raw.RawRowView(i), mapped.RawRowView(i)
		x[1] += 2.5 * 3
		spoil(rng, x)
		copy(y, x)
		y[1] += 0.1*(x[0]-50) - 2.5*3
	}
	return reference.Measure(s, raw, mapped)
}

func TestFiguresAreThoseOfTheUsualRows(t *testing.T) {
	sometimes := func(share float64, value func(*rand.Rand) float64) func(*rand.Rand, []float64) {
		return func(rng *rand.Rand, row []float64) {
			if rng.Float64() < share {
				row[0] = value(rng)
			}
		}
	}
	code := func(v float64) func(*rand.Rand) float64 { return func(*rand.Rand) float64 { return v } }
	for name, c := range map[string]struct {
		share float64
		value func(*rand.Rand) float64
	}{
		"clean":               {0, nil},
		"a code in 30%":       {0.3, code(-9999)},
		"a code in 80%":       {0.8, code(-9999)},
		"a dropout to zero":   {0.3, code(0)},
		"spikes of all sizes": {0.1, func(rng *rand.Rand) float64 { return math.Pow(10, 3+300*rng.Float64()) }},
	} {
		f := measureOffset(4, sometimes(c.share, c.value))
		near := func(figure string, got, want, slack float64) {
			if !(math.Abs(got-want) <= slack) {
				t.Errorf("%s: %s is %v, want %v", name, figure, got, want)
			}
		}
		near("the shift of the high feature", f.Shift[1], -2.5, 0.15)
		near("the shift of another", f.Shift[2], 0, 0)
		near("moved", f.Moved, 2.5/2, 0.1)
		near("outside", f.Outside, c.share, 0.06)
		near("the drift after", f.DriftAfter, 1, 0.15)
		near("the drift before", f.DriftBefore, 1.9, 0.4)
	}
}

func TestFiguresCountAFeatureThatIsFarOffAsAWhole(t *testing.T) {
	// Its own spread is wide too, so a limit in the target's deviations alone would keep only the middle rows.
	f := measureOffset(4, func(rng *rand.Rand, row []float64) { row[0] = 1050 + 300*rng.ExpFloat64() })
	if want := 0.1*1300/3 - 2.5; math.Abs(f.Shift[1]-want) > 2 {
		t.Errorf("the shift is %v, want %v", f.Shift[1], want)
	}
}

func TestFiguresExistWhenEveryRowHasASpike(t *testing.T) {
	f := measureOffset(64, func(rng *rand.Rand, row []float64) { row[2+rng.IntN(62)] = 1e4 * (1 + rng.Float64()) })
	if !(math.Abs(f.Shift[1]+2.5) < 0.15) {
		t.Errorf("the shift is %v", f.Shift[1])
	}
}
