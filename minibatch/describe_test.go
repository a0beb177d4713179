package minibatch

import (
	"errors"
	"math"
	"slices"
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

func TestAStoredReferenceKeepsItsKeysInOrder(t *testing.T) {
	s, rows := Defaults(), Rows{X: noise(100, 16, 1)}
	rows.Keys = slices.Concat(slices.Repeat([]string{"a"}, 60), slices.Repeat([]string{"b"}, 40))
	rows.X.Set(99, 3, -9999)
	written, read := NewReference(s, 16), new(Reference)
	written.Add(rows)
	data, err := written.MarshalBinary()
	if err := errors.Join(err, read.UnmarshalBinary(data)); err != nil {
		t.Fatal(err)
	}
	if fair := read.Fair(s); !slices.Equal(fair.Keys, rows.Keys[:99]) || !mat.Equal(fair.X, rows.X.Slice(0, 99, 0, 16)) {
		t.Errorf("the keys are %v", fair.Keys)
	}
	if sound := read.Sound(s, rows.X); len(sound) != 99 || slices.Contains(sound, 99) {
		t.Errorf("the sound rows are %v", sound)
	}
}
