package minibatch

import (
	"fmt"
	"strings"
)

// reasonCode says which rule of a review chose a recipe.
type reasonCode int

const (
	noReason reasonCode = iota
	reasonNoDrift
	reasonMomentsUnchanged
	reasonClassMix
	reasonScalingHarms
	reasonMomentsDrifted
	reasonSharedUnit
	reasonPriorSet
	reasonPriorAloneSet
	reasonPullSet
	reasonLabelsAgree
	reasonMisfitRemoved
	reasonOverlap
	reasonDiscrepancyRemoved
	reasonCrossValidation
	reasonStartedFromLabels
	reasonSensorsSound
	reasonSensorsMoved
	reasonSteered
	reasonFellBack
)

// sentences are part of the stored form: a guide holds the sentence and not the
// code, so the words before each one's first figure must stay and must differ.
var sentences = map[reasonCode]string{
	reasonNoDrift:            "no difference between source and target is significant",
	reasonMomentsUnchanged:   "the features' means and variances have not drifted, and transport showed no gain",
	reasonClassMix:           "a change of class mix explains the difference between source and target",
	reasonScalingHarms:       "scaling moves the source's rows away from the target's",
	reasonMomentsDrifted:     "the features' means and variances have drifted, and transport showed no gain",
	reasonSharedUnit:         "the features share a unit, and one gain for all keeps neighbours together best",
	reasonPriorSet:           "the prior is set, and transport showed no gain",
	reasonPriorAloneSet:      "the settings ask for the prior alone",
	reasonPullSet:            "the pull is set",
	reasonLabelsAgree:        "it puts %.0f%% of the labelled rows in their class, and the prior %.0f%%",
	reasonMisfitRemoved:      "it brings held-out rows among the target's: their misfit falls from %.2f to %.2f",
	reasonOverlap:            "source and target overlap, and it lowers the misfit of held-out rows from %.2f to %.2f while neighbours stay in one class",
	reasonDiscrepancyRemoved: "it removes a discrepancy between source and target of %.0f standard errors",
	reasonCrossValidation:    "in cross-validation the %d labelled rows put %.0f%% of each other in their class, and the best map without them %.0f%%",
	reasonStartedFromLabels:  "started from the labelled rows, it brings held-out rows among the target's",
	reasonSensorsSound:       "a change of the world explains how the source differs, as the features keep their relations (%s)",
	reasonSensorsMoved:       "the features have left their relations, and only that is corrected (%s)",
	reasonSteered:            "a reference steers it: %s",
	reasonFellBack:           "labelled source rows are predicted clearly worse mapped than unmapped, so the map is set aside",
}

// reason is why a recipe was chosen: a code to decide by, and a sentence for the model's notes.
type reason struct {
	code     reasonCode
	sentence string
}

func because(code reasonCode, figures ...any) reason {
	return reason{code, fmt.Sprintf(sentences[code], figures...)}
}

// parseReason recovers the code of a stored sentence. One that it does not know is kept, with noReason.
func parseReason(sentence string) reason {
	for code, format := range sentences {
		if words, _, _ := strings.Cut(format, "%"); strings.HasPrefix(sentence, words) {
			return reason{code, sentence}
		}
	}
	return reason{noReason, sentence}
}
