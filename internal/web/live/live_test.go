package live

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/otstream/otstream/minibatch"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func requireOnPage(t *testing.T, h *History, status Status, parts ...string) {
	t.Helper()
	page, err := h.Page(status)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if !strings.Contains(string(page), part) {
			t.Errorf("no %q in:\n%s", part, page)
		}
	}
}

func TestALongLifeStaysSmallAndKeepsItsSpike(t *testing.T) {
	const refits = 100_000
	var h History
	for i := range refits {
		now, report := start.Add(time.Duration(i)*time.Second), minibatch.Report{DriftBefore: 2, DriftAfter: 1}
		if i == 31_337 {
			report.DriftAfter = 50
		}
		h.Refitted(now, report, nil)
		h.Serving(now, "v"+strconv.Itoa(i), map[string]string{"method": strconv.Itoa(i / 1000)})
		h.AddDeadLetter(DeadLetter{Time: now, Origin: "s/0/" + strconv.Itoa(i)})
	}
	if n := len(h.points); n > mostPoints || n < mostPoints/4 || len(h.models) != mostEntries || len(h.dead) != mostEntries {
		t.Errorf("it holds %d points, %d models and %d dead letters", n, len(h.models), len(h.dead))
	}
	spike := slices.IndexFunc(h.points, func(p point) bool { return p.after == 50 })
	if spike < 0 || math.Abs(h.points[spike].time.Sub(start).Seconds()-31_337) > refits/100 || !h.points[0].time.Equal(start) {
		t.Errorf("the spike is at point %d, and the first point at %v", spike, h.points[0].time)
	}
	requireOnPage(t, &h, Status{Refitter: true}, "<td>1000</td><td><code>v99999", "s/0/99999")
}

func TestThePageSaysWhatTheWorkerCannotKnow(t *testing.T) {
	var h History
	requireOnPage(t, &h, Status{NotReady: "warming up"}, "Not ready: warming up", "Only the refitter", "mapping no partition")
	requireOnPage(t, &h, Status{MapOnly: true, Pinned: true}, "only maps", "pinned")
	requireOnPage(t, &h, Status{Refitter: true}, "has not refitted yet")
	h.Refitted(start, minibatch.Report{DriftBefore: math.Inf(1), DriftAfter: math.NaN(), Refusal: "it is worse"}, nil)
	requireOnPage(t, &h, Status{}, "from when this worker had that role", "refused the last refit: it is worse", `class="after" d="M240.0 11.1h0"`)
}
