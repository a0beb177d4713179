package evaluate

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

const mostTextFeatures, mostTextRows = 12, 10

// WriteText writes the report for a terminal, with the verdict as its first line.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		safe := make([]string, len(cells))
		for i, cell := range cells {
			safe[i] = strings.Map(visible, cell)
		}
		fmt.Fprintln(w, strings.Join(safe, "\t"))
	}
	line(r.Verdict)
	for _, warning := range r.Warnings {
		line("Warning: " + warning)
	}
	line()
	for _, t := range append([]table{r.figures()}, r.details(mostTextRows)...) {
		if t.Caption != "" {
			line(t.Caption)
		}
		if t.Rows != nil {
			line(t.Headings...)
		}
		for _, row := range t.Rows {
			var texts []string
			for _, c := range row {
				texts = append(texts, c.Text)
			}
			line(texts...)
		}
		line()
	}
	for _, fact := range r.facts() {
		line(fact[:]...)
	}
	line()
	shown := r.mostDrifted(mostTextFeatures)
	line(r.featureCaption(len(shown)))
	line(append([]string{""}, treatmentWords[:]...)...)
	for _, index := range shown {
		f := r.Features[index]
		line(f.Name, figure(f.Unadapted), figure(f.ZScore), figure(f.Mapped))
	}
	return w.Flush()
}

// visible replaces a character that would move a terminal's cursor.
func visible(r rune) rune {
	if unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}
