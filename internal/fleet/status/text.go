package status

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable escapes what a terminal would obey, or take for the end of a line or a cell.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Lines returns the sentence and the next step, each on a line.
func (c Condition) Lines() string { return printable(c.Sentence) + "\n" + printable(c.Next) + "\n" }

// WhyNotReady is the line of a probe: the sentence and the next step that explain a worker's reason, or else that reason.
// It quotes no message. Nor does it add the word "ready", which programs look for.
func (s Status) WhyNotReady(reason string, warmingUp bool) string {
	for _, c := range slices.Concat([]Condition{s.Condition}, s.Also) {
		if c.Code == "unreadable" {
			c.Sentence, _, _ = strings.Cut(c.Sentence, ": ")
			c.Sentence += "."
		}
		explains := c.Code == "brokers_silent" || warmingUp && slices.Contains([]string{"unreadable", "no_rows", "no_target", "no_source"}, c.Code)
		if line := printable(c.Sentence + " " + c.Next); explains && !strings.Contains(line, "ready") {
			return line
		}
	}
	return reason
}

// WriteText writes all but the histories and the histograms.
func (s Status) WriteText(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...any) {
		for i, cell := range cells {
			fmt.Fprint(table, either(i > 0, "\t", ""), printable(fmt.Sprint(cell)))
		}
		fmt.Fprintln(table)
	}
	section := func(rows int, heads ...any) {
		if rows > 0 {
			row()
			row(heads...)
		}
	}
	for _, c := range slices.Concat([]Condition{s.Condition}, s.Also) {
		fmt.Fprintln(table, c.Lines())
	}
	if s.Lag == nil {
		return table.Flush()
	}
	row("lag", s.Lag)
	row("rows", s.Rows)
	if s.Model != nil {
		row("model", s.Model.Version+", "+s.Model.Describe(s.Time))
	}
	if s.Drift != nil {
		row("drift", s.Drift)
	}
	if s.Score != nil {
		row("labels", s.Score)
	}
	for _, state := range slices.Sorted(maps.Keys(s.LateLabels)) {
		row("late labels", Number(s.LateLabels[state])+" "+state)
	}
	if s.Keys != nil {
		row("keys", s.Keys)
		section(len(s.Keys.Leading), "KEY", "MOVED", "ROWS", "FEATURE", "CORRECTION"+either(s.Keys.NotApplied, " (NOT APPLIED)", ""))
		for _, k := range s.Keys.Leading {
			row(k.Name, fmt.Sprintf("%.2f", k.Moved), Number(k.Rows), k.Feature, Signed(k.Correction))
		}
	}
	section(len(s.Workers), "WORKER", "PARTITIONS", "LAG", "STATE")
	for _, w := range s.Workers {
		row(w.Name, Ranges(w.Partitions), Number(w.Lag), w.Describe(s.Time))
	}
	section(len(s.Rows.Rejections), "IN "+s.Topics.Dead, "CAUSE", "THE LAST")
	for _, r := range s.Rows.Rejections {
		row(r, r.Cause, r.Origin+": "+r.Text)
	}
	section(len(s.Features), "FEATURE", "CORRECTION")
	for _, f := range s.Features {
		row(f.Name, Signed(f.Correction))
	}
	section(len(s.Findings.Events), "TIME", "EVENT", "WHAT")
	for _, e := range s.Findings.Events {
		row(When(e.Time, s.Time), e.Kind, e.Text)
	}
	return table.Flush()
}
