package response

import (
	"slices"

	"gonum.org/v1/gonum/mat"
)

// A Window is some rows in order of time, which are worth Effective independent ones.
type Window struct {
	X         *mat.Dense
	Effective float64
}

// A Diagnosis says what part of the difference between some rows and the target is the sensors'.
type Diagnosis struct {
	// Correction takes that part away. It is diagonal.
	Correction Correction
	// Faults lists the features that have moved alone, and Drifted is set if all have moved a little.
	Faults  []int
	Drifted bool
	// WorldMoved is set if what remains is far more than the target's own groups and sampling show.
	WorldMoved bool
	// Cost is in nats. Of two maps, that whose images have the lower one is the likelier.
	Cost float64
}

// Sound reports whether the sensors need no correction.
func (d Diagnosis) Sound() bool { return !d.Drifted && len(d.Faults) == 0 }

// Diagnose explains a window's means and deviations.
func (t *Target) Diagnose(w Window) Diagnosis {
	level, scale := t.profile(t.standardise(w.X))
	offsets := t.levels.explain(level, t.levels.usual+1/w.Effective)
	gains := explanation{sensors: make([]float64, len(scale))}
	if count(w.X) >= minGainRows {
		gains = t.scales.explain(scale, t.scales.usual+1/w.Effective)
	}
	faults := slices.Concat(offsets.faults, gains.faults)
	slices.Sort(faults)
	return Diagnosis{
		Correction: t.raw(diagonal(level, gains.sensors, minus(level, offsets.sensors))),
		Faults:     slices.Compact(faults), Drifted: offsets.drifted || gains.drifted,
		WorldMoved: offsets.moved, Cost: offsets.cost + gains.cost,
	}
}

// SensorsChanged reports whether the means of two windows differ in a way that the world does not explain.
func (t *Target) SensorsChanged(a, b Window) bool {
	first, _ := columnMoments(t.standardise(a.X))
	second, _ := columnMoments(t.standardise(b.X))
	return t.levels.explain(minus(second, first), 2*t.levels.usual+1/a.Effective+1/b.Effective).blamesSensors()
}

// Current returns the first of some rows, in order of time, that were read by the sensors as they are in the window now.
// A reference calibrates the sensors as they were, so its rows serve until those change.
func (t *Target) Current(x *mat.Dense, now Window) (first int) {
	n, d := x.Dims()
	inflation := float64(count(now.X)) / now.Effective
	for first = n; first > 0; {
		from := max(0, first-max(minGroupRows/2, n/periods))
		part := Window{x.Slice(from, first, 0, d).(*mat.Dense), max(1, float64(first-from)/inflation)}
		if t.SensorsChanged(part, now) {
			break
		}
		first = from
	}
	return first
}
