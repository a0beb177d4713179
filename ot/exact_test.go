package ot

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/otstream/otstream/internal/numeric/simd"
)

func seededRand(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 17)) }

func matrixOf(rows, cols int, value func(i, j int) float64) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(i, j int, _ float64) float64 { return value(i, j) }, m)
	return m
}

func normalMatrix(rng *rand.Rand, rows, cols int) *mat.Dense {
	return matrixOf(rows, cols, func(int, int) float64 { return rng.NormFloat64() })
}

func costBetween(x, y *mat.Dense) *mat.Dense {
	cost := mat.NewDense(x.RawMatrix().Rows, y.RawMatrix().Rows, nil)
	SquaredDistancesTo(cost, x, y)
	return cost
}

// clusteredCost is the cost between two samples of six clusters, the second shifted.
func clusteredCost(rng *rand.Rand, n, m, d int) *mat.Dense {
	centres := normalMatrix(rng, 6, d)
	sample := func(rows int, shift float64) *mat.Dense {
		x := normalMatrix(rng, rows, d)
		for i := range rows {
			floats.AddScaled(x.RawRowView(i), 3, centres.RawRowView(rng.IntN(6)))
			floats.AddConst(shift, x.RawRowView(i))
		}
		return x
	}
	return costBetween(sample(n, 0), sample(m, 1))
}

// costFamilies are the kinds of cost matrix that trouble solvers.
var costFamilies = map[string]func(rng *rand.Rand, n, m int) *mat.Dense{
	"clusters": func(rng *rand.Rand, n, m int) *mat.Dense { return clusteredCost(rng, n, m, 4) },
	"line":     func(rng *rand.Rand, n, m int) *mat.Dense { return clusteredCost(rng, n, m, 1) },
	"signed":   normalMatrix,
	"constant": func(_ *rand.Rand, n, m int) *mat.Dense { return matrixOf(n, m, func(int, int) float64 { return 0.1 }) },
	"product": func(_ *rand.Rand, n, m int) *mat.Dense {
		return matrixOf(n, m, func(i, j int) float64 { return float64(i * j) })
	},
	"ties": func(rng *rand.Rand, n, m int) *mat.Dense {
		return matrixOf(n, m, func(int, int) float64 { return float64(rng.IntN(3)) })
	},
	"duplicate rows": func(rng *rand.Rand, n, m int) *mat.Dense {
		few := clusteredCost(rng, 4, 5, 3)
		return matrixOf(n, m, func(i, j int) float64 { return few.At(i%4, j%5) })
	},
	"offset": func(rng *rand.Rand, n, m int) *mat.Dense {
		return matrixOf(n, m, func(int, int) float64 { return 1e9 + rng.Float64() })
	},
	"tiny": func(rng *rand.Rand, n, m int) *mat.Dense {
		return matrixOf(n, m, func(int, int) float64 { return 1e-200 * rng.Float64() })
	},
	"forbidden pairs": func(rng *rand.Rand, n, m int) *mat.Dense {
		return matrixOf(n, m, func(i, j int) float64 { return rng.Float64() + 1e6*float64(min(1, (i+j)%3)) })
	},
	"outlier": func(rng *rand.Rand, n, m int) *mat.Dense {
		x := normalMatrix(rng, n, 2)
		x.Set(0, 0, 1e5)
		return costBetween(x, normalMatrix(rng, m, 2))
	},
}

// someWeights returns random weights, of which about the given share are zero.
func someWeights(rng *rand.Rand, n int, zeros float64) []float64 {
	w := make([]float64, n)
	for i := range w {
		if rng.Float64() >= zeros {
			w[i] = 0.1 + rng.Float64()
		}
	}
	w[rng.IntN(n)] = 1
	return w
}

func requireMarginals(t *testing.T, c *Coupling, a, b []float64, tolerance float64) {
	t.Helper()
	source, target := c.Marginals()
	for _, side := range [][2][]float64{{source, a}, {target, b}} {
		got, want := side[0], slices.Clone(side[1])
		if want == nil {
			want = slices.Repeat([]float64{1}, len(got))
		}
		floats.Scale(1/floats.Sum(want), want)
		if miss := floats.Distance(got, want, 1); !(miss <= tolerance) {
			t.Fatalf("a marginal is off by %g", miss)
		}
	}
}

// requireOptimal checks the certificate: feasible coupling, feasible duals, no slack under any mass.
func requireOptimal(t *testing.T, s Solution, err error, cost *mat.Dense, a, b []float64) {
	t.Helper()
	if err != nil || s.Status != Converged {
		t.Fatalf("status %v, error %v", s.Status, err)
	}
	requireMarginals(t, s.Coupling, a, b, 1e-13)
	tolerance := 1e-12 * max(mat.Max(cost), -mat.Min(cost))
	for i, u := range s.SourceDuals {
		for j, v := range s.TargetDuals {
			if slack := cost.At(i, j) - u - v; !(slack >= -tolerance) {
				t.Fatalf("duals exceed cost (%d, %d) by %g", i, j, -slack)
			}
		}
	}
	for e := range s.Coupling.NonZeros() {
		if slack := cost.At(e.Source, e.Target) - s.SourceDuals[e.Source] - s.TargetDuals[e.Target]; e.Mass <= 0 || slack > tolerance {
			t.Fatalf("entry %v has slack %g", e, slack)
		}
	}
}

// Whole-number weights are repeated rows, so the optimum is the best permutation of the repeats.
func TestExactAgreesWithBruteForce(t *testing.T) {
	for name, family := range costFamilies {
		for seed := range 40 {
			rng := seededRand(seed)
			units, n, m := 1+rng.IntN(6), 1+rng.IntN(6), 1+rng.IntN(6)
			a, b := make([]float64, n), make([]float64, m)
			rows, cols := make([]int, units), make([]int, units)
			for k := range units {
				rows[k], cols[k] = rng.IntN(n), rng.IntN(m)
				if seed%2 == 0 {
					rows[k], cols[k] = k%n, k%m
				}
				a[rows[k]]++
				b[cols[k]]++
			}
			cost, best := family(rng, n, m), math.Inf(1)
			for _, order := range combin.Permutations(units, units) {
				sum := 0.0
				for k, l := range order {
					sum += cost.At(rows[k], cols[l]) / float64(units)
				}
				best = min(best, sum)
			}
			s, err := new(ExactSolver).Solve(t.Context(), cost, a, b)
			requireOptimal(t, s, err, cost, a, b)
			if math.Abs(s.Cost-best) > 1e-13*mat.Norm(cost, 1) {
				t.Errorf("%s, seed %d: cost %v, brute force %v", name, seed, s.Cost, best)
			}
		}
	}
}

func TestExactProvesItsOptimum(t *testing.T) {
	for name, family := range costFamilies {
		for _, size := range [][2]int{{1, 1}, {1, 9}, {9, 1}, {37, 37}, {200, 200}, {5, 960}, {960, 5}, {97, 131}, {64, 128}} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				rng, n, m := seededRand(1), size[0], size[1]
				cost := family(rng, n, m)
				var solver ExactSolver
				for _, w := range [][2][]float64{
					{nil, nil},
					{someWeights(rng, n, 0), nil},
					{someWeights(rng, n, 0.3), someWeights(rng, m, 0.3)},
				} {
					s, err := solver.Solve(t.Context(), cost, w[0], w[1])
					requireOptimal(t, s, err, cost, w[0], w[1])
					other := family(rng, n, m)
					s, err = solver.Resolve(t.Context(), other, w[0], w[1])
					requireOptimal(t, s, err, other, w[0], w[1])
				}
			})
		}
	}
}

func TestExactReportsItsIterationCap(t *testing.T) {
	for _, m := range []int{120, 77} {
		cost := clusteredCost(seededRand(2), 120, m, 4)
		solver := ExactSolver{MaxIterations: 3}
		s, err := solver.Solve(t.Context(), cost, nil, nil)
		if err != nil || s.Status != IterationLimit || s.Iterations != 3 {
			t.Fatalf("status %v after %d iterations, error %v", s.Status, s.Iterations, err)
		}
		requireMarginals(t, s.Coupling, nil, nil, 1e-13)
		solver.MaxIterations = 0
		s, err = solver.Resolve(t.Context(), cost, nil, nil)
		requireOptimal(t, s, err, cost, nil, nil)
	}
}

func TestExactRefusesBadInput(t *testing.T) {
	with := func(v float64) *mat.Dense { return mat.NewDense(2, 2, []float64{1, 2, v, 4}) }
	for _, c := range []struct {
		cost *mat.Dense
		a    []float64
		want string
	}{
		{with(math.NaN()), nil, "source row 1 and target row 0: NaN"},
		{with(math.Inf(1)), nil, "+Inf is not a finite"},
		{with(math.Inf(-1)), nil, "-Inf is not a finite"},
		{new(mat.Dense), nil, "empty"},
		{with(3), []float64{1}, "1 values, want 2"},
		{with(3), []float64{1, -1}, "negative"},
		{with(3), []float64{0, 0}, "all zero"},
		{with(3), []float64{1, math.NaN()}, "NaN"},
	} {
		if _, err := new(ExactSolver).Solve(t.Context(), c.cost, c.a, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("error %v, want %q", err, c.want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := new(ExactSolver).Solve(ctx, with(3), nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("error %v after cancellation", err)
	}
}

func TestExactGivesTheSameCouplingOnEveryPathAndAfterAnyCall(t *testing.T) {
	for _, m := range []int{100, 73} {
		cost := costFamilies["duplicate rows"](seededRand(3), 100, m)
		want := slices.Collect(succeeded(new(ExactSolver).Solve(t.Context(), cost, nil, nil)).Coupling.NonZeros())
		var solver ExactSolver
		for path := range simd.EachPath() {
			succeeded(solver.Solve(t.Context(), normalMatrix(seededRand(4), 100, m), nil, nil))
			if got := slices.Collect(succeeded(solver.Solve(t.Context(), cost, nil, nil)).Coupling.NonZeros()); !slices.Equal(got, want) {
				t.Errorf("%s, %d targets: ties were broken differently", path, m)
			}
		}
	}
}

func TestWarmStartsSaveIterations(t *testing.T) {
	for _, m := range []int{200, 150} {
		rng := seededRand(5)
		cost := clusteredCost(rng, 200, m, 4)
		var solver ExactSolver
		cold := succeeded(solver.Solve(t.Context(), cost, nil, nil))
		cost.Apply(func(_, _ int, c float64) float64 { return c + 0.01*rng.NormFloat64() }, cost)
		warm, err := solver.Resolve(t.Context(), cost, nil, nil)
		requireOptimal(t, warm, err, cost, nil, nil)
		if 3*warm.Iterations > cold.Iterations {
			t.Errorf("%d targets: %d iterations warm, %d cold", m, warm.Iterations, cold.Iterations)
		}
	}
}

// Costs of 1e18 that forbid pairs must not blur the costs that are paid.
func TestAssignmentSeesPastHugeCosts(t *testing.T) {
	const n = 120
	for _, groups := range []int{2, 10} {
		base := clusteredCost(seededRand(6), n, n, 2)
		solve := func(forbidden float64) float64 {
			cost := matrixOf(n, n, func(i, j int) float64 { return base.At(i, j) + forbidden*float64(min(1, (i+j)%groups)) })
			return succeeded(new(ExactSolver).Solve(t.Context(), cost, nil, nil)).Cost
		}
		if got, want := solve(1e18), solve(1e5); math.Abs(got/want-1) > 1e-10 {
			t.Errorf("%d groups: cost %v, want %v", groups, got, want)
		}
	}
}

func BenchmarkExact(b *testing.B) {
	for _, size := range [][2]int{{32, 32}, {256, 256}, {1024, 1024}, {256, 400}, {700, 1000}, {5, 960}, {20000, 10}, {10, 20000}} {
		cost := clusteredCost(seededRand(1), size[0], size[1], 16)
		for path := range simd.EachPath() {
			b.Run(fmt.Sprintf("%dx%d/%s", size[0], size[1], path), func(b *testing.B) {
				var solver ExactSolver
				for b.Loop() {
					succeeded(solver.Solve(b.Context(), cost, nil, nil))
				}
			})
		}
	}
}
