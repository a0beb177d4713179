package main

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

var runExamples = flag.Bool("examples", false, "run the manual's commands and settings, which takes minutes and all that .ci/run installs")

var wholeCommand = regexp.MustCompile(`^(?:[A-Z_]+=\S+ )*(?:(?:otstream|go|python3?|pip|promtool|docker|kubectl|curl) |[\w/-]+\.sh\b)`)

// An example is a block or a whole command of the manual that neither a guide's test nor .ci/run runs.
type example struct{ page, text string }

func examples() (found []example) {
	ci := strings.NewReplacer(`"$work/otstream"`, "./otstream", `"$OTSTREAM_TEST_BROKERS"`, "HOST:PORT", "--quick", "SUITE").Replace(readAll(".ci/run")[".ci/run"])
	for page, text := range manual() {
		var texts []string
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			language := block[1]
			isOutput := language == "text" || language == "" && !wholeCommand.MatchString(block[2])
			hasOwnTest := language == "sh" && slices.Contains(guides, path.Base(page)) || language == "python" && page == "python/README.md"
			if !isOutput && !hasOwnTest {
				texts = append(texts, strings.TrimPrefix(strings.TrimSpace(block[2]), "$ "))
			}
		}
		for _, span := range spans(text) {
			if wholeCommand.MatchString(span) && !errors.Is(parseCall(span), errNotWhole) {
				texts = append(texts, strings.ReplaceAll(span, `\|`, "|"))
			}
		}
		for _, text := range texts {
			isRepeat := slices.ContainsFunc(found, func(e example) bool { return e.text == text })
			if !isRepeat && !regexp.MustCompile(`(?m)^\s*(\S+=\S+ )?`+regexp.QuoteMeta(text)+`( -|$)`).MatchString(ci) {
				found = append(found, example{page, text})
			}
		}
	}
	slices.SortFunc(found, func(a, b example) int { return strings.Compare(a.page+a.text, b.page+b.text) })
	return found
}

func exampleScripts() *txtar.Archive { return must(txtar.ParseFile("testdata/manual/examples.txtar")) }

func TestTheManualHasNoIndentedExample(t *testing.T) {
	for page, text := range manual() {
		for line := range strings.Lines(fenced.ReplaceAllString(text, "")) {
			if rest := strings.TrimSpace(line); line[0] == ' ' && (strings.HasPrefix(rest, "```") || strings.HasPrefix(line, "    ") && wholeCommand.MatchString(rest)) {
				t.Errorf("%s: no test finds %s", page, rest)
			}
		}
	}
}

func TestTheManualsExamplesHaveOneScriptAtMost(t *testing.T) {
	all, scripted := examples(), map[example]string{}
	for _, script := range exampleScripts().Files {
		used := false
		for _, e := range all {
			if !strings.Contains(e.text, script.Name) {
				continue
			}
			if scripted[e] != "" {
				t.Errorf("%s: both %q and %q are for %s", e.page, scripted[e], script.Name, e.text)
			}
			scripted[e], used = script.Name, true
		}
		if !used {
			t.Errorf("no example of the manual has %q", script.Name)
		}
	}
}

func TestEveryExampleRuns(t *testing.T) {
	if !*runExamples {
		t.Skip("the manual's examples need -examples")
	}
	scripts, tokens := exampleScripts(), tokenEndpoint(t)
	for _, e := range examples() {
		script := `eval "$example"`
		if i := slices.IndexFunc(scripts.Files, func(f txtar.File) bool { return strings.Contains(e.text, f.Name) }); i >= 0 {
			script = string(scripts.Files[i].Data)
		}
		title, _, _ := strings.Cut(e.text, "\n")
		t.Run(strings.ReplaceAll(title, "/", " "), func(t *testing.T) {
			if strings.HasPrefix(script, "# Not run:") {
				t.Skip(script)
			}
			t.Parallel()
			runShell(t, t.TempDir(), string(scripts.Comment)+script, append(tokens, "example="+e.text, "top="+must(filepath.Abs(top)))...)
		})
	}
}

// tokenEndpoint serves unsigned tokens over TLS to the client of docs/operations.md, and returns the variables that name it.
func tokenEndpoint(t *testing.T) []string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "otstream" || secret != "sesame" || r.FormValue("scope") != "kafka" {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":"admin","exp":%d}`, time.Now().Add(time.Hour).Unix())
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s.","token_type":"bearer","expires_in":3600}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	t.Cleanup(server.Close)
	return []string{"token_url=" + server.URL, "token_certificate=" + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
}
