package minibatch

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	auto = "auto"

	priorIdentity = "identity"
	priorShared   = "shared"
	priorFeature  = "feature"

	couplingExact      = "exact"
	couplingEntropic   = "entropic"
	couplingClass      = "class"
	couplingPartial    = "partial"
	couplingUnbalanced = "unbalanced"

	mapLinear = "linear"
	mapKernel = "kernel"
)

// Settings govern learning. Start from Defaults: the zero value is not valid.
// Every member of a fleet must use the same ones.
type Settings struct {
	// Seed fixes every random draw.
	Seed int64
	// SplitRows is the number of rows on each side of a split.
	SplitRows int
	// HalfLife is the number of source rows, over the whole fleet, after which
	// a row counts half. Labelled rows last eight times as long.
	HalfLife int
	// TargetHalfLife is the number of newer target rows after which a target row counts half.
	TargetHalfLife int

	// Prior is the map that transport starts from and is pulled toward: identity,
	// shared (one gain, and an offset per feature), feature (a gain and an offset
	// per feature) or auto.
	Prior string
	// Pull is the strength of the pull toward the prior, per row, on features of
	// unit scale. +Inf gives the prior alone. Zero chooses it from evidence.
	Pull float64
	// Scale says whether distances treat the features as having one unit (shared)
	// or each its own (feature), or lets the target decide (auto).
	Scale string
	// Debias cancels the shrinkage that matching small splits causes.
	Debias bool
	// Bias lets the map add an offset.
	Bias bool

	// Coupling is how a split is matched: exact, entropic, class (entropic, with
	// the L1L2 penalty on the source's labels), partial or unbalanced.
	Coupling string
	// Epsilon is the blur of the entropic, class and unbalanced couplings, as a
	// share of a split's mean cost.
	Epsilon float64
	// Mass is the share of a split that the partial coupling moves.
	Mass float64
	// LambdaGamma is the weight λγ of the cost of moving a row from where the prior puts it.
	LambdaGamma float64
	// Steps is the number of Frank-Wolfe steps that follow a split's exact coupling.
	Steps int

	// Map is linear or kernel.
	Map string
	// Landmarks is the number of landmarks of a kernel map.
	Landmarks int
	// Sigma is a kernel map's bandwidth, on features of unit scale. Zero takes it from the data.
	Sigma float64

	// Response says that the rows' labels are a number to predict, written as text, and not a class.
	Response bool

	// unordered is set for a table, whose rows are exchangeable: there is then no
	// test for an abrupt change, and no scheduled review.
	unordered bool
}

// Defaults returns the settings that need no tuning.
func Defaults() Settings {
	return Settings{
		Seed: 1, SplitRows: 256, HalfLife: 1024, TargetHalfLife: 1 << 20,
		Prior: auto, Scale: auto, Debias: true, Bias: true,
		Coupling: couplingExact, Epsilon: 0.02, Mass: 0.8,
		Map: mapLinear, Landmarks: 64,
	}
}

// Validate reports every fault, each starting with the field's name in snake case.
func (s Settings) Validate() error {
	var faults []error
	need := func(ok bool, field string, value any, want string) {
		if !ok {
			faults = append(faults, fmt.Errorf("%s: %v must be %s", field, value, want))
		}
	}
	oneOf := func(field, value string, choices ...string) {
		need(slices.Contains(choices, value), field, fmt.Sprintf("%q", value), "one of "+strings.Join(choices, ", "))
	}
	size := func(field string, value float64) {
		need(value >= 0 && !math.IsInf(value, 0), field, value, "a finite number, 0 or more")
	}
	need(s.SplitRows >= 8 && s.SplitRows <= 4096, "split_rows", s.SplitRows, "from 8 to 4096")
	need(s.HalfLife >= 8, "half_life", s.HalfLife, "at least 8 rows")
	need(s.TargetHalfLife >= 8, "target_half_life", s.TargetHalfLife, "at least 8 rows")
	oneOf("prior", s.Prior, auto, priorIdentity, priorShared, priorFeature)
	need(s.Pull >= 0, "pull", s.Pull, "positive, or 0 to choose it from evidence")
	oneOf("scale", s.Scale, auto, priorShared, priorFeature)
	oneOf("coupling", s.Coupling, couplingExact, couplingEntropic, couplingClass, couplingPartial, couplingUnbalanced)
	need(s.Epsilon >= 1e-4 && s.Epsilon <= 10, "epsilon", s.Epsilon, "from 0.0001 to 10")
	need(s.Mass >= 0.01 && s.Mass <= 1, "mass", s.Mass, "from 0.01 to 1")
	size("lambda_gamma", s.LambdaGamma)
	need(s.Steps >= 0 && s.Steps <= 10000, "steps", s.Steps, "from 0 to 10000")
	need(s.Steps <= 0 || s.Coupling == couplingExact, "steps", s.Steps, "0 unless the coupling is exact")
	oneOf("map", s.Map, mapLinear, mapKernel)
	need(s.Landmarks >= 1 && s.Landmarks <= maxLandmarks, "landmarks", s.Landmarks, fmt.Sprint("from 1 to ", maxLandmarks))
	size("sigma", s.Sigma)
	return errors.Join(faults...)
}

// fade is what remains of a weight after the given number of rows.
func fade(rows, halfLife float64) float64 { return math.Exp2(-max(rows, 0) / halfLife) }

// poolRows bounds the pooled source sample, so that stored forms stay under 16 MB.
func (s Settings) poolRows(features int) int {
	return max(min(1024, 640*1024/features), 256, 2*s.SplitRows)
}

// waitingRows bounds a learner's rows that wait for a split. Wide ones take much memory, so they get only room for a round of Fit.
func (s Settings) waitingRows(features int) int {
	if s.wide(features) {
		return 4 * s.SplitRows
	}
	return 8 * s.SplitRows
}

// holdRows bounds the sample of the rows that come while the map is held.
func (s Settings) holdRows(features int) int { return min(maxWindowRows, s.poolRows(features)/2) }

// windowRows is the fewest new rows that are judged, and so learned from, at a time.
func (s Settings) windowRows() int { return max(min(s.HalfLife/4, minWindowRows), 2*minChangeRows) }

// fixRecipe reports whether the settings leave a review nothing to choose.
func (s Settings) fixRecipe() bool { return s.Prior != auto && s.Pull != 0 }

// labelledRows bounds the sample of labelled source rows.
func (s Settings) labelledRows(features int) int { return min(s.poolRows(features), 1024) / 4 }
