package evaluate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/otstream/otstream/internal/jobs/holdout"
)

// What the text and the page both say.

var headings = []string{"", "unadapted", "z-scored", "mapped", "gain over unadapted", "gain over z-score"}

var heldOutWords = map[holdout.Status]string{
	holdout.Withheld: "yes, the fit left these source rows out",
	holdout.Unseen:   "yes, as far as the model's record of its fit shows",
	holdout.Fitted:   "no, the model was fitted on this source (fit with --hold-out 0.25, or evaluate on later rows)",
	holdout.Unknown:  "unknown, as the model has no record of its fit (use rows that came after it)",
}

// table returns the cells under the headings.
func (r *Report) table() (rows [][]string) {
	if r.Accuracy != nil {
		rows = append(rows, accuracyCells(r.Accuracy.Comparison))
	}
	return append(rows, distanceCells(r.Distance))
}

func accuracyCells(a Comparison) []string {
	points := func(g Gain) string { return fmt.Sprintf("%+.1f ± %.1f", 100*g.Gain, 100*g.Margin) }
	return []string{"accuracy", percent(a.Unadapted), percent(a.ZScore), percent(a.Mapped), points(a.OverUnadapted), points(a.OverZScore)}
}

func distanceCells(d Comparison) []string {
	gain := func(g Gain) string { return fmt.Sprintf("%+.3f ± %.3f", g.Gain, g.Margin) }
	return []string{"distance", figure(d.Unadapted), figure(d.ZScore), figure(d.Mapped), gain(d.OverUnadapted), gain(d.OverZScore)}
}

func figure(distance float64) string { return fmt.Sprintf("%.3f", distance) }

// facts returns names and values that say what was measured, and on what.
func (r *Report) facts() [][2]string {
	rows := func(s Side) string { return fmt.Sprintf("%d of the %d rows of %s", s.Used, s.Rows, s.Name) }
	facts := [][2]string{{"model", r.Model}, {"source", rows(r.Source)}, {"target", rows(r.Target)}, {"held out", heldOutWords[r.HeldOut]}}
	if a := r.Accuracy; a != nil {
		facts = append(facts, [2]string{"accuracy", fmt.Sprintf("of a nearest-neighbour classifier frozen on the target (%s there), on %d source rows", percent(a.OnTarget), a.Rows)})
	}
	if r.Keys != nil {
		facts = append(facts, [2]string{"z-scored", fmt.Sprintf("each key of %q by its own mean and standard deviation", r.Keys.By)})
	}
	return append(facts,
		[2]string{"distance", "energy distance to the target; a smaller one does not imply better accuracy"},
		[2]string{"±", "what sampling noise could explain, at 95% confidence"})
}

// mostDrifted returns the indices of up to most features, furthest from the
// target first, whether that is before mapping or after.
func (r *Report) mostDrifted(most int) []int {
	drift := func(f int) float64 { return max(r.Features[f].Unadapted, r.Features[f].Mapped) }
	order := indices(len(r.Features))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(drift(b), drift(a)) })
	return order[:min(len(order), most)]
}

func (r *Report) featureCaption(shown int) string {
	// The mean distance between two samples of one normal distribution.
	noise := 1.3 * math.Sqrt(1/float64(r.Source.Used)+1/float64(r.Target.Used))
	caption := fmt.Sprintf("Each feature's distance, in the target's standard deviations. Sampling alone gives about %.2f.", noise)
	if shown < len(r.Features) {
		caption += fmt.Sprintf(" These are the furthest %d of %d; --json has all.", shown, len(r.Features))
	}
	return caption
}
