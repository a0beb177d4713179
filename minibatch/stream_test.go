package minibatch_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

func TestErrorFallsOnAKnownDriftAndTwoLearnersMatchOne(t *testing.T) {
	heavy(t)
	// Transport finds the map that moves rows least, which is the true one when the drift is symmetric.
	drift, err := ot.NewLinearMap(nil, mat.NewDense(4, 4, []float64{
		1.5, 0.5, 0, 0.3, 0.5, 1.5, -0.4, 0, 0, -0.4, 1.5, 0.5, 0.3, 0, 0.5, 1.5,
	}), []float64{1, -2, 0.5, 3})
	if err != nil {
		t.Fatal(err)
	}
	var final []float64
	for _, partitions := range []int{1, 2} {
		// The error of one model is noisy, so this is the mean of several streams.
		const streams = 6
		errs := make([]float64, 3)
		for seed := range uint64(streams) {
			rng := seeded(1 + seed)
			blob := rehearsal.NewBlobs(1, 4, 0, rng)
			f := &rehearsal.Fleet{Settings: minibatch.Defaults(), Target: bare(blob.Draw(8000, rng)), Partitions: partitions, Stored: true}
			truth := blob.Draw(1000, rng)
			for i, rows := range []int{128, 1024, 4096} {
				feed(t, f, bare(rehearsal.Mapped(drift, blob.Draw(rows, rng))))
				errs[i] += rehearsal.Distance(rehearsal.Mapped(f.Model().Map(), rehearsal.Mapped(drift, truth)).X, truth.X) / streams
			}
		}
		t.Logf("%d learners: held-out errors %.3f", partitions, errs)
		if errs[2] > 0.7*errs[0] || errs[2] > 0.13 {
			t.Errorf("%d learners: the errors %.3f do not fall far enough", partitions, errs)
		}
		final = append(final, errs[2])
	}
	if final[1] > final[0]+0.04 {
		t.Errorf("two learners end at %.3f, but one at %.3f", final[1], final[0])
	}
}

func moons(n int, degrees float64, rng *rand.Rand) minibatch.Rows {
	rows := minibatch.Rows{X: mat.NewDense(n, 2, nil), Labels: make([]string, n)}
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	for i := range n {
		class := rng.IntN(2)
		side := float64(1 - 2*class)
		y, x := math.Sincos(math.Pi * rng.Float64())
		x, y = side*(x-0.5)+0.05*rng.NormFloat64(), side*(y-0.25)+0.05*rng.NormFloat64()
		rows.X.SetRow(i, []float64{cos*x - sin*y, sin*x + cos*y})
		rows.Labels[i] = strconv.Itoa(class)
	}
	return rows
}

func TestMoonsAreTrackedThroughHalfATurn(t *testing.T) {
	heavy(t)
	rng := seeded(2)
	s := minibatch.Defaults()
	s.Prior, s.Pull, s.HalfLife = "identity", 0.003, 64
	target := moons(1000, 0, rng)
	w := world{frozen: baseline.NewClassifier(target.X, target.Labels)}
	f := &rehearsal.Fleet{Settings: s, Target: target, Partitions: 2, RefitRows: 256}
	worst := 100.0
	for degrees := 0.0; degrees <= 180; degrees += 2 {
		rows := moons(s.SplitRows, degrees, rng)
		rows.X = feed(t, f, bare(rows))
		worst = min(worst, w.accuracy(rows))
	}
	if t.Logf("the worst split scores %.1f", worst); worst <= 98 {
		t.Error("it should stay above 98")
	}
}

func TestWithoutDriftRowsStayPut(t *testing.T) {
	heavy(t)
	for _, c := range []struct{ classes, features, labels, splits int }{{1, 16, 0, 200}, {4, 16, 2560, 60}, {4, 128, 0, 20}, {1, 2, 0, 200}} {
		rng := seeded(3)
		blobs := rehearsal.NewBlobs(c.classes, c.features, 1, rng)
		f := &rehearsal.Fleet{Settings: minibatch.Defaults(), Target: blobs.Draw(1000, rng), Partitions: 3}
		rows := rehearsal.Unlabelled(blobs.Draw(256*c.splits, rng), c.labels)
		if moved := rehearsal.Distance(feed(t, f, rows), rows.X); moved != 0 || noticedAbrupt(f.Reports) {
			t.Errorf("%+v: rows moved by %g: %v", c, moved, f.Model().Notes())
		}
	}
}

func TestPartitionsKeyedByClassDoNoHarm(t *testing.T) {
	heavy(t)
	w := newWorld(4)
	rows := rehearsal.Mapped(rehearsal.Fault{CrossTalk: 1, Offset: 1}.Draw(16, w.rng), w.draw(6000))
	dealt, keyed := w.fleet(6), w.fleet(8)
	keyed.Key = func(i int) int { return int(rows.Labels[i][0]) }
	feed(t, dealt, bare(rows))
	feed(t, keyed, bare(rows))
	model, _ := fit(t, minibatch.Defaults(), bare(rows), w.target)
	scores := []float64{w.accuracyUnder(dealt.Model(), rows), w.accuracyUnder(keyed.Model(), rows), w.accuracyUnder(model, rows)}
	if slices.Min(scores) < 97 || slices.Max(scores)-slices.Min(scores) > 2 || keyed.Model().Notes()["method"] != "transport" {
		t.Errorf("dealt, keyed and fitted score %.1f, unadapted %.1f: %v", scores, w.accuracy(rows), keyed.Model().Notes())
	}
}

func TestAbruptChangesAreNoticedAndMended(t *testing.T) {
	heavy(t)
	w := newWorld(5)
	f := w.fleet(2)
	feed(t, f, bare(w.draw(3000)))
	for _, fault := range []rehearsal.Fault{{Offset: 3}, {Gain: 1}, {CrossTalk: 1, Offset: 1}, {}} {
		drift := fault.Draw(16, w.rng)
		f.Reports = nil
		feed(t, f, bare(rehearsal.Mapped(drift, w.draw(30*256))))
		probe := w.draw(1000)
		got, want := w.accuracyUnder(f.Model(), rehearsal.Mapped(drift, probe)), w.accuracy(probe)
		if !noticedAbrupt(f.Reports[:2]) || noticedAbrupt(f.Reports[3:]) || got < want-2 {
			t.Errorf("%+v: accuracy %.1f against %.1f without drift; reports %+v", fault, got, want, f.Reports)
		}
	}
}

func TestRowsSortedByClassStayPut(t *testing.T) {
	heavy(t)
	w := newWorld(6)
	rows := w.draw(9000)
	order := make([]int, 9000)
	for i := range order {
		order[i] = i
	}
	for part := range slices.Chunk(order, 3000) {
		slices.SortStableFunc(part, func(a, b int) int { return int(rows.Labels[a][0]) - int(rows.Labels[b][0]) })
	}
	rows = rehearsal.Take(rows, order)
	f := w.fleet(2)
	if moved := rehearsal.Distance(feed(t, f, bare(rows)), rows.X); moved != 0 || noticedAbrupt(f.Reports) {
		t.Errorf("rows moved by %g: %v", moved, f.Model().Notes())
	}
}

func TestRunsOfOneClassAreNoAbruptChange(t *testing.T) {
	heavy(t)
	w := newWorld(7)
	f := w.fleet(2)
	feed(t, f, bare(w.draw(1024)))
	// Like a recording session, each run has small offsets of its own. A model
	// that started again from one run would spread its class over all the others.
	for run := range 12 {
		rows := rehearsal.Mapped(rehearsal.Fault{Offset: 0.7}.Draw(16, w.rng), w.drawClass(run%6, 400))
		rows.X = feed(t, f, bare(rows))
		if got := w.accuracy(rows); got < 85 || noticedAbrupt(f.Reports) {
			t.Fatalf("run %d: accuracy is %.1f; reports %+v", run, got, f.Reports)
		}
	}
	feed(t, f, bare(rehearsal.Mapped(rehearsal.Fault{Offset: 10}.Draw(16, w.rng), w.drawClass(0, 1024))))
	if !noticedAbrupt(f.Reports) {
		t.Error("a gross step within a run went unnoticed")
	}
}

func TestOutliersDoNotBendTheMap(t *testing.T) {
	heavy(t)
	w := newWorld(7)
	drift := rehearsal.Fault{CrossTalk: 1, Offset: 1}.Draw(16, w.rng)
	rows, probe := rehearsal.Mapped(drift, w.draw(5000)), rehearsal.Mapped(drift, w.draw(2000))
	clean, spoilt := w.fleet(2), w.fleet(2)
	feed(t, clean, bare(rows))
	spoilt.Target = w.draw(1000)
	rehearsal.Spoil(rows, 1000, w.rng)
	rehearsal.Spoil(spoilt.Target, 1000, w.rng)
	feed(t, spoilt, bare(rows))
	if got, want := w.accuracyUnder(spoilt.Model(), probe), w.accuracyUnder(clean.Model(), probe); got < want-1 || got < 97 {
		t.Errorf("accuracy is %.1f with outliers and %.1f without", got, want)
	}
}

func TestATrickleOfLabelsUndoesASwap(t *testing.T) {
	heavy(t)
	// Two classes that trade places leave the distribution as it was, so only labels can tell.
	rng := seeded(8)
	centres := []float64{2, 1, 0, -1, -2, -1, 0, 1}
	before := rehearsal.Blobs{Centres: mat.NewDense(2, 4, centres)}
	after := rehearsal.Blobs{Centres: mat.NewDense(2, 4, slices.Concat(centres[4:], centres[:4]))}
	target := before.Draw(1000, rng)
	w := world{frozen: baseline.NewClassifier(target.X, target.Labels)}
	f := &rehearsal.Fleet{Settings: minibatch.Defaults(), Target: target, Stored: true}
	for range 6 {
		feed(t, f, rehearsal.Unlabelled(after.Draw(512, rng), 4))
	}
	feed(t, f, bare(after.Draw(6*f.Settings.HalfLife, rng)))
	if got := w.accuracyUnder(f.Model(), after.Draw(1000, rng)); got < 95 {
		t.Errorf("accuracy is %.1f: %v", got, f.Model().Notes())
	}
}

func TestKernelMapsFollowABendAsTheSourceMoves(t *testing.T) {
	heavy(t)
	errs := map[string][]float64{}
	for _, kind := range []string{"linear", "kernel"} {
		rng := seeded(9)
		s := minibatch.Defaults()
		s.Map = kind
		target, _ := rehearsal.Bent(8000, 2, 0, rng)
		f := &rehearsal.Fleet{Settings: s, Target: target, Partitions: 2, Stored: true}
		// The source stands, creeps, and then jumps.
		for round := range 72 {
			shift := 0.005 * float64(min(max(0, round-11), 48))
			if round >= 60 {
				shift = 5
			}
			truth, seen := rehearsal.Bent(512, 2, shift, rng)
			if err := rehearsal.Distance(feed(t, f, seen), truth.X); round%12 == 11 {
				errs[kind] = append(errs[kind], err)
			}
		}
		if m, ok := f.Model().Map().(*ot.KernelMap); kind == "kernel" && (!ok || mat.Min(m.Kernel().Landmarks()) < 2) {
			t.Errorf("the jump brought no new landmarks: %v", f.Model().Notes())
		}
	}
	t.Logf("held-out errors: linear %.3f, kernel %.3f", errs["linear"], errs["kernel"])
	for i, linear := range errs["linear"] {
		if errs["kernel"][i] >= linear/2 {
			t.Errorf("at check %d the kernel map's error is not under half the linear map's", i)
		}
	}
}

func TestLandmarksAreRenewedAsTheSourceCreepsOffThem(t *testing.T) {
	heavy(t)
	rng := seeded(9)
	s := minibatch.Defaults()
	// With the prior and the pull set there is no review, which would bring new landmarks too.
	s.Map, s.Prior, s.Pull, s.Sigma = "kernel", "feature", 0.3, 0.7
	s.Landmarks, s.SplitRows, s.HalfLife = 16, 128, 256
	target, _ := rehearsal.Bent(2000, 2, 0, rng)
	f := &rehearsal.Fleet{Settings: s, Target: target, RefitRows: 256}
	var err float64
	for round := range 124 {
		truth, seen := rehearsal.Bent(256, 2, 0.04*float64(min(round, 100)), rng)
		err = rehearsal.Distance(feed(t, f, seen), truth.X)
	}
	if slices.ContainsFunc(f.Reports[1:], func(r minibatch.Report) bool { return r.Reviewed }) {
		t.Fatal("there was a review after the warm-up")
	}
	if least := mat.Min(f.Model().Map().(*ot.KernelMap).Kernel().Landmarks()); least < 3 || err > 0.27 {
		t.Errorf("the source starts at 4.25 and the landmarks at %.2f; the error is %.2f", least, err)
	}
}
