package joint

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

func random(rng *rand.Rand, rows, cols int) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, m)
	return m
}

// Both ways to a spectrum, on tall, wide and rank-deficient features, must solve
// the normal equations Xᵀ(X·β − D) + Penalty·β = 0.
func TestRidgeSolvesTheNormalEquations(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, x := range []*mat.Dense{random(rng, 9, 4), random(rng, 4, 9), Mul(random(rng, 7, 2), random(rng, 2, 5))} {
		for _, floor := range []float64{1, 0} {
			spectrum, err := Decompose(x, floor)
			if err != nil {
				t.Fatal(err)
			}
			ridge, d := Ridge{spectrum, 0.3}, random(rng, x.RawMatrix().Rows, 3)
			beta := Mul(ridge.W, ridge.Coefficients(d))
			residual := Mul(x, beta)
			residual.Sub(d, residual)
			var penalised mat.Dense
			penalised.Scale(ridge.Penalty, beta)
			for name, pair := range map[string][2]*mat.Dense{
				"normal equations": {mulTransA(x, residual), &penalised},
				"dual":             {mulTransA(x, ridge.Dual(d)), beta},
				"M":                {ridge.power(ridge.power(mat.DenseCopyOf(d), 0.5), 0.5), residual},
			} {
				if !mat.EqualApprox(pair[0], pair[1], 1e-10) {
					t.Errorf("floor %v: the %s are off", floor, name)
				}
			}
		}
	}
}

func TestFactorStopsAtTheRank(t *testing.T) {
	x := random(rand.New(rand.NewPCG(2, 2)), 20, 3)
	k := mulTransB(x, x)
	f := Factor(k, 1e-9)
	if _, rank := f.Dims(); rank != 3 || !mat.EqualApprox(mulTransB(f, f), k, 1e-9) {
		t.Errorf("rank %d, or not a factor", rank)
	}
}

func TestRestoreMarginalsFromAnySupport(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	unit := func(n int) []float64 {
		v := vec.Each(flat(random(rng, 1, n)), math.Exp)
		return floats.ScaleTo(v, 1/floats.Norm(v, 2), v)
	}
	for trial := range 200 {
		n, m := 1+rng.IntN(9), 1+rng.IntN(9)
		rootA, rootB, plan := unit(n), unit(m), random(rng, n, m)
		plan.Apply(func(_, _ int, v float64) float64 { return max(0, v-float64(trial%4)) }, plan)
		restoreMarginals(plan, rootA, rootB)
		if mat.Min(plan) < 0 || !floats.EqualApprox(SumRows(plan, rootA), rootB, 1e-12) ||
			!floats.EqualApprox(SumRows(mat.DenseCopyOf(plan.T()), rootB), rootA, 1e-12) {
			t.Fatalf("trial %d is not feasible:\n%v", trial, mat.Formatted(plan))
		}
	}
}
