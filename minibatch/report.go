package minibatch

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Report describes one refit, for logs and metrics. Its figures are for recent
// source rows under the model that is in service afterwards.
type Report struct {
	// Published is true when the guide holds a new model.
	Published bool
	// Refusal says why the gate kept the old model. It is empty if the gate did
	// not, which with Published false means that there was nothing to change.
	Refusal string
	// Reviewed is true when the prior and the pull were chosen afresh.
	Reviewed bool
	// Abrupt is true when the source changed abruptly, and what came before was dropped.
	Abrupt bool

	// Stuck lists the features that are stuck or dead. They are not amplified.
	Stuck []int
	// SourceOnly lists the labels of source rows that the target lacks; those
	// labels go unused. TargetOnly lists the target's classes that no labelled source
	// row has. Both are empty unless both sides have labels.
	SourceOnly, TargetOnly []string
	// Shifts lists the features whose readings have moved by 1.5 of the target's standard deviations
	// since they were last steady, the furthest first. Each stays listed for 16 half-lives, or until it is back.
	Shifts []Shift
	// Markers lists the values that a feature repeats far from its others, as error codes are. Their rows are not learned from.
	Markers []Marker
	// Held is true while the map is held, because the source's newest rows differ in a way that a real event explains.
	Held bool
	// Ambiguous is true when those rows fit a real event and a drift of the sensors about equally well.
	Ambiguous bool
	// UnusedResponses says why the responses of the target, or some of the source's, cannot be used, or is empty.
	UnusedResponses string
	// FellBack is true while the identity is in service, because labelled source rows are predicted clearly worse under the map.
	FellBack bool

	// Moved is how far the model moves a row, as a root mean square over rows and
	// features, in the target's standard deviations.
	Moved float64
	// Outside is the share of mapped rows that lie further from the target's
	// sample than 99% of its rows do from each other.
	Outside float64
	// DriftBefore and DriftAfter are the typical distance from a row to the
	// nearest target row, unmapped and mapped, as a multiple of the distance
	// between target rows. About 1 is no drift.
	DriftBefore, DriftAfter float64
}

// A Shift is a feature whose readings have moved, and which the map corrects.
type Shift struct {
	// Feature is the feature's index.
	Feature int
	// Size is how far it has moved, in the target's standard deviations, signed.
	Size float64
	// Sudden is true if much of that came since the last refit: a step, and not a ramp.
	Sudden bool
}

// A Marker is a value that a feature repeats far from its others.
type Marker struct {
	// Feature is the feature's index.
	Feature int
	// Value is the repeated value, and Share the share of recent rows that have it, from 0 to 1.
	Value, Share float64
}

// describe fills in the figures for the given rows, of which e is the model's evidence.
func (r *refitter) describe(set *validationSet, e *evidence) {
	t, report := r.t, &r.report
	unmapped := t.standardise(matrix(set.rows))
	before := e.gaps
	if !mat.Equal(unmapped, e.z) {
		_, before = t.gaps(unmapped)
	}
	report.DriftBefore, report.DriftAfter = math.Exp(mean(before)), math.Exp(mean(e.gaps))
	report.Outside = 0
	var moves []float64
	for i, gap := range e.gaps {
		if gap+t.spacing[e.groups[i]] > t.outsideDistance {
			report.Outside += 1 / float64(len(e.gaps))
		}
		if r.g.fence.admits(set.rows[i]) {
			moves = append(moves, square(floats.Distance(e.z.RawRowView(i), unmapped.RawRowView(i), 2)))
		}
	}
	report.Moved = math.Sqrt(mean(moves) / float64(len(t.unit)))

	if !t.labelled || len(r.g.labelled) == 0 {
		return
	}
	labels := map[string]bool{}
	for _, source := range r.g.labelled {
		labels[source.label] = true
	}
	report.TargetOnly = filter(t.names, func(name string) bool { return !labels[name] })
	report.SourceOnly = filter(slices.Sorted(maps.Keys(labels)), func(label string) bool { return t.classOf(row{label: label}) < 0 })
}
