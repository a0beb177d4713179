package config

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite the table in docs/configuration.md")

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func environment(pairs map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) { value, set := pairs[name]; return value, set }
}

func TestFlagsOverrideTheEnvironmentWhichOverridesTheFile(t *testing.T) {
	c, err := Load(Sources{
		File:      writeFile(t, "name: file\nlabel: file\nhttp: 8080\nbrokers: [a:1, b:2]\ntopics:\n  dead: rubbish\n"),
		LookupEnv: environment(map[string]string{"OTSTREAM_NAME": "env", "OTSTREAM_LABEL": "env", "OTSTREAM_BROKERS": "c:3", "OTSTREAM_REFIT_INTERVAL": "1m"}),
		Flags:     []Setting{{Key: "label", Value: "flag"}},
	})
	got := fmt.Sprint(c.HTTP, " ", c.Name, " ", c.Label, " ", c.Brokers, " ", c.RefitInterval, " ", c.Topics.Dead, " ", c.Topics.Source, " ", c.Group)
	if want := "8080 env flag [c:3] 1m0s rubbish env.source env"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAFileReadsTheSameHoweverItIsTyped(t *testing.T) {
	want := Default()
	want.MapOnly, want.Features.Names, want.WarmupTimeout = true, []string{"a", "b c"}, time.Minute
	for _, text := range []string{
		"map_only: true\nwarmup_timeout: 1m\nfeatures:\n  names: [a, b c]\n",
		"\ufeff# title\r\n---\r\nmap_only: Yes\r\n\r\nwarmup_timeout: \"60s\"\r\nfeatures.names: a, b c\r\ntls:\r\n",
		"{\"map_only\": true, \"warmup_timeout\": \"1m\", \"features\": {\"names\": [\"a\", \"b c\"]}}\n---\n",
	} {
		if got, err := Load(Sources{File: writeFile(t, text)}); err != nil || !reflect.DeepEqual(got, want.Resolved()) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	path := writeFile(t, `brokres: [a:1]
from: newest
warmup_rows: many
partitions: 8
topics:
  mapped: otstream.source
learn:
  split_rows: -1
sasl:
  password: hunter2
name: [a]
from: latest
features: [a]
embedded: {retention: -1h}
`)
	_, err := Load(Sources{File: path, LookupEnv: environment(map[string]string{"OTSTREAM_REFIT_INTERVAL": "5"}), Flags: []Setting{{"brokers", "nowhere", "--brokers"}}})
	if !errors.Is(err, ErrInvalid) {
		t.Fatal(err)
	}
	lines := strings.Split(strings.ReplaceAll(err.Error(), path, "c.yaml"), "\n")
	wanted := []string{
		"c.yaml:1: brokres: no such key (did you mean brokers?)",
		`c.yaml:2: from: "newest" is not one of earliest, latest`,
		`c.yaml:3: warmup_rows: "many" is not a whole number`,
		"c.yaml:4: partitions: no such key (did you mean topics.partitions?)",
		`c.yaml:6: topics.mapped: "otstream.source" is also the source topic`,
		"c.yaml:8: learn.split_rows: ",
		"c.yaml:10: sasl.password: a password is not taken from here",
		"c.yaml:11: name: takes one value",
		"c.yaml:12: from: already set on line 2",
		"c.yaml:13: features: no such key (did you mean features.names?)",
		"c.yaml:14: embedded.retention: -1h0m0s is under the least allowed",
		`OTSTREAM_REFIT_INTERVAL: refit_interval: "5" is not a duration`,
		`--brokers: brokers: "nowhere" is not of the form host:port`,
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, want) }) {
			t.Errorf("no line starts with %q", want)
		}
	}
	if len(lines) != len(wanted) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got:\n%v", err)
	}
}

func TestHostileFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a: &a {b: *a}":                     "a.b.b: no such key",
		"name: a\nlearn:\n\tseed: 1":        "line 3 is indented with a tab",
		"- a\n- b":                          "key: value",
		"name: a\n---\nname: b":             "second YAML document",
		"name: \"a":                         "unexpected end",
		strings.Repeat("#", maxFileBytes+1): "at most",
		strings.Repeat("a: 1\n", 5000):      "at most",
	} {
		if _, err := Load(Sources{File: writeFile(t, text)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %.200v, want %q", text, err, want)
		}
	}
}

func TestABarePortMeansLoopback(t *testing.T) {
	for address, want := range map[string]string{"80": "127.0.0.1:80", ":80": "127.0.0.1:80", "[::1]:80": "[::1]:80", "localhost:80": "localhost:80"} {
		if got := Listen(address); got != want {
			t.Errorf("%s became %s", address, got)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("name: a\nlearn: &l {pull: 3}\nfeatures: {names: [a, *l]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Load(Sources{File: writeFile(t, text)})
		if err == nil {
			err = c.Validate()
		} else if errors.Is(err, ErrInvalid) {
			return
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestTheReferenceIsUpToDate(t *testing.T) {
	const path, heading = "../docs/configuration.md", "| Key | Type | Default | Meaning |\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want, _, _ := strings.Cut(string(page), heading)
	want += heading + "|---|---|---|---|\n"
	for _, k := range Keys() {
		if k.Default != "" {
			k.Default = "`" + k.Default + "`"
		}
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.Name, k.Type, k.Default, strings.ReplaceAll(k.Help, "*", `\*`))
	}
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/configuration.md is out of date (run go test ./config -update)")
	}
}

func TestByLiftsTheStalenessBoundUnlessThatIsSet(t *testing.T) {
	for text, want := range map[string]bool{
		"by: device": true, "by: device\nmax_staleness: 0": true, "by: device\nmax_staleness: 512": false, "topics.source: otstream.keys": false,
	} {
		if c, err := Load(Sources{File: writeFile(t, text)}); err != nil || c.KeysLiftStaleness() != want {
			t.Errorf("%q gave %v, %v", text, c.KeysLiftStaleness(), err)
		}
	}
}
