package evaluate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/jobs/holdout"
)

// What the text and the page both say.

// A table has its heading and its caption, either of which may be empty.
type table struct {
	Title, Caption string
	Headings       []string
	Rows           [][]cell
}

// A cell is Best if no other treatment's figure is better.
type cell struct {
	Text string
	Best bool
}

func plain(texts ...string) (cells []cell) {
	for _, text := range texts {
		cells = append(cells, cell{Text: text})
	}
	return cells
}

// cells spells the three figures, and marks the one that best picks and those that read the same.
func (s Scores) cells(spell func(float64) string, best func([]float64) float64) (cells []cell) {
	figures := []float64{s.Unadapted, s.ZScore, s.Mapped}
	for _, v := range figures {
		cells = append(cells, cell{spell(v), spell(v) == spell(best(figures))})
	}
	return cells
}

var heldOutWords = map[holdout.Status]string{
	holdout.Withheld: "yes, the fit left these source rows out",
	holdout.Unseen:   "yes, as far as the model's record of its fit shows",
	holdout.Fitted:   "no, the model was fitted on this source (fit with --hold-out 0.25, or evaluate on later rows)",
	holdout.Unknown:  "unknown, as the model has no record that tells the rows of its fit from others (use rows that came after it)",
}

// figures has a row for each model, and one for the distance.
func (r *Report) figures() table {
	t := table{Headings: slices.Concat([]string{""}, treatmentWords[:], []string{"gain over unadapted", "gain over z-score"})}
	for _, m := range r.Models {
		t.Rows = append(t.Rows, modelCells(r.Measure, m))
	}
	t.Rows = append(t.Rows, distanceCells(r.Distance))
	return t
}

// details returns the tables that the report has of classes and of keys, with at most so many rows each.
func (r *Report) details(most int) (tables []table) {
	if r.Classes != nil {
		t := table{Title: "Classes", Headings: []string{"class", "rows"}}
		for _, m := range r.Models {
			t.Headings = append(t.Headings, m.Name)
		}
		for _, c := range r.Classes[:min(most, len(r.Classes))] {
			row := plain(status.AsTyped(shortName(c.Class)), strconv.Itoa(c.Rows))
			for _, m := range r.Models {
				recall := c.Recall[m.Name]
				row = append(row, cell{Text: fmt.Sprintf("%.0f / %.0f / %.0f", 100*recall.Unadapted, 100*recall.ZScore, 100*recall.Mapped)})
			}
			if c.Harmed {
				row[0].Text += " (harmed)"
			}
			t.Rows = append(t.Rows, row)
		}
		t.Caption = "Each class's recall in percent, worst first: unadapted / z-scored / mapped." + shownOf(len(t.Rows), len(r.Classes))
		tables = append(tables, t)
	}
	if r.Keys != nil {
		tables = append(tables, r.Keys.table(r.Measure, most))
	}
	return tables
}

func shownOf(shown, all int) string {
	if shown == all {
		return ""
	}
	return fmt.Sprintf(" These are %d of %d; --json has all.", shown, all)
}

func (m Measure) word() string {
	if m == RMSE {
		return "RMSE"
	}
	return "accuracy"
}

func (m Measure) spell(figure float64) string {
	if m == Accuracy {
		return percent(figure)
	}
	if figure >= 1e4 && figure < 1e9 {
		return fmt.Sprintf("%.0f", figure) // no exponent for everyday numbers
	}
	return fmt.Sprintf("%.4g", figure)
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func modelCells(measure Measure, m Model) []cell {
	best, gain := slices.Max[[]float64], func(g Gain) string { return fmt.Sprintf("%+.1f ± %.1f", 100*g.Gain, 100*g.Margin) }
	if measure == RMSE {
		best, gain = slices.Min, func(g Gain) string { return fmt.Sprintf("%+.3g ± %.2g", g.Gain, g.Margin) }
	}
	return slices.Concat(plain(fmt.Sprintf("%s (%s)", measure.word(), m.Name)), m.cells(measure.spell, best), plain(gain(m.OverUnadapted), gain(m.OverZScore)))
}

func distanceCells(d Comparison) []cell {
	gain := func(g Gain) string { return fmt.Sprintf("%+.3f ± %.3f", g.Gain, g.Margin) }
	return slices.Concat(plain("distance"), d.cells(figure, slices.Min), plain(gain(d.OverUnadapted), gain(d.OverZScore)))
}

func figure(distance float64) string { return fmt.Sprintf("%.3f", distance) }

// facts returns names and values that say what was measured, and on what.
func (r *Report) facts() [][2]string {
	rows := func(s Side) string { return fmt.Sprintf("%d of the %d rows of %s", s.Used, s.Rows, s.Name) }
	facts := [][2]string{{"model", r.Model}, {"source", rows(r.Source)}, {"target", rows(r.Target)}, {"held out", heldOutWords[r.HeldOut]}}
	if s := cmp.Or(r.Accuracy, r.RMSE); s != nil {
		whose := "your model"
		if s.OnTarget != nil {
			whose = fmt.Sprintf("nearest neighbours (%s on the target), a linear model and a random forest, frozen on the target", r.Measure.spell(*s.OnTarget))
		}
		facts = append(facts, [2]string{r.Measure.word(), status.AsTyped(fmt.Sprintf("for %q on %d source rows, of %s", r.Column, s.Rows, whose))})
	}
	if r.Keys != nil {
		facts = append(facts, [2]string{"z-scored", status.AsTyped(fmt.Sprintf("each key of %q by its own mean and standard deviation", r.Keys.By))})
	}
	return append(facts,
		[2]string{"distance", "energy distance to the target; a smaller one does not imply better predictions"},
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
