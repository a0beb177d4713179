package main

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// novelty holds each gas out of the target in turn, and prints how well
// otstream_novelty tells its rows from those of the others.
func novelty(r run) {
	header("Gas that the target lacks", "Area under the ROC curve, no drift", "Miscalibrated and mapped", "Miscalibrated, not mapped",
		"Median novelty once mapped: known gases", "The new gas")
	for _, batch := range []int{7, 10} {
		all := standard(gas(batch))
		classes := slices.Compact(slices.Sorted(slices.Values(all.Labels)))
		means := make([]float64, 5)
		for _, class := range classes {
			figures := r.heldOut(all, class)
			floats.AddScaled(means, 1/float64(len(classes)), figures)
			line(fmt.Sprintf("Batch %d, gas %s", batch, class), "%.3f", figures...)
		}
		line(fmt.Sprintf("Batch %d, mean", batch), "%.3f", means...)
	}
}

// heldOut lets a fleet learn from the other classes, and then scores rows of all by the model that it ends with.
func (r run) heldOut(all minibatch.Rows, class string) []float64 {
	parts := r.parts(all, 3)
	target, live, probe := without(parts[0], class), without(parts[1], class), parts[2]
	reference := minibatch.NewReference(r.settings, all.X.RawMatrix().Cols)
	reference.Add(target)
	sample := new(codec.TargetSample)
	sample.Rows, sample.Units = reference.Sample(r.settings)
	learned := func(fault rehearsal.Fault) (mapped, raw []float64) {
		drift, f := fault.Draw(reference.Features(), r.rng), r.fleet(target)
		feed(f, rehearsal.Mapped(drift, r.resampled(live, 4096)))
		seen := rehearsal.Mapped(drift, probe)
		return sample.Novelty(rehearsal.Mapped(f.Model().Map(), seen).X), sample.Novelty(seen.X)
	}
	steady, _ := learned(rehearsal.Fault{})
	mapped, raw := learned(rehearsal.Fault{Gain: 0.3, Offset: 1})
	isNew := make([]bool, len(probe.Labels))
	var known, strange []float64
	for i, label := range probe.Labels {
		if isNew[i] = label == class; isNew[i] {
			strange = append(strange, mapped[i])
		} else {
			known = append(known, mapped[i])
		}
	}
	return []float64{areaUnderROC(steady, isNew), areaUnderROC(mapped, isNew), areaUnderROC(raw, isNew), median(known), median(strange)}
}

func without(rows minibatch.Rows, class string) minibatch.Rows {
	var kept []int
	for i, label := range rows.Labels {
		if label != class {
			kept = append(kept, i)
		}
	}
	return rehearsal.Take(rows, kept)
}

func areaUnderROC(scores []float64, positive []bool) float64 {
	scores, positive = slices.Clone(scores), slices.Clone(positive)
	stat.SortWeightedLabeled(scores, positive, nil)
	truePositives, falsePositives, _ := stat.ROC(nil, scores, positive, nil)
	return integrate.Trapezoidal(falsePositives, truePositives)
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
