package minibatch

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestAReferenceGivesItsDeviationsAndABoundedSampleOfItsRows(t *testing.T) {
	for features, want := range map[int]int{3: 1024, 1024: 256} {
		rng, x := newRand(1), mat.NewDense(1500, features, nil)
		x.Apply(func(_, f int, _ float64) float64 { return 100 + float64(f%3)*rng.NormFloat64() }, x)
		x.Set(7, 1, 1e9)
		r := NewReference(Defaults(), features)
		r.Add(Rows{X: x})
		if got := r.Deviations(Defaults())[:3]; !floats.EqualApprox(got, []float64{0, 1, 2}, 0.1) {
			t.Errorf("%d features: the deviations start with %v", features, got)
		}
		rows, units := r.Sample(Defaults())
		if n, _ := rows.Dims(); n > want || n < want*9/10 || len(units) != features {
			t.Errorf("%d features: the sample has %d rows and %d units", features, n, len(units))
		}
		nearest := math.Inf(1)
		for i := range 1500 {
			nearest = min(nearest, floats.Distance(x.RawRowView(i), rows.RawRowView(want/2), 2))
		}
		if nearest > 1e-9 {
			t.Errorf("%d features: a row of the sample is %v from any of the target", features, nearest)
		}
	}
}
