package evaluate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

func TestAFewSpikesAreCountedAndChangeNoFigure(t *testing.T) {
	o := Options{Response: "y"}
	clean := reportWith(t, o, turn(-45, 0), responses(1, turn(45, 0)), responses(2, turn(0, 0)), "x")
	source, target := responses(1, turn(45, 0)), responses(2, turn(0, 0))
	for i := range 4 {
		source.X.Set(97*i, 0, 9999)
	}
	target.X.Set(5, 1, -9999)
	r := reportWith(t, o, turn(-45, 0), source, target, "x")
	if r.Source.Outliers != 4 || r.Target.Outliers != 1 || len(r.Warnings) != 2 || !strings.Contains(r.Warnings[0], `9999 in "x"`) {
		t.Errorf("%+v %+v %q", r.Source, r.Target, r.Warnings)
	}
	figures := func(r *Report) []Scores {
		return []Scores{r.Distance.Scores, r.Features[0].Scores, r.Features[1].Scores, r.Models[1].Scores}
	}
	for i, got := range figures(r) {
		if want := figures(clean)[i]; math.Abs(got.Unadapted-want.Unadapted)+math.Abs(got.ZScore-want.ZScore)+math.Abs(got.Mapped-want.Mapped) > 0.1 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestAFarClassStillCountsForRecall(t *testing.T) {
	source, target := corners(1, turn(0, 0)), corners(2, turn(0, 0))
	for i := range 5 {
		source.X.Set(i, 1, 200)
		target.X.Set(i, 1, 200)
		source.Labels[i], target.Labels[i] = "leak", "leak"
	}
	r := report(t, turn(0, 0), source, target, "x")
	leak := r.Classes[slices.IndexFunc(r.Classes, func(c Class) bool { return c.Class == "leak" })]
	if r.Source.Outliers != 5 || r.Accuracy.Rows != 400 || leak.Recall[neighbours].Mapped != 1 {
		t.Errorf("%+v %+v", r.Source, leak)
	}
}

func TestWhatCountsAsAnOutlier(t *testing.T) {
	for name, c := range map[string]struct {
		value    func(i, feature int, noise float64) float64
		keyed    bool
		outliers int
	}{
		"a spike":       {func(i, f int, v float64) float64 { return v + where(i < 15 && f == 0, 40) }, false, 15},
		"a near event":  {func(i, _ int, v float64) float64 { return v + where(i < 15, 12) }, false, 0},
		"a long event":  {func(i, _ int, v float64) float64 { return v + where(i < 40, 1000) }, false, 0},
		"a rare flag":   {func(i, _ int, _ float64) float64 { return where(i < 3, 1) }, false, 0},
		"heavy tails":   {func(i, f int, v float64) float64 { return v + where(i/15 == f, 1000) }, false, 0},
		"a drifted key": {func(i, _ int, v float64) float64 { return v + where(i < 20, 1000) + where(i == 99, 500) }, true, 1},
	} {
		rows := minibatch.Rows{X: normal(rand.New(rand.NewPCG(1, 1)), 500, 10)}
		rows.X.Apply(c.value, mat.DenseCopyOf(rows.X))
		if c.keyed {
			rows.Keys = slices.Concat(slices.Repeat([]string{"a"}, 20), slices.Repeat([]string{"b"}, 480))
		}
		if got := 500 - len(findOutliers(rows, nil).without(indices(500))); got != c.outliers {
			t.Errorf("%s: %d outliers", name, got)
		}
	}
}

func where(holds bool, v float64) float64 {
	if holds {
		return v
	}
	return 0
}
