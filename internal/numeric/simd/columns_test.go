package simd

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestColumnAffineHasTheBitsOfAffine(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for _, d := range []int{2, 7, 16, 33} {
			centre, w, offset := normals(rng, d), fenced(t, rng, d, d), normals(rng, d)
			w.SetRow(1, make([]float64, d))
			a := NewColumnAffine(centre, w, offset)
			for _, n := range []int{1, 8, 13, batchRows, 2*batchRows + 5} {
				x, want, got := fenced(t, rng, d, n), mat.NewDense(n, d, nil), fenced(t, rng, d, n)
				NewAffine(centre, w, offset).Apply(want, mat.DenseCopyOf(x.T()))
				var columns [][]float64
				for k := range d {
					columns = append(columns, x.RawRowView(k))
				}
				apply := func() bool { return a.Apply(got.RawMatrix().Data, got.RawMatrix().Stride, columns) }
				if !apply() || !mat.Equal(got.T(), want) {
					t.Fatalf("%d rows of %d features: the images differ", n, d)
				}
				if columns[1][n-1] = math.Inf(1); apply() {
					t.Fatalf("%d rows of %d features: an infinity with no weight passed", n, d)
				}
			}
		}
		if NewColumnAffine(nil, mat.NewDense(2, 2, []float64{2, 0, 0, 3}), nil) != nil {
			t.Error("a diagonal map was taken for a product")
		}
	})
}
