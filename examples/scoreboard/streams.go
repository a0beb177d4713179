package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// streams compares the model that a fleet ends with to that of a fit.
func streams(r run) {
	header("Task", "`fit`", "Fleet, rows dealt in turn", "Fleet, partitions keyed by class")
	compare := func(name string, tasks []task) {
		means := make([]float64, 3)
		for _, t := range tasks {
			dealt, keyed := r.fleet(t.target), r.fleet(t.target)
			keyed.Key = func(i int) int { return int(t.source.Labels[i][0]) }
			feed(dealt, t.source)
			feed(keyed, t.source)
			frozen := newClassifiers(t.target, false)
			for k, model := range []*minibatch.Model{r.fit(minibatch.Rows{X: t.source.X}, t.target), dealt.Model(), keyed.Model()} {
				means[k] += frozen.accuracy(rehearsal.Mapped(model.Map(), t.probe)) / float64(len(tasks))
			}
		}
		line(name, "%.1f", means...)
	}
	compare("Gas sensors ageing", r.ageing(0))
	compare("Cross-talk", r.crossTalk())
}

// changes gives one fleet a fault after another, each in place of the last.
func changes(r run) {
	header("Abrupt change", "Without drift", "At once", "After 4 splits", "After 10", "After 30")
	parts := r.parts(standard(gas(7)), 3)
	target, live, probe := parts[0], parts[1], parts[2]
	frozen, f := newClassifiers(target, false), r.fleet(target)
	feed(f, r.resampled(live, 4096))
	change := func(name string, fault rehearsal.Fault, outliers bool) {
		drift := fault.Draw(128, r.rng)
		scores := []float64{frozen.accuracy(probe)}
		for _, splits := range []int{0, 4, 6, 20} {
			if splits > 0 {
				rows := rehearsal.Mapped(drift, r.resampled(live, splits*r.settings.SplitRows))
				if outliers {
					rehearsal.Spoil(rows, 1000, r.rng)
				}
				feed(f, rows)
			}
			scores = append(scores, frozen.accuracy(rehearsal.Mapped(f.Model().Map(), rehearsal.Mapped(drift, probe))))
		}
		line(name, "%.1f", scores...)
	}
	change("Gains", rehearsal.Fault{Gain: 1}, false)
	change("Offsets", rehearsal.Fault{Offset: 2}, false)
	change("Cross-talk of 0.5", rehearsal.Fault{CrossTalk: 0.5, Offset: 1, Sensors: 16}, false)
	change("Cross-talk of 1", rehearsal.Fault{CrossTalk: 1, Offset: 1, Sensors: 16}, false)
	change("Another, and 1% of rows at 1,000 deviations", rehearsal.Fault{CrossTalk: 1, Offset: 1, Sensors: 16}, true)
	change("Back to no drift", rehearsal.Fault{}, false)
}

// steady streams 10,000 splits without drift, and prints how far rows were moved.
func steady(r run) {
	header("No drift", "Over all 10,000 splits", "In the worst 100")
	var names []string
	var moves [8][]float64
	var wait sync.WaitGroup
	for _, d := range []int{16, 128} {
		for _, data := range []string{"One Gaussian", "Halves of gas batch 10"} {
			for _, labels := range []string{"no labels", "labels"} {
				k, own := len(names), run{r.settings, rand.New(rand.NewPCG(r.rng.Uint64(), 0))}
				names = append(names, fmt.Sprintf("%s, %d features, %s", data, d, labels))
				wait.Go(func() { moves[k] = own.movesWithoutDrift(d, data == "One Gaussian", labels == "labels") })
			}
		}
	}
	wait.Wait()
	for k, name := range names {
		line(name, "%.3f", floats.Norm(moves[k], 2)/math.Sqrt(float64(len(moves[k]))), floats.Max(moves[k]))
	}
}

// movesWithoutDrift returns how far rows were moved in each 100 splits.
func (r run) movesWithoutDrift(features int, gaussian, labels bool) []float64 {
	blob := rehearsal.NewBlobs(1, features, 0, r.rng)
	draw := func(n int) minibatch.Rows {
		rows := blob.Draw(n, r.rng)
		for i := range n {
			rows.Labels[i] = strconv.FormatBool(rows.X.At(i, 0) > 0)
		}
		return rows
	}
	target, known := draw(2000), r.settings.SplitRows
	if !gaussian {
		all := standard(gas(10))
		all.X = all.X.Slice(0, len(all.Labels), 0, features).(*mat.Dense)
		halves := r.parts(all, 2)
		target, draw = halves[0], func(n int) minibatch.Rows { return r.resampled(halves[1], n) }
	}
	if !labels {
		target.Labels, known = nil, 0
	}
	f, moves := r.fleet(target), make([]float64, 100)
	f.RefitRows = 20 * r.settings.SplitRows
	for k := range moves {
		rows := rehearsal.Unlabelled(draw(100*r.settings.SplitRows), known)
		moves[k] = rehearsal.Distance(must(f.Feed(context.Background(), rows)), rows.X)
	}
	return moves
}

// kernel prints the held-out error of both kinds of map on a bent source that is still, slow or fast.
func kernel(r run) {
	header("Source", "Linear", "Kernel")
	for _, c := range []struct {
		features int
		speed    float64
	}{{2, 0}, {2, 0.005}, {2, 0.02}, {16, 0}} {
		errs := make([]float64, 2)
		for k, kind := range []string{"linear", "kernel"} {
			r.settings.Map = kind
			target, _ := rehearsal.Bent(8000, c.features, 0, r.rng)
			f := r.fleet(target)
			f.Partitions = 2
			const settling, rounds = 16, 200
			for round := range settling + rounds {
				truth, seen := rehearsal.Bent(512, c.features, c.speed*float64(round), r.rng)
				if err := rehearsal.Distance(feed(f, seen).X, truth.X); round >= settling {
					errs[k] += err / rounds
				}
			}
		}
		line(fmt.Sprintf("%d features, moving %g per 512 rows", c.features, c.speed), "%.3f", errs...)
	}
}
