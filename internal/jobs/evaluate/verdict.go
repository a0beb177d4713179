package evaluate

import (
	"fmt"

	"github.com/otstream/otstream/internal/jobs/holdout"
)

// An Outcome is a verdict for scripts.
type Outcome string

// The outcomes. Only accuracy gives the first five, and only distance the next two. The last is only a key's.
const (
	Helps        Outcome = "helps"
	TiesZScore   Outcome = "ties_z_score"
	TrailsZScore Outcome = "trails_z_score"
	Harms        Outcome = "harms"
	NoGain       Outcome = "no_gain"
	Closer       Outcome = "closer"
	NotCloser    Outcome = "not_closer"
	TooFewRows   Outcome = "too_few_rows"
)

func (r *Report) conclude() {
	if r.Accuracy != nil {
		r.Outcome, r.Verdict = byAccuracy(r.Accuracy.Comparison)
	} else {
		r.Outcome, r.Verdict = byDistance(r.Distance)
	}
	if r.Keys != nil {
		r.Verdict += r.Keys.verdict()
	}
	if r.HeldOut == holdout.Fitted {
		r.Verdict += " These rows were in the fit, which flatters the map."
	}
}

func byAccuracy(c Comparison) (Outcome, string) {
	outcome, words := NoGain, "The map gives no clear gain over doing nothing"
	switch {
	case c.OverUnadapted.lost():
		outcome, words = Harms, "The map does harm"
	case c.OverZScore.lost():
		outcome, words = TrailsZScore, "A z-score does better than the map"
	case c.OverUnadapted.won() && c.OverZScore.won():
		outcome, words = Helps, "The map helps"
	case c.OverUnadapted.won():
		outcome, words = TiesZScore, "The map helps, but does not clearly beat a z-score"
	}
	return outcome, fmt.Sprintf("%s: accuracy is %s mapped, %s z-scored and %s unadapted.", words, percent(c.Mapped), percent(c.ZScore), percent(c.Unadapted))
}

func byDistance(c Comparison) (Outcome, string) {
	outcome, words := NotCloser, "The map brings the source no clearly closer to the target"
	switch {
	case c.OverUnadapted.lost():
		words = "The map moves the source further from the target"
	case !c.OverUnadapted.won():
	case c.OverZScore.won():
		outcome, words = Closer, "The map brings the source closer to the target than a z-score does"
	case c.OverZScore.lost():
		outcome, words = Closer, "The map brings the source closer to the target, and a z-score closer still"
	default:
		outcome, words = Closer, "The map brings the source about as close to the target as a z-score does"
	}
	return outcome, words + "; without labels, that is no evidence about accuracy."
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
