package paired

import (
	"fmt"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

func TestReplicatesAreFoundInAnyOrder(t *testing.T) {
	order := []int{0, 0, 0, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 5}
	for _, noise := range [][2]float64{{0, 0}, {1e-4, 0}, {1e-4, 1e-4}, {0.1, 0.1}} {
		for seed := range 10 {
			s := newInstruments(seed, 20, 0.5, 0.05)
			x, y := s.measure(7)
			x, y = vec.PickRows(x, order), vec.PickRows(y, order)
			x.Add(x, s.normal(len(order), 20, noise[0]))
			y.Add(y, s.normal(len(order), 20, noise[1]))
			if got := fmt.Sprint(Replicates(x, y)); got != "[[0 1 2] [3 8] [4 9] [5 10] [6 11] [7 12 14] [13]]" {
				t.Errorf("noise of %v, seed %d: %s", noise, seed, got)
			}
		}
	}
}

// A baseline that moves from scan to scan leaves no gap between the replicates' distances and the samples'.
func TestNoisyReplicatesAreFoundByTheirLayout(t *testing.T) {
	for _, sample := range []func(int) int{func(i int) int { return i / 3 }, func(i int) int { return i % 10 }} {
		for seed := range 10 {
			s := newInstruments(seed, 20, 0, 0)
			var sides [2]*mat.Dense
			for side := range sides {
				sides[side] = s.normal(30, 1, 1)
				sides[side].Apply(func(i, _ int, v float64) float64 { return v + float64(sample(i)*7%10) }, sides[side])
			}
			if got := Replicates(sides[0], sides[1]); fmt.Sprint(got) != fmt.Sprint(members(30, sample)) {
				t.Errorf("seed %d: %v", seed, got)
			}
		}
	}
}

func TestASortedSeriesOrConstantReadingsAreNoReplicates(t *testing.T) {
	s := newInstruments(1, 1, 0, 0)
	x, y := s.normal(24, 1, 0.1), s.normal(24, 1, 0.1)
	for i := range 24 {
		x.Set(i, 0, x.At(i, 0)+float64(i))
		y.Set(i, 0, y.At(i, 0)+float64(2*i))
	}
	if got, constant := Replicates(x, y), Replicates(mat.NewDense(6, 2, nil), mat.NewDense(6, 2, nil)); got != nil || constant != nil {
		t.Errorf("got %v and %v", got, constant)
	}
}

func TestDistinctSamplesAreNoReplicates(t *testing.T) {
	for name, spoil := range map[string]func(s instruments, x, y *mat.Dense){
		"scattered": func(instruments, *mat.Dense, *mat.Dense) {},
		"in tight classes, with reversed sensors": func(_ instruments, x, y *mat.Dense) {
			x.Apply(func(i, f int, v float64) float64 { return (v + float64(i%4*100)) * float64(f%2*2-1) }, x)
			y.Apply(func(i, _ int, v float64) float64 { return v + float64(i%4*100) }, y)
		},
		"wrongly paired": func(s instruments, _, y *mat.Dense) {
			_, other := s.measure(y.RawMatrix().Rows)
			y.Copy(other)
		},
	} {
		found := 0
		for seed := range 100 {
			s := newInstruments(seed, []int{1, 2, 8, 30}[seed%4], 0.5, 0.05)
			x, y := s.measure([]int{8, 12, 20, 40, 100}[seed%5])
			if spoil(s, x, y); Replicates(x, y) != nil {
				found++
			}
		}
		if t.Logf("%s: %d of 100", name, found); found > 3 {
			t.Errorf("%s: replicates in %d of 100", name, found)
		}
	}
}
