package live

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/testkit/browsertest"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestAChartBreaksAtAGapAndKeepsToItsSpan(t *testing.T) {
	ago := func(minutes time.Duration) time.Time { return noon.Add(-minutes * time.Minute) }
	series := status.Series{{Time: ago(600), Value: 900}, {Time: ago(10), Value: -4}, {Time: ago(9), Value: -5}, {Time: ago(0), Value: -1, AfterGap: true}}
	c := view{Status: status.Status{Time: noon}}.CorrectionChart(series)
	if got := c.Lines[0].Path.String(); got != "M0.0 80.0h0L10 100M100.0 20.0h0" || len(c.Ticks) != 2 || c.Ticks[1].Label != "-5" {
		t.Errorf("the line is %s, with the ticks %v", got, c.Ticks)
	}
	if day := (view{status.Status{Time: noon}, true}).CorrectionChart(series); day.Ticks[0].Label != "1k" || day.From != "02:00:00 UTC" {
		t.Errorf("the day's chart is %+v", day)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "<i>温度</i>"
	page, err := Page(status.Status{
		Time: noon, Condition: status.Condition{Sentence: text}, Lag: new(status.Lag), Workers: []status.Worker{{Name: text}},
		Rows: status.Rows{Rejections: []status.Rejection{{Text: text}}}, Model: &status.Model{Why: text},
		Features: []status.Feature{{Name: text}}, Keys: &status.Keys{Leading: []status.Key{{Name: text, Feature: text}}},
		Findings: status.Findings{Sensors: []status.Finding{{Feature: text}}, Refusal: text, Events: []status.Event{{Text: text}}},
	}, false)
	if got := strings.Count(string(page), "&lt;i&gt;温度&lt;/i&gt;"); err != nil || got != 10 || strings.Contains(string(page), "<i>") {
		t.Errorf("%v, and the text is there %d times:\n%s", err, got, page)
	}
}

func TestASelectionPausesItsWholeBlock(t *testing.T) {
	var name atomic.Value
	name.Store("old")
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		text := name.Load().(string)
		page, _ := Page(status.Status{Time: noon, Fleet: text, Condition: status.Condition{Sentence: text, Next: text}}, false)
		_, _ = out.Write(page)
	}))
	defer server.Close()
	b := browsertest.Start(t)
	b.Open(server.URL)
	b.Eval(`getSelection().selectAllChildren(document.getElementById("sentence"))`)
	name.Store("new")
	b.Await(`document.title.startsWith("new")`)
	const banner = `(c => c.textContent + ("paused" in c.dataset))(document.getElementById("condition"))`
	if got := b.Eval(banner); got != "oldoldtrue" {
		t.Fatalf("the banner is %s", got)
	}
	b.Eval(`getSelection().removeAllRanges()`)
	b.Await(banner + ` == "newnewfalse"`)
}
