package minibatch_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

func TestTheDefaultsChooseWell(t *testing.T) {
	heavy(t)
	for name, c := range map[string]struct {
		fault         rehearsal.Fault
		skew          bool
		prior, method string
	}{
		"class mix":           {skew: true, prior: "identity", method: "prior alone"},
		"gains":               {fault: rehearsal.Fault{Gain: 1, Offset: 2}, prior: "feature", method: "prior alone"},
		"gains and class mix": {fault: rehearsal.Fault{Gain: 0.5, Offset: 2}, skew: true},
		"cross-talk":          {fault: rehearsal.Fault{CrossTalk: 1, Offset: 1}, method: "transport"},
	} {
		for _, labels := range []string{"target", "source", "none"} {
			w := newWorld(10)
			truth := w.draw(1000)
			if c.skew {
				truth = rehearsal.Skew(w.draw(3400), "2", w.rng)
			}
			rows := rehearsal.Mapped(c.fault.Draw(16, w.rng), truth)
			source, target := bare(rows), bare(w.target)
			switch labels {
			case "target":
				target = w.target
			case "source":
				source = rows
			}
			model, _ := fit(t, minibatch.Defaults(), source, target)
			notes, got := model.Notes(), w.accuracyUnder(model, rows)
			if got < w.accuracy(truth)-2 || !strings.HasPrefix(notes["prior"], c.prior) || !strings.HasPrefix(notes["method"], c.method) || notes["why"] == "" {
				t.Errorf("%s, labels on %s: accuracy %.1f, %v", name, labels, got, notes)
			}
		}
	}
}

func TestLabelsFindTheMapAndOneSidedClassesAreReported(t *testing.T) {
	t.Parallel()
	w := newWorld(11)
	// So much cross-talk leaves nothing of the features' order, and transport alone cannot find it.
	rows := rehearsal.Mapped(rehearsal.Fault{CrossTalk: 20}.Draw(16, w.rng), w.draw(400))
	source := rehearsal.Unlabelled(rows, 60)
	source.Labels[0] = "a stranger"
	w.target.Labels[0] = strings.Repeat("rare", 100)
	model, report := fit(t, minibatch.Defaults(), source, w.target)
	if got := w.accuracyUnder(model, rows); got < 92 {
		t.Errorf("accuracy is %.1f: %v", got, model.Notes())
	}
	if !slices.Equal(report.SourceOnly, []string{"a stranger"}) || len(report.TargetOnly) != 1 || !strings.HasPrefix(report.TargetOnly[0], "rarerare") {
		t.Errorf("source only %q, target only %q", report.SourceOnly, report.TargetOnly)
	}
}

func TestLabelsOfTwoClassesDoNotSwallowTheOthers(t *testing.T) {
	heavy(t)
	w := newWorld(12)
	rows := w.draw(1000)
	rows.X.Apply(func(_, _ int, v float64) float64 { return math.Exp(0.6 * v) }, rows.X)
	source := rehearsal.Unlabelled(rows, 300)
	for i, label := range source.Labels {
		if label > "1" {
			source.Labels[i] = ""
		}
	}
	with, _ := fit(t, minibatch.Defaults(), source, w.target)
	without, _ := fit(t, minibatch.Defaults(), bare(rows), w.target)
	if got, want := w.accuracyUnder(with, rows), w.accuracyUnder(without, rows); got < want-5 {
		t.Errorf("accuracy is %.1f with the labels and %.1f without: %v", got, want, with.Notes())
	}
}

func TestDeadChannelsAreNamedAndNotAmplified(t *testing.T) {
	t.Parallel()
	w := newWorld(13)
	rows := w.draw(500)
	for i := range 500 {
		rows.X.Set(i, 3, 7)
		rows.X.Set(i, 5, 1e-3*w.rng.NormFloat64())
		rows.X.Set(i, 9, 1e-3*rows.X.At(i, 9)) // a new unit, which is no fault
	}
	model, report := fit(t, zScoreSettings(), bare(rows), w.target)
	l := model.Map().(*ot.LinearMap).Matrix()
	if !slices.Equal(report.Stuck, []int{3, 5}) || l.At(3, 3) > 2 || l.At(5, 5) > 2 || l.At(9, 9) < 800 {
		t.Errorf("stuck %v; gains %g, %g and %g", report.Stuck, l.At(3, 3), l.At(5, 5), l.At(9, 9))
	}
}

func TestTheReportMeasuresTheMove(t *testing.T) {
	t.Parallel()
	rng := seeded(14)
	blob := rehearsal.NewBlobs(1, 8, 0, rng)
	source := blob.Draw(1000, rng)
	source.X.Apply(func(_, _ int, v float64) float64 { return v + 3 }, source.X)
	model, r := fit(t, minibatch.Defaults(), source, blob.Draw(1000, rng))
	if math.Abs(r.Moved-3) > 0.15 || r.DriftBefore < 3 || math.Abs(r.DriftAfter-1) > 0.1 || r.Outside > 0.05 || math.Abs(model.SourceMean()[0]-3) > 0.15 {
		t.Errorf("%+v, source mean %v", r, model.SourceMean())
	}
}

func TestDebiasingStopsTheShrinking(t *testing.T) {
	heavy(t)
	rng := seeded(15)
	blob := rehearsal.NewBlobs(1, 16, 0, rng)
	source, target := blob.Draw(1000, rng), blob.Draw(1000, rng)
	for debias, want := range map[bool]float64{true: 1, false: 0.62} {
		s := minibatch.Defaults()
		s.Prior, s.Pull, s.Debias = "identity", 0.1, debias
		model, _ := fit(t, s, source, target)
		if slope := mat.Trace(model.Map().(*ot.LinearMap).Matrix()) / 16; math.Abs(slope-want) > 0.05 {
			t.Errorf("debias %v: the slope is %.2f, want about %.2f", debias, slope, want)
		}
	}
}

func TestEveryCouplingUndoesCrossTalk(t *testing.T) {
	heavy(t)
	w := newWorld(16)
	rows := rehearsal.Mapped(rehearsal.Fault{CrossTalk: 1, Offset: 1}.Draw(16, w.rng), w.draw(1100))
	for name, change := range map[string]func(*minibatch.Settings){
		"entropic":   func(s *minibatch.Settings) { s.Coupling = "entropic" },
		"class":      func(s *minibatch.Settings) { s.Coupling = "class" },
		"partial":    func(s *minibatch.Settings) { s.Coupling = "partial" },
		"unbalanced": func(s *minibatch.Settings) { s.Coupling = "unbalanced" },
		"lambda":     func(s *minibatch.Settings) { s.LambdaGamma = 0.1 },
		"steps":      func(s *minibatch.Settings) { s.LambdaGamma, s.Steps = 0.1, 2 },
	} {
		s := minibatch.Defaults()
		s.Prior, s.Pull, s.SplitRows = "feature", 0.03, 96
		change(&s)
		source := bare(rows)
		if name == "class" {
			source = rows
		}
		if model, _ := fit(t, s, source, bare(w.target)); w.accuracyUnder(model, rows) < 97 {
			t.Errorf("%s: accuracy is %.1f, and unadapted %.1f", name, w.accuracyUnder(model, rows), w.accuracy(rows))
		}
	}
}

func TestOneSplitOfAllRowsConvergesToTheJointSolution(t *testing.T) {
	heavy(t)
	rng := seeded(17)
	source, target := moons(40, 30, rng), moons(40, 0, rng)
	for _, bias := range []bool{true, false} {
		joint := ot.Joint{LambdaGamma: 2, LambdaMap: 0.1, NoBias: !bias, Tolerance: 1e-6, MaxIterations: 2000}
		want, err := joint.Fit(t.Context(), ot.Samples{Source: source.X, Target: target.X})
		if err != nil {
			t.Fatal(err)
		}
		// Settings are for features of unit scale, and the joint solver's for features as they are.
		variance := 0.0
		for f := range 2 {
			column := target.X.ColView(f)
			variance += (mat.Dot(column, column)/40 - math.Pow(mat.Sum(column)/40, 2)) / 2
		}
		s := minibatch.Defaults()
		s.Prior, s.Scale, s.Debias, s.Bias, s.Steps = "identity", "shared", false, bias, 30
		s.LambdaGamma, s.Pull = joint.LambdaGamma/variance, joint.LambdaMap/2/variance
		model, _ := fit(t, s, bare(source), bare(target))
		images := rehearsal.Mapped(want.Map, source).X
		if off, moved := rehearsal.Distance(rehearsal.Mapped(model.Map(), source).X, images), rehearsal.Distance(source.X, images); off > moved/100 {
			t.Errorf("bias %v: the maps differ by %g, where the joint one moves rows by %g", bias, off, moved)
		}
	}
}

func TestAwkwardTablesGiveACorrectMap(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rows   int
		change func(i, f int, v float64) float64
		unit   float64
	}{
		"one row":          {1, func(_, _ int, v float64) float64 { return v }, 1},
		"three rows":       {3, func(_, _ int, v float64) float64 { return v }, 1},
		"duplicates":       {200, func(i, f int, _ float64) float64 { return float64((i + f) % 3) }, 1},
		"constant feature": {200, func(_, f int, v float64) float64 { return v * float64(f) }, 1},
		"all constant":     {200, func(int, int, float64) float64 { return 5 }, 1},
		"scaled by 1e6":    {200, func(_, _ int, v float64) float64 { return v * 1e6 }, 1e6},
		"scaled by 1e-12":  {200, func(_, _ int, v float64) float64 { return v * 1e-12 }, 1e-12},
		"offset by 1e9":    {200, func(_, _ int, v float64) float64 { return v + 1e9 }, 1},
	} {
		for _, kind := range []string{"defaults", "linear", "kernel"} {
			rng := seeded(18)
			target := rehearsal.NewBlobs(2, 3, 2, rng).Draw(c.rows, rng)
			target.X.Apply(c.change, target.X)
			source := minibatch.Rows{X: mat.DenseCopyOf(target.X)}
			source.X.Apply(func(_, _ int, v float64) float64 { return v + 50*c.unit }, source.X)
			s := minibatch.Defaults()
			if kind != "defaults" {
				s.Map, s.Pull, s.Landmarks = kind, 1, 16
			}
			model, _ := fit(t, s, source, target)
			if off := rehearsal.Distance(rehearsal.Mapped(model.Map(), source).X, target.X) / c.unit; !(off < 0.5) && (c.rows > 3 || kind == "defaults") || math.IsNaN(off) {
				t.Errorf("%s, %s: rows end %g from their place: %v", name, kind, off, model.Notes())
			}
		}
	}
}

func TestFitRefusesBadInput(t *testing.T) {
	t.Parallel()
	good := minibatch.Rows{X: mat.NewDense(2, 2, []float64{1, 2, 3, 4})}
	for want, source := range map[string]minibatch.Rows{
		"the source has no rows":           {},
		"source row 1, feature 0: NaN":     {X: mat.NewDense(2, 2, []float64{1, 2, math.NaN(), 4})},
		"at most 4096":                     {X: mat.NewDense(1, 4097, nil)},
		"has 3 features, but the target":   {X: mat.NewDense(1, 3, nil)},
		"the source has 2 rows but 1 labe": {X: good.X, Labels: []string{"a"}},
	} {
		if _, _, err := minibatch.Fit(t.Context(), minibatch.Defaults(), source, good); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s := minibatch.Defaults()
	s.HalfLife, s.Pull, s.Prior = 0, math.NaN(), "z"
	for _, want := range []string{"half_life: ", "pull: ", "prior: "} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	w := newWorld(19)
	if _, _, err := minibatch.Fit(ctx, minibatch.Defaults(), rehearsal.Mapped(rehearsal.Fault{CrossTalk: 1}.Draw(16, w.rng), w.draw(300)), w.target); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled fit gave %v", err)
	}
}

func TestFitReportsTheRefitThatGaveItsModel(t *testing.T) {
	w := newWorld(1)
	s := minibatch.Defaults()
	s.Prior, s.Pull = "feature", 1
	// A small table ends with the warm-up, which is a review. A large one goes on to plain refits.
	for rows, reviewed := range map[int]bool{200: true, 3000: false} {
		if _, report := fit(t, s, bare(w.draw(rows)), w.target); !report.Published || report.Refusal != "" || report.Reviewed != reviewed {
			t.Errorf("%d rows: got %+v", rows, report)
		}
	}
}
