package minibatch

import (
	"math"
	"slices"
	"strconv"

	"github.com/otstream/otstream/ot"
)

// recipe says how a model is made from the fleet's state.
type recipe struct {
	prior      string
	pull       float64 // +Inf for the prior alone
	reweighted bool    // the target's groups are weighted as the source seems to hold them
	// shrinkage is not zero for a supervised map. It is that of the linear
	// discriminant of the labelled source rows, within whose classes rows are matched.
	shrinkage float64
}

// transports reports whether the model is fitted to the learners' splits.
func (r recipe) transports() bool { return r.shrinkage == 0 && !math.IsInf(r.pull, 1) }

// Model is an immutable map with an account of how it was chosen.
type Model struct {
	recipe     recipe
	why        reason
	mapping    *mapping
	exported   ot.Map
	sourceMean []float64
}

func newModel(r recipe, why reason, m *mapping, sourceMean []float64) (*Model, error) {
	exported, err := m.export()
	if err != nil {
		return nil, err
	}
	return &Model{recipe: r, why: why, mapping: m, exported: exported, sourceMean: sourceMean}, nil
}

// Map returns the map from source to target: an *ot.LinearMap or an *ot.KernelMap.
func (m *Model) Map() ot.Map { return m.exported }

// SourceMean returns the mean of each raw source feature when the model was made.
func (m *Model) SourceMean() []float64 { return slices.Clone(m.sourceMean) }

// Notes says what was chosen and why, under the keys method, prior, pull, why and, where they apply, class_mix and labels.
func (m *Model) Notes() map[string]string {
	notes := map[string]string{
		"method": "transport", "prior": m.recipe.prior, "class_mix": "as in the target", "why": m.why.sentence,
		"pull": strconv.FormatFloat(m.recipe.pull, 'g', 3, 64),
	}
	if m.recipe.reweighted {
		notes["class_mix"] = "estimated"
	}
	if m.recipe.shrinkage > 0 || m.why.code == reasonLabelsAgree || m.why.code == reasonStartedFromLabels {
		notes["labels"] = "the source's decided the map"
	}
	switch {
	case m.why.code == reasonSteered:
		notes["method"] = "steered by responses"
		delete(notes, "class_mix")
	case m.diagnosed():
		notes["method"] = "faults alone"
		delete(notes, "class_mix")
	case m.recipe.shrinkage > 0:
		notes["method"], notes["class_mix"] = "matching within classes", "estimated"
	case !m.recipe.transports():
		notes["method"] = "prior alone"
	}
	return notes
}
