package minibatch_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

func TestASmallOffsetInOneFeatureIsCorrected(t *testing.T) {
	t.Parallel()
	rng := seeded(26)
	blob := rehearsal.NewBlobs(1, 16, 0, rng)
	truth := blob.Draw(1000, rng)
	source := minibatch.Rows{X: mat.DenseCopyOf(truth.X)}
	// With 1,000 rows a side this is nine standard errors.
	const offset = 0.4
	for i := range 1000 {
		source.X.Set(i, 3, truth.X.At(i, 3)+offset)
	}
	model, _ := fit(t, minibatch.Defaults(), source, bare(blob.Draw(1000, rng)))
	mapped := rehearsal.Mapped(model.Map(), source).X
	if left := (mat.Sum(mapped.ColView(3)) - mat.Sum(truth.X.ColView(3))) / 1000; math.Abs(left) > offset/3 {
		t.Errorf("%.2f of an offset of %.2f remains: %v", left, offset, model.Notes())
	}
}

func TestFeaturesThatShareAUnitGetOneGain(t *testing.T) {
	t.Parallel()
	w := newWorldOf(70, 6, 32, 1.5)
	rows := w.draw(600)
	// Like the border of a smaller picture, most features hold only faint noise,
	// which a gain for each would make as loud as the signal.
	rows.X.Apply(func(_, f int, v float64) float64 {
		if f >= 12 {
			v = 0.15 * w.rng.NormFloat64()
		}
		return 3*v + 5
	}, rows.X)
	model, _ := fit(t, minibatch.Defaults(), bare(rows), w.target)
	if got := w.accuracyUnder(model, rows); got < 93 || model.Notes()["prior"] != "shared" {
		t.Errorf("accuracy is %.1f: %v", got, model.Notes())
	}
}

func TestTransportHelpsWhereSourceAndTargetOverlap(t *testing.T) {
	t.Parallel()
	w := newWorld(61)
	rows := rehearsal.Mapped(rehearsal.Fault{CrossTalk: 1.2}.Draw(16, w.rng), w.draw(600))
	// No affine map undoes this bend, so much of the misfit stays whatever is done.
	rows.X.Apply(func(_, _ int, v float64) float64 { return math.Exp(0.5 * v) }, rows.X)
	model, _ := fit(t, minibatch.Defaults(), bare(rows), w.target)
	zScore, _ := fit(t, zScoreSettings(), bare(rows), w.target)
	if got, least := w.accuracyUnder(model, rows), w.accuracyUnder(zScore, rows)+10; got < least {
		t.Errorf("accuracy is %.1f, want %.1f or more: %v", got, least, model.Notes())
	}
}

func TestTransportThatLeavesMuchOfTheMisfitIsNotTrusted(t *testing.T) {
	t.Parallel()
	w := newWorldOf(61, 6, 16, 6)
	// As sensors age, each class moves its own way and falls into three clusters.
	// One class is also far commoner than in the target, so transport matches it with others.
	moved := rehearsal.NewBlobs(6, 16, 3, w.rng)
	moved.Centres.Add(moved.Centres, w.blobs.Centres)
	rows := rehearsal.Skew(moved.Draw(2000, w.rng), "2", w.rng)
	clusters := rehearsal.NewBlobs(18, 16, 3, w.rng).Centres
	rows.X.Apply(func(i, f int, v float64) float64 {
		class, _ := strconv.Atoi(rows.Labels[i])
		return v + clusters.At(3*class+i%3, f)
	}, rows.X)
	rows = rehearsal.Mapped(rehearsal.Fault{Gain: 0.3, Offset: 6}.Draw(16, w.rng), rows)
	model, _ := fit(t, minibatch.Defaults(), bare(rows), w.target)
	if got := w.accuracyUnder(model, rows); got < 92 || model.Notes()["method"] != "prior alone" {
		t.Errorf("accuracy is %.1f: %v", got, model.Notes())
	}
}

// steadyRefits is long enough that the next scheduled review is as many refits away.
const steadyRefits = 32

func TestAWorseningFitBringsAReview(t *testing.T) {
	heavy(t)
	w := newWorld(30)
	f := w.fleet(1)
	f.Settings.SplitRows = 64
	crossTalk := rehearsal.Fault{CrossTalk: 1}.Draw(16, w.rng)
	draw := func(n int, share float64) minibatch.Rows {
		rows := w.draw(n)
		mixed := rehearsal.Mapped(crossTalk, rows).X
		rows.X.Apply(func(i, f int, v float64) float64 { return 2 + v + share*(mixed.At(i, f)-v) }, rows.X)
		return rows
	}
	feed(t, f, bare(draw(steadyRefits*512, 0)))
	before := f.Model().Notes()["method"]
	for refit := range 24 {
		feed(t, f, bare(draw(512, float64(refit)/24)))
	}
	got := w.accuracyUnder(f.Model(), draw(1000, 1))
	if got < 97 || before != "prior alone" || f.Model().Notes()["method"] != "transport" || noticedAbrupt(f.Reports) {
		t.Errorf("accuracy is %.1f, first by %s and then by %v; abrupt: %v", got, before, f.Model().Notes(), noticedAbrupt(f.Reports))
	}
}

func TestACreepingOffsetEndsTheIdentityBeforeAReviewIsScheduled(t *testing.T) {
	heavy(t)
	w := newWorld(31)
	f := w.fleet(1)
	feed(t, f, bare(w.draw(steadyRefits*512)))
	f.Reports = nil
	// One feature of 16 hardly moves the distance to the target, so only its mean can tell.
	for refit := range 20 {
		rows := w.draw(512)
		for i := range 512 {
			rows.X.Set(i, 3, rows.X.At(i, 3)+0.1*float64(min(refit, 10)))
		}
		feed(t, f, bare(rows))
	}
	reviewed := slices.ContainsFunc(f.Reports, func(r minibatch.Report) bool { return r.Reviewed })
	if !reviewed || noticedAbrupt(f.Reports) || f.Model().Notes()["prior"] == "identity" {
		t.Errorf("reviewed: %v; abrupt: %v; %v", reviewed, noticedAbrupt(f.Reports), f.Model().Notes())
	}
}
