package ot

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// threeClasses draws clusters in a row, far enough apart to never mix, and
// stretches them so that leaving rows in place would mislabel them.
func threeClasses(seed, n int, stretch float64) (*mat.Dense, []string) {
	rng, labels := seededRand(seed), make([]string, n)
	return matrixOf(n, 2, func(i, j int) float64 {
		labels[i] = fmt.Sprint(i % 3)
		return stretch * (float64(10*(i%3)*(1-j)) + rng.NormFloat64())
	}), labels
}

func everyOther(labels []string, step int) []string {
	some := make([]string, len(labels))
	for i := 0; i < len(labels); i += step {
		some[i] = labels[i]
	}
	return some
}

func TestCircularRejectsAMapThatCannotMove(t *testing.T) {
	x, xLabels := threeClasses(1, 60, 1)
	y, yLabels := threeClasses(2, 48, 5)
	for name, c := range map[string]struct {
		source, target []string
		cost           *mat.Dense
	}{
		"labelled source":    {source: xLabels},
		"labelled target":    {target: yLabels},
		"some source labels": {source: everyOther(xLabels, 5)},
		"some target labels": {target: everyOther(yLabels, 4)},
		"both sides":         {source: everyOther(xLabels, 7), target: yLabels},
		"the caller's cost":  {target: yLabels, cost: costBetween(x, y)},
	} {
		for _, kernel := range []bool{false, true} {
			t.Run(fmt.Sprint(name, kernel), func(t *testing.T) {
				search := Circular{Joint: Joint{Kernel: kernel, NoBias: true, LambdaGamma: 1e4, Tolerance: 1e-5}, LambdaMaps: []float64{1e9, 1e-3}}
				ranked, err := search.Rank(t.Context(), Samples{Source: x, Target: y, Cost: c.cost}, c.source, c.target)
				if err != nil {
					t.Fatal(err)
				}
				best, worst := ranked[0], ranked[len(ranked)-1]
				if best.Score != 1 || worst.Score > 0.75 {
					t.Errorf("scores run from %v to %v", best.Score, worst.Score)
				}
				want := search.Joint
				want.LambdaMap, want.Sigma = 1e-3, best.Joint.Sigma
				if best.Joint != want || (want.Sigma > 0) != kernel {
					t.Errorf("chose %+v", best.Joint)
				}
			})
		}
	}
}

// An interpolating map sends its own rows there and back whatever their labels,
// so a score on the rows that were fitted would be perfect.
func TestCircularIsNotFooledByInterpolation(t *testing.T) {
	rng := seededRand(3)
	s, labels := Samples{Source: normalMatrix(rng, 120, 200), Target: normalMatrix(rng, 120, 200)}, make([]string, 120)
	for i := range labels {
		labels[i] = fmt.Sprint(rng.IntN(4))
	}
	ranked, err := Circular{Joint: Joint{LambdaGamma: 1e3, LambdaMap: 1e-6}}.Rank(t.Context(), s, labels, nil)
	if err != nil || len(ranked) != 1 || ranked[0].Score > 0.5 {
		t.Errorf("random labels of four classes gave %+v, %v", ranked, err)
	}
}

func TestCircularSeesSwappedClassesGivenBothSidesLabels(t *testing.T) {
	x, labels := threeClasses(4, 30, 1)
	swapped := slices.Concat(labels[1:], labels[:1])
	ranked, err := Circular{}.Rank(t.Context(), Samples{Source: x, Target: x}, labels, swapped)
	if err != nil || ranked[0].Score > 0.6 {
		t.Errorf("got %+v, %v", ranked, err)
	}
}

func TestCircularDefaultGridFollowsTheScale(t *testing.T) {
	x, labels := threeClasses(5, 300, 1)
	y, _ := threeClasses(6, 500, 2)
	rank := func(scale float64) []Candidate {
		s := Samples{Source: rescaled(x, scale, 0), Target: rescaled(y, scale, 0)}
		ranked, err := Circular{MaxRows: 30, Seed: 1}.Rank(t.Context(), s, labels, nil)
		if err != nil || len(ranked) != 9 {
			t.Fatalf("%d candidates, %v", len(ranked), err)
		}
		return ranked
	}
	plain, large := rank(1), rank(1024)
	if !slices.Equal(plain, rank(1)) {
		t.Error("one seed gave two answers")
	}
	for k, c := range large {
		if math.Abs(c.Joint.LambdaGamma/plain[k].Joint.LambdaGamma/(1<<20)-1) > 1e-9 || c.Score != plain[k].Score {
			t.Errorf("candidate %d is %+v, and %+v at 1024 times the scale", k, plain[k], c)
		}
	}
}

func TestCircularRefusals(t *testing.T) {
	x, labels := threeClasses(7, 9, 1)
	s := Samples{Source: x, Target: x}
	for _, few := range [][]string{nil, slices.Repeat([]string{"a"}, 9), everyOther(labels, 4)} {
		if _, err := (Circular{}).Rank(t.Context(), s, few, nil); !errors.Is(err, ErrTooFewLabels) {
			t.Errorf("labels %q: %v", few, err)
		}
	}
	for want, c := range map[string]struct {
		Circular
		Samples
		targetLabels []string
	}{
		"2 labels for 9 rows":  {Samples: s, targetLabels: labels[:2]},
		"candidate value is 0": {Circular: Circular{Sigmas: []float64{0}}, Samples: s},
		"MaxRows is -1":        {Circular: Circular{MaxRows: -1}, Samples: s},
		"use mini-batches":     {Circular: Circular{Joint: Joint{MaxBytes: 100}}, Samples: s},
		"at least one row":     {Samples: Samples{Source: x}},
		"cost matrix is 9 by":  {Samples: Samples{Source: x, Target: x, Cost: x}},
	} {
		if _, err := c.Rank(t.Context(), c.Samples, labels, c.targetLabels); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
