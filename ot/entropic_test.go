package ot

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

func requireConverged(t *testing.T, s Solution, err error) {
	t.Helper()
	if err != nil || s.Status != Converged {
		t.Fatalf("status %v after %d iterations, error %v", s.Status, s.Iterations, err)
	}
}

// requireGibbsForm checks that γ = a·b·exp((u + v − C)/ε). With the marginals, that proves γ optimal.
func requireGibbsForm(t *testing.T, s Solution, cost *mat.Dense, a, b []float64, epsilon float64) {
	t.Helper()
	n, m := cost.Dims()
	scale := floats.Sum(a) * floats.Sum(b)
	want := matrixOf(n, m, func(i, j int) float64 {
		return a[i] * b[j] / scale * math.Exp((s.SourceDuals[i]+s.TargetDuals[j]-cost.At(i, j))/epsilon)
	})
	if miss := floats.Distance(want.RawMatrix().Data, s.Coupling.Dense().RawMatrix().Data, 1); !(miss < 1e-9+1e-14*mat.Norm(cost, 1)/epsilon) {
		t.Fatalf("the coupling is %g from what its duals give", miss)
	}
}

func TestEntropicMatchesTheTwoByTwoClosedForm(t *testing.T) {
	for _, epsilon := range []float64{0.05, 1, 100} {
		s, err := Entropic{Epsilon: epsilon, Tolerance: 1e-13}.Solve(t.Context(), mat.NewDense(2, 2, []float64{0, 3, 1, 2}), nil, nil)
		requireConverged(t, s, err)
		if got, want := s.Coupling.Dense().At(0, 0), 0.5/(1+math.Exp(-1/epsilon)); math.Abs(got-want) > 1e-12 {
			t.Errorf("ε = %v: γ[0,0] = %v, want %v", epsilon, got, want)
		}
	}
}

func TestEntropicProvesItsOptimum(t *testing.T) {
	for name, family := range costFamilies {
		for _, size := range [][2]int{{1, 1}, {1, 7}, {7, 1}, {45, 61}} {
			for _, share := range []float64{1, 1e-2, 1e-4} {
				t.Run(fmt.Sprint(name, size, share), func(t *testing.T) {
					rng := seededRand(3)
					cost, a, b := family(rng, size[0], size[1]), someWeights(rng, size[0], 0.1), someWeights(rng, size[1], 0.1)
					epsilon := share * max(mat.Max(cost)-mat.Min(cost), 1e-9*math.Abs(mat.Max(cost)), 1e-250)
					for range simd.EachPath() {
						s, err := Entropic{Epsilon: epsilon}.Solve(t.Context(), cost, a, b)
						requireConverged(t, s, err)
						requireMarginals(t, s.Coupling, a, b, 1e-6)
						requireGibbsForm(t, s, cost, a, b, epsilon)
					}
				})
			}
		}
	}
}

// With one source row and a small ε most columns start with no mass, and the dual is nearly flat.
func TestEntropicCrossesAFlatDual(t *testing.T) {
	for seed := range 150 {
		rng := seededRand(seed)
		cost, a, b := costFamilies["clusters"](rng, 1, 7), someWeights(rng, 1, 0.1), someWeights(rng, 7, 0.1)
		s, err := Entropic{Epsilon: 1e-4 * (mat.Max(cost) - mat.Min(cost))}.Solve(t.Context(), cost, a, b)
		requireConverged(t, s, err)
	}
}

func TestEntropicNearsTheExactCostAtAnyScale(t *testing.T) {
	for _, scale := range []float64{1e-12, 1, 1e12} {
		cost := clusteredCost(seededRand(4), 50, 70, 3)
		cost.Scale(scale, cost)
		exact, err := new(ExactSolver).Solve(t.Context(), cost, nil, nil)
		requireConverged(t, exact, err)
		s, err := Entropic{Epsilon: 1e-6 * mat.Max(cost)}.Solve(t.Context(), cost, nil, nil)
		requireConverged(t, s, err)
		if ratio := s.Cost / exact.Cost; !(math.Abs(ratio-1) < 1e-4) {
			t.Errorf("scale %g: the cost is %v times the exact one", scale, ratio)
		}
	}
}

func TestUnbalancedProvesItsOptimum(t *testing.T) {
	for _, c := range [][2]float64{{1, 1}, {0.05, 3}, {0.05, 1e4}, {5, 0.1}} {
		rng, epsilon, rho := seededRand(5), c[0], c[1]
		cost, a, b := clusteredCost(rng, 40, 55, 3), someWeights(rng, 40, 0.1), someWeights(rng, 55, 0.1)
		s, err := Unbalanced{Epsilon: epsilon, Rho: rho, Tolerance: 1e-9}.Solve(t.Context(), cost, a, b)
		requireConverged(t, s, err)
		requireGibbsForm(t, s, cost, a, b, epsilon)
		source, target := s.Coupling.Marginals()
		for _, side := range [][3][]float64{{source, a, s.SourceDuals}, {target, b, s.TargetDuals}} {
			for i, got := range side[0] {
				if want := side[1][i] / floats.Sum(side[1]) * math.Exp(-side[2][i]/rho); !(math.Abs(got-want) < 1e-8*floats.Sum(source)) {
					t.Fatalf("ε = %v, ρ = %v: a row carries %v, want %v", epsilon, rho, got, want)
				}
			}
		}
	}
}

func TestUnbalancedLeavesOutliersBehind(t *testing.T) {
	rng := seededRand(6)
	x, y := normalMatrix(rng, 30, 2), normalMatrix(rng, 30, 2)
	x.Set(0, 0, 1e3)
	y.Set(0, 1, -1e3)
	s, err := Unbalanced{Epsilon: 0.1, Rho: 5}.Solve(t.Context(), costBetween(x, y), nil, nil)
	requireConverged(t, s, err)
	if source, target := s.Coupling.Marginals(); source[0]+target[0] > 1e-6 || floats.Sum(source) < 0.7 {
		t.Errorf("the outliers carry %v and %v of %v", source[0], target[0], floats.Sum(source))
	}
}

// At the optimum the objective's gradient is u[i] + v[j], so it vanishes on every cycle of four entries.
func TestClassRegularisedIsStationary(t *testing.T) {
	const n, m, epsilon, eta = 18, 23, 0.7, 4.0
	rng := seededRand(7)
	cost, a, labels := matrixOf(n, m, func(int, int) float64 { return 3 * rng.Float64() }), someWeights(rng, n, 0), make([]int, n)
	for i := range labels {
		labels[i] = 7*rng.IntN(3) - 1
	}
	s, err := ClassRegularised{Epsilon: epsilon, Eta: eta, Labels: labels, Tolerance: 1e-12}.Solve(t.Context(), cost, a, nil)
	requireConverged(t, s, err)
	requireMarginals(t, s.Coupling, a, nil, 1e-11)
	masses := s.Coupling.Dense()
	gradient := matrixOf(n, m, func(i, j int) float64 {
		norm := 0.0
		for k, label := range labels {
			if label == labels[i] {
				norm = math.Hypot(norm, masses.At(k, j))
			}
		}
		return cost.At(i, j) + epsilon*math.Log(masses.At(i, j)) + eta*masses.At(i, j)/norm
	})
	for e := range s.Coupling.NonZeros() {
		if cycle := gradient.At(e.Source, e.Target) - gradient.At(e.Source, 0) - gradient.At(0, e.Target) + gradient.At(0, 0); !(math.Abs(cycle) < 1e-3) {
			t.Fatalf("the objective has slope %g around entry %v", cycle, e)
		}
	}
}

func TestPartialMovesTheCheapestMass(t *testing.T) {
	// Moving k of n equal rows is the best matching of k pairs, which is found by trying all.
	var best func(cost *mat.Dense, row, used, pairs int) float64
	best = func(cost *mat.Dense, row, used, pairs int) float64 {
		n, _ := cost.Dims()
		if pairs == 0 {
			return 0
		} else if row == n {
			return math.Inf(1)
		}
		least := best(cost, row+1, used, pairs)
		for j, c := range cost.RawRowView(row) {
			if used>>j&1 == 0 {
				least = min(least, c/float64(n)+best(cost, row+1, used|1<<j, pairs-1))
			}
		}
		return least
	}
	for name, family := range costFamilies {
		for pairs := 1; pairs <= 6; pairs++ {
			cost, mass := family(seededRand(pairs), 6, 6), float64(pairs)/6
			s, err := Partial{Mass: mass}.Solve(t.Context(), cost, nil, nil)
			requireConverged(t, s, err)
			source, target := s.Coupling.Marginals()
			if math.Abs(floats.Sum(source)-mass) > 1e-13 || max(floats.Max(source), floats.Max(target)) > 1.0/6+1e-13 {
				t.Errorf("%s: marginals %v and %v for a mass of %v", name, source, target, mass)
			}
			if want := best(cost, 0, 0, pairs); math.Abs(s.Cost-want) > 1e-13*mat.Norm(cost, 1) {
				t.Errorf("%s, %d pairs: cost %v, want %v", name, pairs, s.Cost, want)
			}
			for e := range s.Coupling.NonZeros() {
				if e.Mass < 0.16 {
					t.Errorf("%s, %d pairs: stray entry %v", name, pairs, e)
				}
			}
		}
	}
}

type couplingSolver interface {
	Solve(ctx context.Context, cost *mat.Dense, a, b []float64) (Solution, error)
}

// everySolver returns each kind of solver, set for n source rows and costs of about the given size.
func everySolver(n int, size float64, limit int) []couplingSolver {
	labels := make([]int, n)
	for i := range labels {
		labels[i] = i % 3
	}
	return []couplingSolver{
		&ExactSolver{MaxIterations: limit},
		Entropic{Epsilon: size / 100, MaxIterations: limit},
		Unbalanced{Epsilon: size / 100, Rho: size, MaxIterations: limit},
		ClassRegularised{Epsilon: size / 100, Eta: size / 10, Labels: labels, MaxIterations: limit},
		Partial{Mass: 0.7, MaxIterations: limit},
	}
}

// awkwardSamples are the same change made to the source and the target.
var awkwardSamples = map[string]func(x *mat.Dense) *mat.Dense{
	"one row":          func(x *mat.Dense) *mat.Dense { return mat.NewDense(1, 3, x.RawRowView(0)) },
	"duplicate rows":   changed(func(x *mat.Dense, i, j int) float64 { return x.At(i%5, j) }),
	"constant feature": changed(func(x *mat.Dense, i, j int) float64 { return 0.1 + x.At(i, j)*float64(min(j, 1)) }),
	"scaled by 1e6":    changed(func(x *mat.Dense, i, j int) float64 { return x.At(i, j) * []float64{1, 1e6, 1}[j] }),
	"offset by 1e9":    changed(func(x *mat.Dense, i, j int) float64 { return x.At(i, j) + 1e9 }),
}

func changed(value func(x *mat.Dense, i, j int) float64) func(*mat.Dense) *mat.Dense {
	return func(x *mat.Dense) *mat.Dense {
		n, d := x.Dims()
		return matrixOf(n, d, func(i, j int) float64 { return value(x, i, j) })
	}
}

func TestEverySolverCopesWithAwkwardSamples(t *testing.T) {
	for name, change := range awkwardSamples {
		rng := seededRand(8)
		x, y := change(normalMatrix(rng, 30, 3)), change(normalMatrix(rng, 40, 3))
		cost := costBetween(x, y)
		n, m := cost.Dims()
		for _, solver := range everySolver(n, mat.Sum(cost)/float64(n*m), 0) {
			t.Run(fmt.Sprintf("%s/%T", name, solver), func(t *testing.T) {
				s, err := solver.Solve(t.Context(), cost, nil, nil)
				requireConverged(t, s, err)
				images := mat.NewDense(n, 3, nil)
				s.Coupling.BarycentresTo(images, y)
				for e := range s.Coupling.NonZeros() {
					for f, v := range images.RawRowView(e.Source) {
						lo, hi := simd.Bounds(mat.Col(nil, f, y))
						if room := 1e-14 * math.Abs(hi); !(e.Mass > 0 && v >= lo-room && v <= hi+room) {
							t.Fatalf("entry %v: the image %v is outside the target's range, %v to %v", e, v, lo, hi)
						}
					}
				}
			})
		}
	}
}

func TestEverySolverStopsWhenTold(t *testing.T) {
	cost := clusteredCost(seededRand(9), 60, 50, 3)
	for _, solver := range everySolver(60, 1, 2) {
		s, err := solver.Solve(t.Context(), cost, nil, nil)
		if err != nil || s.Status != IterationLimit || s.Iterations != 2 || math.IsNaN(s.Cost) {
			t.Errorf("%T: status %v after %d iterations, cost %v, error %v", solver, s.Status, s.Iterations, s.Cost, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	broken := mat.DenseCopyOf(cost)
	broken.Set(59, 49, math.NaN())
	for _, solver := range everySolver(60, 1, 0) {
		if _, err := solver.Solve(ctx, cost, nil, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("%T: error %v after cancellation", solver, err)
		}
		if _, err := solver.Solve(t.Context(), broken, nil, nil); err == nil {
			t.Errorf("%T took a NaN cost", solver)
		}
	}
}

func TestBadSolverSettingsAreNamed(t *testing.T) {
	for want, solver := range map[string]couplingSolver{
		"Epsilon is 0":        Entropic{},
		"Epsilon is NaN":      Entropic{Epsilon: math.NaN()},
		"lost in rounding":    Entropic{Epsilon: 1e-20},
		"Tolerance is -1":     Entropic{Epsilon: 1, Tolerance: -1},
		"MaxIterations is -1": &ExactSolver{MaxIterations: -1},
		"Rho is 0":            Unbalanced{Epsilon: 1},
		"raise Rho":           Unbalanced{Epsilon: 1e-4, Rho: 1e-4},
		"1 labels for 2":      ClassRegularised{Epsilon: 1, Labels: []int{1}},
		"Eta is -1":           ClassRegularised{Epsilon: 1, Eta: -1, Labels: []int{1, 2}},
		"Mass is 1.5":         Partial{Mass: 1.5},
	} {
		if _, err := solver.Solve(t.Context(), mat.NewDense(2, 2, []float64{1, 2, 4, 3}), nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestEntropicTakesWeightsOfAnySize(t *testing.T) {
	rng := seededRand(10)
	cost, b := clusteredCost(rng, 30, 40, 2), make([]float64, 40)
	for j := range b {
		b[j] = math.Pow(10, -7.5*float64(j))
	}
	s, err := Entropic{Epsilon: 1e-4 * mat.Max(cost)}.Solve(t.Context(), cost, nil, b)
	requireConverged(t, s, err)
	requireMarginals(t, s.Coupling, nil, b, 1e-6)
}

func BenchmarkEntropic(b *testing.B) {
	const n = 512
	cost := clusteredCost(seededRand(1), n, n, 16)
	for _, share := range []float64{0.1, 0.01} {
		solver := Entropic{Epsilon: share * mat.Sum(cost) / (n * n)}
		for path := range simd.EachPath() {
			b.Run(fmt.Sprintf("epsilon=%v/%s", share, path), func(b *testing.B) {
				for b.Loop() {
					succeeded(solver.Solve(b.Context(), cost, nil, nil))
				}
			})
		}
	}
}
