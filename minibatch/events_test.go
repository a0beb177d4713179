package minibatch_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// settled returns a fleet of one that has learned a miscalibration of the array.
func (a *array) settled(t *testing.T) (*rehearsal.Fleet, calibration) {
	t.Helper()
	f, c := a.fleet(1), a.miscalibration(0.3, 1)
	feed(t, f, bare(a.read(c, a.usual(3072))))
	return f, c
}

func TestTheMapIsHeldWhileOneClassPersists(t *testing.T) {
	heavy(t)
	for i, c := range []struct {
		name                             string
		partitions, refitRows            int
		unlabelled, onePartition, stored bool
	}{
		{name: "labelled target"},
		{name: "unlabelled target", unlabelled: true},
		{name: "four partitions", partitions: 4, unlabelled: true},
		{name: "one partition of two", partitions: 2, onePartition: true},
		{name: "frequent refits", refitRows: 64},
		{name: "stored", partitions: 2, stored: true},
	} {
		s := shapes[i%2]
		t.Run(string(s)+"/"+c.name, func(t *testing.T) {
			a := newArray(s, 8, uint64(100+i))
			f, off, class := a.fleet(c.partitions), a.miscalibration(0.3, 1), i%knownClasses
			if f.RefitRows, f.Stored = c.refitRows, c.stored; c.unlabelled {
				f.Target = bare(f.Target)
			}
			feed(t, f, bare(a.read(off, a.usual(3072))))
			if slices.ContainsFunc(f.Reports, held) {
				t.Error("the map was held before the event")
			}

			feed(t, f, bare(a.read(off, a.rows(2560, func(i int) int {
				if c.onePartition && i%2 == 1 {
					return a.rng.IntN(knownClasses)
				}
				return class
			}))))
			probe := a.surge(300, class, 1)
			if got, want := a.accuracyUnder(f.Model(), a.read(off, probe)), a.accuracy(probe); got < want-4 || !latest(f).Held {
				t.Errorf("recall is %.1f, and %.1f on sound sensors: %+v", got, want, latest(f))
			}

			off = a.miscalibration(0.3, 1)
			feed(t, f, bare(a.read(off, a.usual(2048))))
			if got := a.residual(f, off); got > 0.25 || latest(f).Held {
				t.Errorf("a drift after the event leaves %.2f deviations: %+v", got, latest(f))
			}
		})
	}
}

func TestAHoldEndsWithTheEvent(t *testing.T) {
	heavy(t)
	for _, s := range shapes {
		a := newArray(s, 8, 110)
		f, off := a.settled(t)
		feed(t, f, bare(a.read(off, a.surge(2048, 1, 1))))
		during := latest(f)
		feed(t, f, bare(a.read(off, a.usual(512))))
		if after := latest(f); !during.Held || during.Ambiguous || after.Held || noticedAbrupt(f.Reports) || a.residual(f, off) > 0.2 {
			t.Errorf("%s: %.2f deviations remain; during the event %+v, and after it %+v", s, a.residual(f, off), during, after)
		}
	}
}

func TestDriftDuringAnEventIsFollowed(t *testing.T) {
	heavy(t)
	const rows = 8192
	for _, s := range shapes {
		for _, drift := range []string{"offsets", "gains and offsets", "a step of one feature"} {
			t.Run(string(s)+"/"+drift, func(t *testing.T) {
				a := newArray(s, 8, 111)
				f, off := a.settled(t)
				frozen, truth, more := f.Model(), a.surge(rows, 2, 1), a.miscalibration(0, 1)
				if drift == "gains and offsets" {
					more = a.miscalibration(0.3, 1)
				}
				drifted := a.read(more, truth)
				seen := a.read(off, changed(truth, func(i, f int, v float64) float64 {
					if drift != "a step of one feature" {
						return v + (drifted.X.At(i, f)-v)*float64(i)/rows
					}
					if f == 3 && i >= rows/2 {
						v += 3 * a.deviation[f]
					}
					return v
				}))
				feed(t, f, bare(seen))
				truth, seen = newest(truth, 256), newest(seen, 256)
				got, want := a.distance(rehearsal.Mapped(f.Model().Map(), seen), truth), a.distance(rehearsal.Mapped(frozen.Map(), seen), truth)
				t.Logf("rows end %.2f deviations off, and %.2f under a frozen map", got, want)
				if got > 0.7*want || !latest(f).Held {
					t.Errorf("the drift was not followed: %+v", latest(f))
				}
			})
		}
	}
}

func newest(rows minibatch.Rows, n int) minibatch.Rows {
	all, d := rows.X.Dims()
	return minibatch.Rows{X: mat.DenseCopyOf(rows.X.Slice(all-n, all, 0, d)), Labels: rows.Labels[all-n:]}
}

func TestANewClassIsNotPulledOntoAKnownOne(t *testing.T) {
	heavy(t)
	for _, c := range []struct {
		shape shape
		share float64
	}{{rays, 0.3}, {rays, 0.6}, {rays, 1}, {gaussian, 0.6}, {gaussian, 1}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			a, share := newArray(c.shape, 16, 112), c.share
			f, off := a.settled(t)
			feed(t, f, bare(a.read(off, a.surge(4096, knownClasses, share))))
			truth := a.surge(200, knownClasses, 1)
			if got := a.distance(rehearsal.Mapped(f.Model().Map(), a.read(off, truth)), truth); got > 0.15 {
				t.Errorf("its rows are moved by %.2f deviations: %+v", got, latest(f))
			}
			if share == 1 && !latest(f).Ambiguous {
				t.Errorf("it is not reported as ambiguous: %+v", latest(f))
			}
		})
	}
}

// Two classes a deviation apart in every feature overlap so much that a surge looks like an offset.
func TestASurgeOfARareClassIsReportedAtOnce(t *testing.T) {
	heavy(t)
	rng := seeded(113)
	draw := func(n int, share float64) minibatch.Rows {
		rows := minibatch.Rows{X: mat.NewDense(n, 16, normals(16*n, 1, rng)), Labels: slices.Repeat([]string{"0"}, n)}
		for i := range rows.Labels {
			if rng.Float64() < share {
				rows.Labels[i] = "1"
			}
		}
		return changed(rows, func(i, _ int, v float64) float64 {
			class, _ := strconv.Atoi(rows.Labels[i])
			return v + float64(class)
		})
	}
	w := &world{target: draw(2000, 0.02)}
	w.frozen = baseline.NewClassifier(w.target.X, w.target.Labels)
	f := &rehearsal.Fleet{Settings: minibatch.Defaults(), Target: bare(w.target)}
	feed(t, f, bare(draw(2048, 0.02)))
	before := len(f.Reports)
	feed(t, f, bare(draw(8192, 0.5)))
	if first := f.Reports[before]; !first.Ambiguous {
		t.Errorf("the first report is %+v", first)
	}
	rare := draw(400, 1)
	if got, want := w.accuracyUnder(f.Model(), rare), w.accuracy(rare); got < want-5 && !latest(f).Ambiguous {
		t.Errorf("recall fell from %.0f to %.0f in silence: %+v", want, got, latest(f))
	}
}

func TestCrossTalkThatSetsInDuringAHoldIsFound(t *testing.T) {
	heavy(t)
	for _, s := range shapes {
		t.Run(string(s), func(t *testing.T) {
			a := newArray(s, 8, 114)
			f, off := a.settled(t)
			if feed(t, f, bare(a.read(off, a.surge(2048, 0, 1)))); !latest(f).Held {
				t.Fatal("the map is not held")
			}
			leak := rehearsal.Fault{CrossTalk: 0.6}.Draw(8, a.rng)
			truth := a.usual(4096)
			seen := rehearsal.Mapped(leak, a.read(off, truth))
			frozen := f.Model()
			feed(t, f, bare(seen))
			seen = newest(seen, 500)
			got, before, sound := a.accuracyUnder(f.Model(), seen), a.accuracyUnder(frozen, seen), a.accuracy(newest(truth, 500))
			if got < sound-5 || got < before+5 || latest(f).Held {
				t.Errorf("accuracy is %.1f, %.1f under the held map and %.1f on sound sensors: %+v", got, before, sound, latest(f))
			}
		})
	}
}

// Sensors that drift alike move along the direction in which gases vary most, but the mix of classes stays.
func TestADriftOfAllSensorsAlikeIsLearned(t *testing.T) {
	heavy(t)
	for _, s := range shapes {
		t.Run(string(s), func(t *testing.T) {
			a := newArray(s, 8, 115)
			f, off := a.settled(t)
			for j := range off.offset {
				off.offset[j]++
			}
			feed(t, f, bare(a.read(off, a.usual(3072))))
			if got := a.residual(f, off); got > 0.25 || latest(f).Held {
				t.Errorf("%.2f deviations remain: %+v", got, latest(f))
			}
		})
	}
}

// Rows that appear a little off a known class have drifted. Further off, they may be of a new class.
func TestHowFarAnEventsRowsAreMovedBack(t *testing.T) {
	heavy(t)
	for name, c := range map[string]struct {
		rowsBefore int // of the event
		step       float64
		followed   bool
	}{
		"a small step as the event starts": {0, 0.08, true},
		"a larger one":                     {0, 0.25, false},
		"the larger one during the event":  {512, 0.25, true},
		"a far larger one":                 {512, 0.7, false},
	} {
		a := newArray(rays, 8, 116)
		f := a.fleet(1)
		feed(t, f, bare(a.usual(1536)))
		truth := a.surge(c.rowsBefore+512, 1, 1)
		seen := changed(truth, func(i, f int, v float64) float64 {
			if i < c.rowsBefore {
				return v
			}
			return v + c.step*a.deviation[f]*float64(1-f%2*2)
		})
		feed(t, f, bare(seen))
		left := a.distance(rehearsal.Mapped(f.Model().Map(), newest(seen, 200)), newest(truth, 200))
		if followed := left < 0.7*c.step; followed != c.followed || !latest(f).Held {
			t.Errorf("%s: %.2f deviations of it are left: %+v", name, left, latest(f))
		}
	}
}

func TestAnEventJustAfterAnAbruptChangeIsHeld(t *testing.T) {
	heavy(t)
	a := newArray(gaussian, 16, 120)
	f, off := a.settled(t)
	feed(t, f, bare(a.read(off, a.usual(512-80))))
	off.offset[3] += 4
	feed(t, f, bare(a.read(off, a.usual(80))))
	if !latest(f).Abrupt {
		t.Fatalf("the step was not abrupt: %+v", latest(f))
	}
	feed(t, f, bare(a.read(off, a.surge(2048, 1, 1))))
	if got := a.residual(f, off); got > 0.5 || !latest(f).Held {
		t.Errorf("rows are %.2f deviations off: %+v", got, latest(f))
	}
}

// With two classes, an offset along their difference looks like a surge of one, and accuracy can never halve.
func TestLabelsTellAnOffsetFromASurge(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ offset, share float64 }{{0.53, 0.5}, {0, 0.9}} {
		rng := seeded(115)
		draw := func(n int, offset, share float64) minibatch.Rows {
			rows := minibatch.Rows{X: mat.NewDense(n, 8, normals(8*n, 1, rng)), Labels: slices.Repeat([]string{"ok"}, n)}
			for i := range n {
				if floats.AddConst(offset, rows.X.RawRowView(i)); rng.Float64() < share {
					rows.Labels[i] = "bad"
					floats.AddConst(0.88, rows.X.RawRowView(i))
				}
			}
			return rows
		}
		w := &world{target: draw(3000, 0, 0.5)}
		w.frozen = baseline.NewClassifier(w.target.X, w.target.Labels)
		f := &rehearsal.Fleet{Settings: minibatch.Defaults(), Target: w.target}
		feed(t, f, bare(draw(2048, 0, 0.5)))
		if feed(t, f, bare(draw(1024, c.offset, c.share))); !latest(f).Held {
			t.Fatalf("%+v: the map is not held", c)
		}
		rows := draw(4096, c.offset, c.share)
		for i := range rows.Labels {
			if i%7 != 0 {
				rows.Labels[i] = ""
			}
		}
		feed(t, f, rows)
		got, want := w.accuracyUnder(f.Model(), draw(2000, c.offset, 0.5)), w.accuracy(draw(2000, 0, 0.5))
		if got < want-4 || latest(f).Held != (c.offset == 0) {
			t.Errorf("%+v: accuracy is %.0f, and %.0f on sound sensors: %+v", c, got, want, latest(f))
		}
	}
}
