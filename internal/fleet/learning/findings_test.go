package learning

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otstream/otstream/minibatch"
)

// logged returns the lines that a report adds to the log.
func logged(f *Findings, report minibatch.Report, features []string) (lines []string) {
	core, logs := observer.New(zap.InfoLevel)
	f.Log(zap.New(core), report, features)
	for _, entry := range logs.All() {
		lines = append(lines, fmt.Sprint(entry.Level, ": ", entry.Message, " ", entry.ContextMap()))
	}
	return lines
}

func TestEachFindingIsLoggedOnce(t *testing.T) {
	type report = minibatch.Report
	code := func(value, share float64) report {
		return report{Markers: []minibatch.Marker{{Feature: 1, Value: value, Share: share}}}
	}
	shifts := func(shifts ...minibatch.Shift) report { return report{Shifts: shifts} }
	step, ramp := minibatch.Shift{Feature: 2, Size: 2.54, Sudden: true}, minibatch.Shift{Feature: 0, Size: -1.61}
	settled := minibatch.Shift{Feature: 2, Size: 2.5}
	var f Findings
	for _, c := range []struct {
		name   string
		report report
		want   []string // the parts of the one line, or nil for none
	}{
		{"nothing", report{}, nil},
		{"a code", code(-9999, 0.1234), []string{"warn", "--missing-value", "feature:humidity", "value:-9999", "share:0.123 "}},
		{"the same code", code(-9999, 0.2), nil},
		{"it goes", report{}, nil},
		{"it comes back", code(-9999, 0.01), nil},
		{"another code", code(65535, 0.5), []string{"warn", "feature:humidity", "value:65535"}},
		{"a step", shifts(step), []string{"warn", "in a step", "features:[pressure]", "deviations:[2.5]"}},
		{"it stays named", shifts(settled), nil},
		{"a ramp beside it", shifts(settled, ramp), []string{"warn", "in a ramp", "features:[heat]", "deviations:[-1.6]"}},
		{"both stay named", shifts(settled, ramp), nil},
		{"a further step", shifts(step, ramp), []string{"warn", "in a step", "features:[pressure]"}},
		{"a hold", report{Held: true}, []string{"info", "the map is held"}},
		{"it lasts", report{Held: true}, nil},
		{"it turns ambiguous", report{Held: true, Ambiguous: true}, []string{"warn", "cannot be told", "map_held:true"}},
		{"it stays so", report{Held: true, Ambiguous: true}, nil},
		{"it ends", report{}, []string{"info", "no longer held"}},
	} {
		lines := logged(&f, c.report, []string{"heat", "humidity", "pressure"})
		if len(lines) != min(1, len(c.want)) {
			t.Fatalf("%s: the log has %q", c.name, lines)
		}
		for _, part := range c.want {
			if !strings.Contains(lines[0], part) {
				t.Errorf("%s: %q lacks %q", c.name, lines[0], part)
			}
		}
	}
}

func TestManyFindingsKeepTheLogShort(t *testing.T) {
	var features []string
	var report minibatch.Report
	for j := range mostNamed + 5 {
		features = append(features, "s"+strconv.Itoa(j))
		report.Shifts = append(report.Shifts, minibatch.Shift{Feature: j, Size: 2})
		report.Markers = append(report.Markers, minibatch.Marker{Feature: j, Value: -1, Share: 0.5})
	}
	var f Findings
	lines := logged(&f, report, features)
	if len(lines) != 1+mostNamed || !strings.Contains(lines[0], "count:"+strconv.Itoa(len(features))) || strings.Contains(lines[0], features[mostNamed]) {
		t.Errorf("the log has %q", lines)
	}
	if lines = logged(&f, report, features); len(lines) != 5 {
		t.Errorf("the codes that were left over give %q", lines)
	}
}
