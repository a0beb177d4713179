package evaluate

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

const mostTextFeatures, mostTextKeys = 12, 10

// WriteText writes the report for a terminal, with the verdict as its first line.
func (r *Report) WriteText(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		safe := make([]string, len(cells))
		for i, cell := range cells {
			safe[i] = strings.Map(visible, cell)
		}
		fmt.Fprintln(table, strings.Join(safe, "\t"))
	}
	line(r.Verdict)
	for _, warning := range r.Warnings {
		line("Warning: " + warning)
	}
	line()
	line(headings...)
	for _, row := range r.table() {
		line(row...)
	}
	line()
	if r.Keys != nil {
		caption, rows := r.Keys.table(mostTextKeys)
		if line(caption); len(rows) > 0 {
			line(keyHeadings...)
		}
		for _, row := range rows {
			line(row...)
		}
		line()
	}
	for _, fact := range r.facts() {
		line(fact[:]...)
	}
	line()
	shown := r.mostDrifted(mostTextFeatures)
	line(r.featureCaption(len(shown)))
	line(headings[:1+treatments]...)
	for _, index := range shown {
		f := r.Features[index]
		line(f.Name, figure(f.Unadapted), figure(f.ZScore), figure(f.Mapped))
	}
	return table.Flush()
}

// visible replaces a character that would move a terminal's cursor.
func visible(r rune) rune {
	if unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}
