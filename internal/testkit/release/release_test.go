//go:build unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// expect requires an error that says want, or none if want is empty.
func expect(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

const help = `Usage:
  otstream model [command]

Available Commands:
  get         Save a model, as --out says
  list        List the models

Flags:
  -h, --help        help for model
      --name text   the fleet's name
`

func TestHelpMayGainButNotLose(t *testing.T) {
	before := inventory{}
	if children := addHelp(before, "model", help); !slices.Equal(children, []string{"get", "list"}) {
		t.Errorf("the children are %q", children)
	}
	for _, c := range []struct{ from, to, want string }{
		{"    --name", "-n, --name", ""},
		{"the fleet's name", "its name\n      --json", ""},
		{"--name", "--names", "lost flag: model --name"},
		{"-h, ", "    ", "lost flag: model -h for --help"},
	} {
		after := inventory{}
		addHelp(after, "model", strings.Replace(help, c.from, c.to, 1))
		expect(t, before.keptBy(after, "command", "flag"), c.want)
	}
}

func TestAnEmptyKindFails(t *testing.T) {
	expect(t, inventory{}.keptBy(inventory{}, "header"), "the release showed no header")
}

func TestMetricsKeepTheirTypesAndLabels(t *testing.T) {
	const text = "# TYPE dead counter\ndead{cause=\"value\"} 1\n# TYPE info gauge\ninfo{version=\"abc\"} 1\n"
	take := func(text string) inventory {
		m, err := parseMetrics(text)
		expect(t, err, "")
		v := inventory{}
		addMetrics(v, m)
		return v
	}
	for _, c := range []struct{ from, to, want string }{
		{"abc", "def", ""},
		{"{cause", "{topic=\"a\",cause", ""},
		{"dead", "buried", "dead as a counter"},
		{"counter", "gauge", "dead as a counter"},
		{"value", "nan", "dead with cause=value"},
		{"version", "hash", "info with version=*"},
	} {
		expect(t, take(text).keptBy(take(strings.ReplaceAll(text, c.from, c.to)), "metric"), c.want)
	}
}

func TestJSONMayGainFields(t *testing.T) {
	take := func(model map[string]any) inventory {
		v := inventory{}
		v.addJSON("detail", "list", []any{model})
		return v
	}
	before := take(map[string]any{"bytes": 8})
	expect(t, before.keptBy(take(map[string]any{"bytes": 8, "pinned": true}), "detail"), "")
	expect(t, before.keptBy(take(map[string]any{"bytes": 9}), "detail"), "list[0].bytes = 8")
}

func TestTheRunMustShowWhatTheDocsList(t *testing.T) {
	source := t.TempDir()
	expect(t, os.CopyFS(source, fstest.MapFS{
		"docs/messages.md": {Data: []byte("| `otstream-part` | not `otstream_error` |\n")},
		"docs/metrics.md":  {Data: []byte("| `otstream_a`, `otstream_b{cause}` | two |\n")},
	}), "")
	v := inventory{"header": {"otstream-part on dead": true}, "metric": {"otstream_a as a gauge": true}}
	expect(t, showsDocumented(v, source), "lists otstream_b,")
	v.add("metric", "otstream_b as a gauge")
	expect(t, showsDocumented(v, source), "")
}

func TestLedger(t *testing.T) {
	l := make(ledger, 500)
	expect(t, l.enter(idsFrom(0, 499), false), "")
	_, err := l.balance()
	expect(t, err, "1 of 500 rows were lost, the first being row 499")
	expect(t, l.enter([]int64{499}, false), "row 499 does not belong")
	expect(t, l.enter([]int64{500}, false), "row 500 does not belong")
	expect(t, l.enter([]int64{499, 499}, true), "")
	if repeats, err := l.balance(); repeats != 1 || err != nil {
		t.Errorf("got %d repeats and error %v, want 1 and none", repeats, err)
	}
}

func TestAMissingReleaseNamesTheWayOut(t *testing.T) {
	_, err := compileRelease(t.Context(), strings.Repeat("0", 40), t.TempDir())
	expect(t, err, "git fetch --unshallow")
}
