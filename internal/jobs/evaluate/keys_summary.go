package evaluate

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// What the verdict, the text and the page say of keys.

var keyHeadings = []string{"key", "recipe", "rows", "figure", "unadapted", "z-scored", "mapped", "gain over unadapted", "outcome"}

// name spells a key so that it is short, and cannot pass for the null key.
func (k Key) name() string {
	const mostRunes = 48
	if k.Key == "" {
		return "(null)"
	}
	name := fmt.Sprintf("%.*q", mostRunes, k.Key)
	if name != strconv.Quote(k.Key) {
		name += "..."
	}
	return name
}

// verdict returns what the figures of the whole hide, with a space before each sentence.
func (r *Keys) verdict() (words string) {
	examples := func(keys []Key) string {
		const mostNamed = 3
		var names []string
		for _, k := range keys[:min(len(keys), mostNamed)] {
			names = append(names, k.name())
		}
		if len(keys) > mostNamed {
			return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(keys)-mostNamed)
		}
		return strings.Join(names, ", ")
	}
	if r.Harmed > 0 {
		words += fmt.Sprintf(" It harms %d of the %d keys: %s.", r.Harmed, len(r.Keys), examples(r.Keys[:r.Harmed]))
	}
	if r.Further > 0 {
		words += fmt.Sprintf(" It moves %d of the %d keys further from the target: %s.", r.Further, len(r.Keys), examples(r.Keys[r.Harmed:][:r.Further]))
	}
	return words
}

// table returns a caption, and the cells under keyHeadings of at most so many keys.
func (r *Keys) table(most int) (caption string, rows [][]string) {
	judged := len(r.Keys) - r.TooFew
	for _, k := range r.Keys[:min(most, judged)] {
		count, cells := k.Rows, distanceCells(*k.Distance)
		if k.Accuracy != nil {
			count, cells = k.Labelled, accuracyCells(*k.Accuracy)
		}
		row := append([]string{k.name(), cmp.Or(k.Recipe, "-"), strconv.Itoa(count)}, cells[:len(cells)-1]...)
		rows = append(rows, append(row, string(k.Outcome)))
	}
	caption = fmt.Sprintf("The keys of %q, worst first. The margins hold for all keys together.", r.By)
	if len(rows) < judged {
		caption += fmt.Sprintf(" These are %d of %d; --json has all.", len(rows), judged)
	}
	if r.TooFew > 0 {
		caption += fmt.Sprintf(" %d of the %d keys have too few rows to judge, under %d.", r.TooFew, len(r.Keys), leastKeyRows)
	}
	return caption, rows
}
