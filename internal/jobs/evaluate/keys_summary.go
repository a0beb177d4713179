package evaluate

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/otstream/otstream/internal/fleet/status"
)

// What the verdict, the text and the page say of keys.

// verdict returns what the figures of the whole hide, with a space before each sentence.
func (r *Keys) verdict() (words string) {
	var names []string
	for _, k := range r.Keys[:r.Harmed+r.Further] {
		names = append(names, shortName(k.Key))
	}
	if r.Harmed > 0 {
		words += fmt.Sprintf(" It harms %d of the %d keys: %s.", r.Harmed, len(r.Keys), examples(names[:r.Harmed]))
	}
	if r.Further > 0 {
		words += fmt.Sprintf(" It moves %d of the %d keys further from the target: %s.", r.Further, len(r.Keys), examples(names[r.Harmed:]))
	}
	return words
}

// table has at most so many keys, each with the model that fares worst.
func (r *Keys) table(measure Measure, most int) table {
	t := table{Title: "Keys", Headings: []string{"key", "recipe", "rows", "figure", "unadapted", "z-scored", "mapped", "gain over unadapted", "outcome"}}
	judged := len(r.Keys) - r.TooFew
	for _, k := range r.Keys[:min(most, judged)] {
		var figures []cell
		rows := k.Rows
		if k.Models != nil {
			rows, figures = k.Labelled, modelCells(measure, k.worst())
		} else {
			figures = distanceCells(*k.Distance)
		}
		row := append(plain(status.AsTyped(shortName(k.Key)), cmp.Or(k.Recipe, "-"), strconv.Itoa(rows)), figures[:len(figures)-1]...)
		t.Rows = append(t.Rows, append(row, plain(string(k.Outcome))...))
	}
	t.Caption = status.AsTyped(fmt.Sprintf("The keys of %q, worst first. The margins hold for all keys together.", r.By))
	if judged > 0 && len(r.Keys[0].Models) > 1 {
		t.Caption += " Each has the model that gains least."
	}
	t.Caption += shownOf(len(t.Rows), judged)
	if r.TooFew > 0 {
		t.Caption += fmt.Sprintf(" %d of the %d keys have too few rows to judge, under %d.", r.TooFew, len(r.Keys), leastKeyRows)
	}
	return t
}
