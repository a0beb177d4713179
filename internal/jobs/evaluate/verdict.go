package evaluate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/jobs/holdout"
)

// An Outcome is a verdict for scripts.
type Outcome string

// The outcomes. Only models give the first eight, and only distance the next two. The last is only a key's.
const (
	Helps        Outcome = "helps"
	TiesZScore   Outcome = "ties_z_score"
	TrailsZScore Outcome = "trails_z_score"
	Harms        Outcome = "harms"
	NoGain       Outcome = "no_gain"
	Disagree     Outcome = "disagree"
	Reversed     Outcome = "reversed_by_outliers"
	Guessing     Outcome = "guessing"
	Closer       Outcome = "closer"
	NotCloser    Outcome = "not_closer"
	NotClasses   Outcome = "not_classes"
	TooFewRows   Outcome = "too_few_rows"
)

// A Tone says how a page should colour the verdict.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Neutral Tone = "neutral"
	Mixed   Tone = "mixed"
	Bad     Tone = "bad"
)

// tolerableLoss is the most that good news may hide within a model's margin: in accuracy, or as a share of its RMSE.
const tolerableLoss = 0.05

var outcomeWords = map[Outcome]string{
	Helps:        "The map helps",
	TiesZScore:   "The map helps, but does not clearly beat a z-score",
	TrailsZScore: "A z-score does better than the map",
	Harms:        "The map does harm",
	NoGain:       "The map gives no clear gain over doing nothing",
	Disagree:     "The models disagree",
	Reversed:     "The map helps only without the outliers",
	Guessing:     "No better than guessing",
}

func (m Model) helped() bool { return m.OverUnadapted.won() && m.beatsGuess[mapped] }
func (m Model) harmed() bool { return m.OverUnadapted.lost() }

// safe reports whether the margin rules out more than a tolerable loss (a test of non-inferiority).
func (m Model) safe(measure Measure) bool {
	tolerance := tolerableLoss
	if measure == RMSE {
		tolerance *= m.Unadapted
	}
	return m.OverUnadapted.Gain-m.OverUnadapted.Margin >= -tolerance
}

func count(models []Model, is func(Model) bool) (n int) {
	for _, m := range models {
		if is(m) {
			n++
		}
	}
	return n
}

// decide gives the outcome of one model, or of several together.
func decide(measure Measure, models []Model) Outcome {
	most := func(is func(Model) bool) bool { return 2*count(models, is) > len(models) }
	some := func(is func(Model) bool) bool { return count(models, is) > 0 }
	trails := some(func(m Model) bool { return m.OverZScore.lost() })
	leads := some(func(m Model) bool { return m.OverZScore.won() })
	doubted := some(func(m Model) bool { return m.harmed() || !m.safe(measure) })
	switch {
	case count(models, Model.harmed) == len(models):
		return Harms
	case !some(func(m Model) bool { return slices.Contains(m.beatsGuess[:], true) }):
		return Guessing
	case some(Model.harmed) && !some(Model.helped):
		return Harms
	case some(Model.harmed):
		return Disagree
	case !leads && some(func(m Model) bool { return m.OverZScore.lost() && m.beatsGuess[zScored] }):
		return TrailsZScore
	case !some(Model.helped) && most(func(m Model) bool { return !m.beatsGuess[mapped] }):
		return Guessing
	case !some(Model.helped):
		return NoGain
	case doubted || !most(Model.helped):
		return Disagree
	case some(Model.reversed):
		return Reversed
	case leads && !trails:
		return Helps
	}
	return TiesZScore
}

func (r *Report) conclude() {
	switch {
	case r.Outcome == NotClasses:
		r.Verdict = fmt.Sprintf("No verdict: %q has too many different values to be a class. If it is a number to predict, give it as --response in place of --label.", r.Column)
	case r.Models != nil:
		r.Outcome = decide(r.Measure, r.Models)
		r.Verdict = outcomeWords[r.Outcome] + ": " + r.figuresInWords()
		if r.Outcome != Guessing {
			r.Verdict += r.harmedClassesInWords()
		}
	default:
		r.Outcome, r.Verdict = byDistance(r.Distance)
	}
	if r.Keys != nil {
		r.Verdict += r.Keys.verdict()
	}
	if r.HeldOut == holdout.Fitted {
		r.Verdict += " These rows were in the fit, which flatters the map."
	}
	r.Verdict, r.Tone = status.AsTyped(r.Verdict), r.tone()
}

func (r *Report) tone() Tone {
	further := r.Outcome == NotCloser && r.Distance.OverUnadapted.lost()
	keyHarmed := r.Keys != nil && r.Keys.Harmed+r.Keys.Further > 0
	classHarmed := len(r.Classes) > 0 && r.Classes[0].Harmed
	switch {
	case further || slices.Contains([]Outcome{Harms, TrailsZScore, Guessing}, r.Outcome):
		return Bad
	case keyHarmed || classHarmed || slices.Contains([]Outcome{Disagree, Reversed, NotClasses}, r.Outcome):
		return Mixed
	case r.Outcome == Helps && r.HeldOut != holdout.Fitted:
		return Good
	}
	return Neutral
}

// figuresInWords gives the models' mean figures, or each one's where a mean would hide the point.
func (r *Report) figuresInWords() string {
	spell, harmed := r.Measure.spell, count(r.Models, Model.harmed)
	if r.Outcome == Disagree || r.Outcome == Harms && harmed < len(r.Models) {
		models := slices.Clone(r.Models)
		slices.SortStableFunc(models, func(a, b Model) int { return cmp.Compare(a.OverUnadapted.Gain, b.OverUnadapted.Gain) })
		var each []string
		for _, m := range models {
			effect := "unclear"
			if m.harmed() {
				effect = "harm"
			} else if m.helped() {
				effect = "a gain"
			}
			each = append(each, fmt.Sprintf("from %s to %s with %s (%s)", spell(m.Unadapted), spell(m.Mapped), modelWords[m.Name], effect))
		}
		return fmt.Sprintf("mapping takes %s %s. Score your own model with --predict.", r.Measure.word(), strings.Join(each, ", "))
	}
	mean := func(figure func(Model) float64) string {
		sum := 0.0
		for _, m := range r.Models {
			sum += figure(m)
		}
		return spell(sum / float64(len(r.Models)))
	}
	whose := "as the mean of three models"
	if len(r.Models) == 1 {
		whose = "with " + modelWords[r.Models[0].Name]
	}
	words := fmt.Sprintf("%s is %s mapped, %s z-scored and %s unadapted, %s.", r.Measure.word(),
		mean(func(m Model) float64 { return m.Mapped }), mean(func(m Model) float64 { return m.ZScore }), mean(func(m Model) float64 { return m.Unadapted }), whose)
	if r.Outcome == Guessing {
		words += fmt.Sprintf(" A guess gets %s.", mean(func(m Model) float64 { return m.Guess }))
	}
	if r.Outcome == Reversed {
		m := r.Models[slices.IndexFunc(r.Models, Model.reversed)]
		words += fmt.Sprintf(" Over all rows, mapping takes it from %s to %s with %s.", spell(m.WithOutliers.Unadapted), spell(m.WithOutliers.Mapped), modelWords[m.Name])
	}
	return words
}

// harmedClassesInWords names the classes that lose recall, with a space before the sentence.
func (r *Report) harmedClassesInWords() string {
	var each []string
	for _, c := range r.Classes {
		if recall := c.Recall[c.worst]; c.Harmed {
			each = append(each, fmt.Sprintf("%s (from %s to %s with %s)", shortName(c.Class), percent(recall.Unadapted), percent(recall.Mapped), modelWords[c.worst]))
		}
	}
	if each == nil {
		return ""
	}
	return fmt.Sprintf(" The map lowers the recall of %d of the %d classes: %s.", len(each), len(r.Classes), examples(each))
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
