package ot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

var jointVariants = map[string]Joint{
	"linear":         {},
	"linear no bias": {NoBias: true},
	"kernel":         {Kernel: true},
	"kernel no bias": {Kernel: true, NoBias: true},
}

// paperObjective evaluates Joint's formula term by term, from the coupling and the map alone.
func paperObjective(s Samples, j Joint, coupling *Coupling, t Map) float64 {
	n, in := s.Source.Dims()
	_, out := s.Target.Dims()
	cost := s.Cost
	if cost == nil {
		cost = costBetween(s.Source, s.Target)
	}
	mapped, barycentres := imagesUnder(t, s.Source), mat.NewDense(n, out, nil)
	coupling.BarycentresTo(barycentres, s.Target)
	masses, _ := coupling.Marginals()
	value := j.LambdaGamma * coupling.Cost(cost) / mat.Max(cost)
	for i, mass := range masses {
		for k := range out {
			value += mass * math.Pow(mapped.At(i, k)-barycentres.At(i, k), 2) / float64(out)
		}
	}
	switch t := t.(type) {
	case *LinearMap:
		l := t.Matrix()
		for k := range min(in, out) {
			l.Set(k, k, l.At(k, k)-1)
		}
		value += j.LambdaMap * math.Pow(mat.Norm(l, 2), 2) / float64(in*out)
	case *KernelMap:
		var form mat.Dense
		form.Product(t.Coefficients().T(), imagesUnder(t.Kernel(), s.Source), t.Coefficients())
		value += j.LambdaMap * form.Trace() / float64(n*out)
	}
	return value
}

// mustFitJointly checks what every solution promises.
func mustFitJointly(t *testing.T, j Joint, s Samples) JointSolution {
	t.Helper()
	got, err := j.Fit(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	requireMarginals(t, got.Coupling, s.SourceWeights, s.TargetWeights, 1e-14)
	for e := range got.Coupling.NonZeros() {
		if !(e.Mass > 0) {
			t.Fatalf("entry %+v is not positive", e)
		}
	}
	for k := 1; k < len(got.Trace); k++ {
		if !(got.Trace[k] <= got.Trace[k-1]) {
			t.Fatalf("the objective rose at iteration %d: %v", k, got.Trace)
		}
	}
	if len(got.Trace) != got.Iterations+1 || got.Trace[got.Iterations] != got.Objective || !(got.Gap >= 0) {
		t.Fatalf("objective %v, gap %v, %d iterations, trace %v", got.Objective, got.Gap, got.Iterations, got.Trace)
	}
	if err := requireFinite("the mapped source", imagesUnder(got.Map, s.Source)); err != nil {
		t.Fatal(err)
	}
	return got
}

func requireTrueObjective(t *testing.T, s Samples, got JointSolution) {
	t.Helper()
	if want := paperObjective(s, got.Settings, got.Coupling, got.Map); !(math.Abs(got.Objective-want) <= 1e-6*want) {
		t.Fatalf("the reported objective is %v, but the coupling and map score %v", got.Objective, want)
	}
}

func requireNearImages(t *testing.T, got, want *mat.Dense, tolerance float64) {
	t.Helper()
	var difference mat.Dense
	difference.Sub(got, want)
	if worst := max(mat.Max(&difference), -mat.Min(&difference)); !(worst <= tolerance) {
		t.Fatalf("the images differ by up to %g, want at most %g", worst, tolerance)
	}
}

func TestJointReachesPOT(t *testing.T) {
	var fixtures []struct {
		Sources, Targets, Features int
		Bias                       bool
		LambdaGamma                float64 `json:"lambda_gamma"`
		LambdaMap                  float64 `json:"lambda_map"`
		Sigma, Objective           float64
		Source, Target             []float64
	}
	text, err := os.ReadFile("testdata/pot_joint.json")
	if err := errors.Join(err, json.Unmarshal(text, &fixtures)); err != nil || len(fixtures) < 12 {
		t.Fatalf("%d fixtures: %v", len(fixtures), err)
	}
	for k, f := range fixtures {
		t.Run(fmt.Sprint(k), func(t *testing.T) {
			s := Samples{Source: mat.NewDense(f.Sources, f.Features, f.Source), Target: mat.NewDense(f.Targets, f.Features, f.Target)}
			got := mustFitJointly(t, Joint{Kernel: f.Sigma > 0, Sigma: f.Sigma, NoBias: !f.Bias, LambdaGamma: f.LambdaGamma, LambdaMap: f.LambdaMap}, s)
			requireTrueObjective(t, s, got)
			t.Logf("%.5f times POT's objective after %d iterations", got.Objective/f.Objective, got.Iterations)
			if got.Objective > 1.001*f.Objective || got.Status != Converged {
				t.Errorf("objective %v (%v), POT's %v", got.Objective, got.Status, f.Objective)
			}
		})
	}
}

// The gap must hold at every stage, for any shape of problem.
func TestJointGapIsABound(t *testing.T) {
	for name, j := range jointVariants {
		for seed := range 6 {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				rng := seededRand(seed)
				n, m, in, out := 5+rng.IntN(12), 5+rng.IntN(12), 1+rng.IntN(4*seed+1), 1+rng.IntN(4*seed+1)
				s := Samples{
					Source: normalMatrix(rng, n, in), Target: normalMatrix(rng, m, out),
					SourceWeights: someWeights(rng, n, 0), TargetWeights: someWeights(rng, m, 0),
					Cost: matrixOf(n, m, func(int, int) float64 { return rng.Float64() }),
				}
				j := j
				j.LambdaGamma, j.LambdaMap, j.Tolerance, j.MaxIterations = 0.1, 0.3, 1e-8, 200
				best := mustFitJointly(t, j, s)
				requireTrueObjective(t, s, best)
				if best.Status != Converged {
					t.Errorf("%v with gap %g", best.Status, best.Gap)
				}
				for _, j.MaxIterations = range []int{1, 3, 5, 8} {
					early := mustFitJointly(t, j, s)
					requireTrueObjective(t, s, early)
					if early.Objective-early.Gap > best.Objective*(1+1e-12) {
						t.Errorf("after %d iterations: objective %v and gap %v, but %v is feasible", j.MaxIterations, early.Objective, early.Gap, best.Objective)
					}
					if early.Objective > 1.001*best.Objective && early.Status != IterationLimit {
						t.Errorf("after %d iterations: %v at %v, but %v is feasible", j.MaxIterations, early.Status, early.Objective, best.Objective)
					}
				}
			})
		}
	}
}

func TestJointWeightsAreRepeats(t *testing.T) {
	rng := seededRand(1)
	x, y := normalMatrix(rng, 6, 2), normalMatrix(rng, 5, 2)
	x.SetRow(3, []float64{1e6, 1e6}) // has no weight, so it must not even count in max C
	j := Joint{LambdaGamma: 0.5, LambdaMap: 0.1, Tolerance: 1e-11, MaxIterations: 200}
	weighted := mustFitJointly(t, j, Samples{Source: x, Target: y, SourceWeights: []float64{2, 1, 1, 0, 3, 1}, TargetWeights: []float64{1, 0, 2, 1, 1}})
	repeated := Samples{Source: vec.PickRows(x, []int{0, 0, 1, 2, 4, 4, 4, 5}), Target: vec.PickRows(y, []int{0, 2, 2, 3, 4})}
	requireNearImages(t, imagesUnder(weighted.Map, repeated.Source), imagesUnder(mustFitJointly(t, j, repeated).Map, repeated.Source), 1e-4)
}

func TestJointIsFactoredInTheDual(t *testing.T) {
	rng := seededRand(2)
	s := Samples{Source: normalMatrix(rng, 12, 200), Target: normalMatrix(rng, 9, 200)}
	got := mustFitJointly(t, Joint{LambdaGamma: 0.1}, s)
	requireTrueObjective(t, s, got)
	if u, _ := got.Map.(*LinearMap).Factors(); u == nil {
		t.Error("the map holds a 200 by 200 matrix")
	}
}

// Alternating Couple with the best map for its coupling is the paper's Algorithm 1.
func TestCoupleKeepsTheJointOptimum(t *testing.T) {
	rng := seededRand(3)
	s := Samples{Source: normalMatrix(rng, 20, 3), Target: normalMatrix(rng, 25, 3)}
	j := Joint{LambdaGamma: 1, LambdaMap: 0.1, Tolerance: 1e-10, MaxIterations: 200}
	whole := mustFitJointly(t, j, s)
	step, err := j.Couple(t.Context(), s, imagesUnder(whole.Map, s.Source))
	if err != nil {
		t.Fatal(err)
	}
	requireMarginals(t, step.Coupling, nil, nil, 1e-14)
	if got := paperObjective(s, j, step.Coupling, whole.Map); math.Abs(got-whole.Objective) > 1e-8*got {
		t.Errorf("the coupling for the optimal map scores %v, want %v", got, whole.Objective)
	}
	if _, err := j.Couple(t.Context(), s, s.Target); err == nil {
		t.Error("mapped rows of the wrong shape were accepted")
	}
}

func TestJointRefusals(t *testing.T) {
	rng := seededRand(4)
	x, wide, many := normalMatrix(rng, 3, 2), normalMatrix(rng, 3, 4), mat.NewDense(200_000, 1, nil)
	filled := func(rows, cols int, v float64) *mat.Dense {
		return mat.NewDense(rows, cols, slices.Repeat([]float64{v}, rows*cols))
	}
	for want, c := range map[string]struct {
		Joint
		Samples
	}{
		"at least one row":        {Samples: Samples{Source: x}},
		"give a cost matrix":      {Samples: Samples{Source: x, Target: wide}},
		"row 0, column 0: NaN":    {Samples: Samples{Source: x, Target: filled(2, 2, math.NaN())}},
		"rescale":                 {Samples: Samples{Source: x, Target: filled(2, 2, 1e200)}},
		"3 by 2, for 3 source":    {Samples: Samples{Source: x, Target: x, Cost: x}},
		"-1 is negative":          {Samples: Samples{Source: x, Target: x, Cost: filled(3, 3, -1)}},
		"+Inf is not a finite":    {Samples: Samples{Source: x, Target: x, Cost: filled(3, 3, math.Inf(1))}},
		"weights are all zero":    {Samples: Samples{Source: x, Target: x, TargetWeights: make([]float64, 3)}},
		"LambdaMap is -1":         {Joint{LambdaMap: -1}, Samples{Source: x, Target: x}},
		"Sigma is NaN":            {Joint{Sigma: math.NaN()}, Samples{Source: x, Target: x}},
		"4 GiB; use mini-batches": {Samples: Samples{Source: many, Target: many}},
	} {
		_, err := c.Fit(t.Context(), c.Samples)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrTooLarge) != (c.Source == many) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// countdown is a context that is cancelled after a number of looks at it.
type countdown struct {
	context.Context
	left *int
}

func (c countdown) Err() error {
	if *c.left--; *c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestJointStopsWhenCancelled(t *testing.T) {
	rng := seededRand(5)
	s := Samples{Source: normalMatrix(rng, 30, 2), Target: normalMatrix(rng, 30, 2)}
	for _, looks := range []int{0, 2, 40, 100} {
		_, err := Joint{LambdaGamma: 0.01, Tolerance: 1e-12}.Fit(countdown{t.Context(), &looks}, s)
		if !errors.Is(err, context.Canceled) || looks != -1 {
			t.Errorf("got %v, %d looks after the cancellation", err, -1-looks)
		}
	}
}
