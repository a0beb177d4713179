package loss_test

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

	"github.com/otstream/otstream/ot/loss"
)

func drawn(rows, cols int, draw func() float64) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return draw() }, m)
	return m
}

// costDraws gives costs without ties, with many, and far from zero.
func costDraws(rng *rand.Rand) []func() float64 {
	return []func() float64{
		rng.NormFloat64,
		func() float64 { return float64(rng.IntN(3)) },
		func() float64 { return 1e9 + float64(rng.IntN(100)) },
	}
}

// checkGradient compares a gradient with central differences of f about x.
func checkGradient(t *testing.T, gradient, x []float64, f func() float64) {
	t.Helper()
	const step = 1e-6
	for k, at := range x {
		x[k] = at + step
		above := f()
		x[k] = at - step
		below := f()
		x[k] = at
		if slope := (above - below) / (2 * step); math.Abs(slope-gradient[k]) > 1e-6 {
			t.Fatalf("entry %d: the gradient is %v but the slope is %v", k, gradient[k], slope)
		}
	}
}

func checkPanics(t *testing.T, calls map[string]func()) {
	t.Helper()
	for want, call := range calls {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got the panic %q, want one with %q", got, want)
				}
			}()
			call()
		}()
	}
}

func match(t *testing.T, m *loss.Matching, costs *mat.Dense) ([]float64, *mat.Dense) {
	t.Helper()
	n, width := costs.Dims()
	values, gradient := make([]float64, n), drawn(n, width, math.NaN)
	if err := m.Solve(t.Context(), values, gradient, costs); err != nil {
		t.Fatal(err)
	}
	return values, gradient
}

func TestMatchingEqualsBruteForce(t *testing.T) {
	var m loss.Matching
	for _, draw := range costDraws(rand.New(rand.NewPCG(1, 1))) {
		for _, b := range []int{7, 1, 2, 5, 3, 6, 4} {
			costs, permutations := drawn(20, b*b, draw), combin.Permutations(b, b)
			values, gradient := match(t, &m, costs)
			for k, value := range values {
				least, want := math.Inf(1), make([]float64, b*b)
				for _, columns := range permutations {
					sum := 0.0
					for i, j := range columns {
						sum += costs.At(k, i*b+j)
					}
					least = min(least, sum)
				}
				for i, j := range m.Columns(k) {
					want[i*b+j] = 1
				}
				if paid := floats.Dot(want, costs.RawRowView(k)); math.Abs(value-least) > 1e-9 || math.Abs(paid-least) > 1e-9 {
					t.Fatalf("size %d: the loss is %v and its columns cost %v, want %v", b, value, paid, least)
				}
				if len(slices.Compact(slices.Sorted(slices.Values(m.Columns(k))))) != b || !slices.Equal(want, gradient.RawRowView(k)) {
					t.Fatalf("size %d: columns %v and gradient %v are not one permutation", b, m.Columns(k), gradient.RawRowView(k))
				}
			}
		}
	}
}

func TestMatchingGradientEqualsFiniteDifferences(t *testing.T) {
	var m loss.Matching
	costs := drawn(3, 81, rand.New(rand.NewPCG(2, 2)).NormFloat64)
	_, gradient := match(t, &m, costs)
	checkGradient(t, gradient.RawMatrix().Data, costs.RawMatrix().Data, func() float64 {
		values, _ := match(t, &m, costs)
		return floats.Sum(values)
	})
}

func TestMatchingDoesNotDependOnWorkersOrBuffers(t *testing.T) {
	for _, draw := range costDraws(rand.New(rand.NewPCG(3, 3))) {
		costs := drawn(40, 1100, draw).Slice(0, 40, 7, 7+1024).(*mat.Dense)
		wantValues, want := match(t, &loss.Matching{Workers: 1}, costs)
		m, values := &loss.Matching{Workers: 5}, make([]float64, 40)
		for _, gradient := range []*mat.Dense{nil, costs} {
			if err := m.Solve(t.Context(), values, gradient, costs); err != nil || !slices.Equal(values, wantValues) {
				t.Fatalf("five workers gave %v, %v; one gave %v", values, err, wantValues)
			}
		}
		if !mat.Equal(costs, want) {
			t.Fatal("the gradient written over the costs differs")
		}
	}
}

func TestMatchingNamesTheFirstBadCost(t *testing.T) {
	m := loss.Matching{Workers: 4}
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e300} {
		costs := mat.NewDense(30, 1024, nil)
		costs.Set(11, 3*32+5, bad)
		costs.Set(12, 0, bad)
		err := m.Solve(t.Context(), make([]float64, 30), nil, costs)
		if want := fmt.Sprint("problem 11, row 3, column 5: the cost ", bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	match(t, &m, mat.NewDense(30, 1024, nil))
}

func TestMatchingRefusesMisuse(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	values, costs := make([]float64, 2), mat.NewDense(2, 4, nil)
	if err := new(loss.Matching).Solve(ended, values, nil, costs); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
	if err := (&loss.Matching{Workers: -1}).Solve(t.Context(), values, nil, costs); err == nil {
		t.Error("-1 workers gave no error")
	}
	var m loss.Matching
	checkPanics(t, map[string]func(){
		"not a square":       func() { _ = m.Solve(t.Context(), values, nil, mat.NewDense(2, 5, nil)) },
		"values has 1":       func() { _ = m.Solve(t.Context(), values[:1], nil, costs) },
		"gradient is 1 by 4": func() { _ = m.Solve(t.Context(), values, mat.NewDense(1, 4, nil), costs) },
	})
}
