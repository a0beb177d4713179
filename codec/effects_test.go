package codec

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

func TestEffectsAreInDeviationsAndTheLargestFirst(t *testing.T) {
	l := mat.NewDense(5, 5, []float64{
		1, 0, 0, 0, 1,
		0, 2, 0, 0, 4,
		0, 0, 1, 0, -8,
		0, 0, 0, 1, 2,
		0, 0, 0, 0, 1,
	})
	m := &Model{
		Features: Features{{Name: "a"}, {Name: "v", Width: 3}, {Name: "z"}}, Map: must(ot.NewLinearMap(make([]float64, 5), l, []float64{-3, 0, 0, 0, 0})),
		Fill: []float64{0, 1, 0, 0, 0}, Deviations: []float64{2, 1, 1, 0, 4},
	}
	none := map[string]float64{}
	wantEqual(t, m.Effects(), []Effect{
		{Feature: "z", Gain: 1, Shift: 1, Mixing: math.Sqrt(5.5), From: map[string]float64{"v[1]": -2, "v[0]": 1, "a": 0.5}},
		{Feature: "a", Gain: 1, Shift: -1.5, From: none},
		{Feature: "v[0]", Gain: 2, Shift: 1, From: none},
		{Feature: "v[1]", Gain: 1, From: none},
		{Feature: "v[2]", Gain: 1, From: none},
	})
}

func TestSlopesAgreeWithDifferences(t *testing.T) {
	const step = 1e-6
	for name, m := range fixtureModels() {
		at := []float64{0.3, -0.7, 0.1}
		slopes := jacobian(m.Map, at)
		for i := range at {
			x := mat.NewDense(2, 3, slices.Concat(at, at))
			x.Set(1, i, at[i]+step)
			m.Map.ApplyTo(x, x)
			for j := range at {
				if want := (x.At(1, j) - x.At(0, j)) / step; math.Abs(slopes.At(i, j)-want) > 1e-4 {
					t.Errorf("%s: the slope of %d in %d is %v, not %v", name, j, i, slopes.At(i, j), want)
				}
			}
		}
		wantEqual(t, len(m.Effects()), 3)
	}
}
