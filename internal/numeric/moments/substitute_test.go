package moments

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

func TestSubstituteAgreesWithLAPACK(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	normals := func(rows, cols int) *mat.Dense {
		m := mat.NewDense(rows, cols, nil)
		m.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, m)
		return m
	}
	for _, n := range []int{1, 11, 12, 13, 24, 50} {
		var normal mat.SymDense
		normal.SymOuterK(1, normals(n, 3*n))
		factor, _ := lapack64.Potrf(normal.RawSymmetric())
		got := normals(n, 9)
		want := mat.DenseCopyOf(got)
		substitute(got, factor)
		if lapack64.Potrs(factor, want.RawMatrix()); !mat.EqualApprox(got, want, 1e-12) {
			t.Errorf("the solutions of %d equations differ", n)
		}
	}
}
