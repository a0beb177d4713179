package response

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

// A Window is some rows in order of time, which are worth Effective independent ones.
type Window struct {
	X         *mat.Dense
	Effective float64
}

// wanders reports whether the rows come in runs, and so may be of one season.
func (w Window) wanders() bool { return float64(count(w.X)) > runRows*w.Effective }

// expected returns the c of a spread for the window. A target that was shuffled shows none of its seasons.
func (w Window) expected(s *spread) float64 {
	if w.wanders() {
		return max(s.usual, leastSeason) + 1/w.Effective
	}
	return s.usual + 1/w.Effective
}

// A Diagnosis says what part of the difference between some rows and the target is the sensors'.
type Diagnosis struct {
	// Correction takes that part away. It is diagonal.
	Correction Correction
	// Faults lists the features that have moved alone, and Drifted is set if all have moved a little.
	Faults  []int
	Drifted bool
	// Cost is in nats. Of two maps, that whose images have the lower one is the likelier.
	Cost float64
}

// Sound reports whether the sensors need no correction.
func (d Diagnosis) Sound() bool { return !d.Drifted && len(d.Faults) == 0 }

// Diagnose explains a window's means and deviations.
func (t *Target) Diagnose(w Window) Diagnosis {
	level, scale := t.profile(t.standardise(w.X))
	offsets := t.levels.explain(level, w.expected(t.levels))
	gains := explanation{sensors: make([]float64, len(scale))}
	if count(w.X) >= minGainRows {
		gains = t.scales.explain(scale, w.expected(t.scales))
		t.spareQuietSpells(gains.sensors, scale)
	}
	faults := slices.Concat(offsets.faults, gains.faults)
	slices.Sort(faults)
	return Diagnosis{
		Correction: t.raw(diagonal(level, gains.sensors, vec.Minus(level, offsets.sensors))),
		Faults:     slices.Compact(faults), Drifted: offsets.drifted || gains.drifted,
		Cost: offsets.cost + gains.cost,
	}
}

// Unrepresentative reports whether the window is no fair sample of the target, whatever its sensors have done.
func (t *Target) Unrepresentative(w Window) bool {
	level, _ := columnMoments(t.standardise(w.X))
	e := t.levels.explain(level, w.expected(t.levels))
	return w.wanders() || e.moved && !e.drifted
}

// SensorsChanged reports whether the means of two windows differ in a way that the world does not explain.
func (t *Target) SensorsChanged(a, b Window) bool {
	first, _ := columnMoments(t.standardise(a.X))
	second, _ := columnMoments(t.standardise(b.X))
	return t.levels.explain(vec.Minus(second, first), a.expected(t.levels)+b.expected(t.levels)).blamesSensors()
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
