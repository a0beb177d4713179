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
	const seconds = 100_000
	var h History
	for i := range seconds {
		now, figures := start.Add(time.Duration(i)*time.Second), minibatch.Figures{DriftBefore: 2, DriftAfter: 1}
		if i == 31_337 {
			figures.DriftAfter = 50
		}
		h.Measured(now, figures, nil)
		h.Serving(now, "v"+strconv.Itoa(i), map[string]string{"method": strconv.Itoa(i / 1000)})
		h.AddDeadLetter(DeadLetter{Time: now, Origin: "s/0/" + strconv.Itoa(i)})
	}
	if n := len(h.points); n > mostPoints || n < mostPoints/4 || len(h.models) != mostEntries || len(h.dead) != mostEntries {
		t.Errorf("it holds %d points, %d models and %d dead letters", n, len(h.models), len(h.dead))
	}
	spike := slices.IndexFunc(h.points, func(p point) bool { return p.after == 50 })
	if spike < 0 || math.Abs(h.points[spike].time.Sub(start).Seconds()-31_337) > seconds/100 || !h.points[0].time.Equal(start) {
		t.Errorf("the spike is at point %d, and the first point at %v", spike, h.points[0].time)
	}
	requireOnPage(t, &h, Status{Refitter: true}, "<td>1000</td><td><code>v99999", "s/0/99999")
}

func TestThePageSaysWhatTheWorkerCannotKnow(t *testing.T) {
	var h History
	requireOnPage(t, &h, Status{NotReady: "warming up"}, "Not ready: warming up", "Only the refitter", "mapping no partition")
	requireOnPage(t, &h, Status{Pinned: true}, "nothing to measure", "pinned")
	requireOnPage(t, &h, Status{Refitter: true}, "has not refitted yet")
	h.Measured(start, minibatch.Figures{DriftBefore: math.Inf(1), DriftAfter: math.NaN()}, nil)
	requireOnPage(t, &h, Status{}, "are from earlier", `class="after" d="M240.0 11.1h0"`)
}

func TestThePageNamesFeatures(t *testing.T) {
	var h History
	features, status := []string{"a", "b", "c"}, Status{Refitter: true, Measured: true}
	h.Measured(start, minibatch.Figures{Shift: []float64{0.5, -3, 1}}, features)
	h.Refitted(minibatch.Report{}, features)
	requireOnPage(t, &h, status, "<td>b</td><td>c</td><td>a</td>", "<td>-3.00</td>", "None at the last refit")
	h.Refitted(minibatch.Report{
		Refusal: "it is worse", Held: true, Ambiguous: true, Stuck: slices.Repeat([]int{0}, 21),
		Shifts: []minibatch.Shift{{Feature: 1, Size: -2.5}}, Markers: []minibatch.Marker{{Feature: 2, Value: -9999, Share: 0.3}},
	}, features)
	requireOnPage(t, &h, status, "refused the last refit: it is worse", "is held", "equally well", "a, a, ...)", "b by -2.5", "c is -9999 in 30% of rows")
}
