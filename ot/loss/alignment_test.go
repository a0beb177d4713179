package loss_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/otstream/otstream/ot/loss"
)

func drawnCosts(n, m int, draw func() float64) loss.AlignmentCosts {
	gaps := drawn(1, n+m+1, draw).RawRowView(0)
	costs := loss.AlignmentCosts{SourceGap: gaps[:n], TargetGap: gaps[n : n+m]}
	if n > 0 && m > 0 {
		costs.Match = drawn(n, m, draw)
	}
	return costs
}

func inBand(c loss.AlignmentCosts, band, i, j int) bool {
	longer := len(c.TargetGap) - len(c.SourceGap)
	return band == 0 || min(0, longer)-band <= j-i && j-i <= max(0, longer)+band
}

// cheapestFrom tries every way to finish an alignment that has used i and j items.
func cheapestFrom(c loss.AlignmentCosts, band, i, j int) float64 {
	n, m, least := len(c.SourceGap), len(c.TargetGap), math.Inf(1)
	if !inBand(c, band, i, j) {
		return least
	}
	if i == n && j == m {
		return 0
	}
	if i < n {
		least = min(least, c.SourceGap[i]+cheapestFrom(c, band, i+1, j))
	}
	if j < m {
		least = min(least, c.TargetGap[j]+cheapestFrom(c, band, i, j+1))
	}
	if i < n && j < m {
		least = min(least, c.Match.At(i, j)+cheapestFrom(c, band, i+1, j+1))
	}
	return least
}

// pathCost adds up a path's costs, and checks that it takes each item once, in order, within the band.
func pathCost(t *testing.T, c loss.AlignmentCosts, band int, path []loss.Step) (sum float64) {
	t.Helper()
	i, j := 0, 0
	for _, step := range path {
		switch step {
		case loss.Step{Source: i, Target: j}:
			sum, i, j = sum+c.Match.At(i, j), i+1, j+1
		case loss.Step{Source: i, Target: loss.Gap}:
			sum, i = sum+c.SourceGap[i], i+1
		case loss.Step{Source: loss.Gap, Target: j}:
			sum, j = sum+c.TargetGap[j], j+1
		default:
			t.Fatalf("%v is out of order in %v", step, path)
		}
		if !inBand(c, band, i, j) {
			t.Fatalf("%v leaves the band %d", path, band)
		}
	}
	if i != len(c.SourceGap) || j != len(c.TargetGap) {
		t.Fatalf("%v ends early", path)
	}
	return sum
}

func TestAlignmentEqualsBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	var a loss.Alignment
	for _, draw := range costDraws(rng) {
		for range 600 {
			a.Band = []int{0, 1, 2, math.MaxInt32}[rng.IntN(4)]
			costs := drawnCosts(rng.IntN(7), rng.IntN(7), draw)
			value, path, err := a.Solve(t.Context(), nil, costs)
			if err != nil {
				t.Fatal(err)
			}
			want, paid := cheapestFrom(costs, a.Band, 0, 0), pathCost(t, costs, a.Band, path)
			if math.Abs(value-want) > 1e-9 || math.Abs(paid-want) > 1e-9 {
				t.Fatalf("band %d: the loss is %v and its path costs %v, want %v", a.Band, value, paid, want)
			}
		}
	}
}

func TestAlignmentGradientEqualsFiniteDifferences(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for _, size := range [][3]int{{9, 13, 0}, {13, 9, 1}, {12, 12, 2}, {0, 3, 0}, {3, 0, 1}} {
		a := loss.Alignment{Band: size[2]}
		costs, gradient := drawnCosts(size[0], size[1], rng.NormFloat64), drawnCosts(size[0], size[1], rng.NormFloat64)
		solve := func(gradient *loss.AlignmentCosts) float64 {
			value, _, err := a.Solve(t.Context(), gradient, costs)
			if err != nil {
				t.Fatal(err)
			}
			return value
		}
		solve(&gradient)
		value := func() float64 { return solve(nil) }
		checkGradient(t, gradient.SourceGap, costs.SourceGap, value)
		checkGradient(t, gradient.TargetGap, costs.TargetGap, value)
		if costs.Match != nil {
			checkGradient(t, gradient.Match.RawMatrix().Data, costs.Match.RawMatrix().Data, value)
		}
		if solve(&costs); !slices.Equal(costs.SourceGap, gradient.SourceGap) {
			t.Error("the gradient written over the costs differs")
		}
	}
}

func TestAlignmentPrefersAMatchInATie(t *testing.T) {
	_, path, err := new(loss.Alignment).Solve(t.Context(), nil, drawnCosts(2, 2, func() float64 { return 0 }))
	if err != nil || !slices.Equal(path, []loss.Step{{0, 0}, {1, 1}}) {
		t.Errorf("got %v, %v", path, err)
	}
}

func TestAlignmentNamesBadCosts(t *testing.T) {
	for want, spoil := range map[string]func(*loss.Alignment, loss.AlignmentCosts){
		"gap of source item 2: the cost NaN":       func(_ *loss.Alignment, c loss.AlignmentCosts) { c.SourceGap[2] = math.NaN() },
		"gap of target item 5: the cost +Inf":      func(_ *loss.Alignment, c loss.AlignmentCosts) { c.TargetGap[5] = math.Inf(1) },
		"match of source item 4 and target item 3": func(_ *loss.Alignment, c loss.AlignmentCosts) { c.Match.Set(4, 3, math.NaN()) },
		"the band -1 is negative":                  func(a *loss.Alignment, _ loss.AlignmentCosts) { a.Band = -1 },
	} {
		a, costs := &loss.Alignment{Band: 1}, drawnCosts(6, 6, func() float64 { return 1 })
		costs.Match.Set(0, 2, math.NaN()) // outside the band
		costs.Match.Set(2, 0, math.NaN())
		if value, _, err := a.Solve(t.Context(), nil, costs); err != nil || value != 6 {
			t.Fatalf("costs outside the band gave %v, %v", value, err)
		}
		spoil(a, costs)
		if _, _, err := a.Solve(t.Context(), nil, costs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAlignmentRefusesMisuse(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var a loss.Alignment
	costs, other := drawnCosts(2, 3, func() float64 { return 1 }), drawnCosts(3, 3, math.NaN)
	if _, _, err := a.Solve(ended, nil, costs); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
	checkPanics(t, map[string]func(){
		"SourceGap has 3": func() { _, _, _ = a.Solve(t.Context(), &other, costs) },
		"Match is 3 by 3": func() {
			_, _, _ = a.Solve(t.Context(), nil, loss.AlignmentCosts{Match: other.Match, SourceGap: costs.SourceGap, TargetGap: costs.TargetGap})
		},
	})
}
