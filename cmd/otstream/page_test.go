package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestInABrowserTheBrokersStop(t *testing.T) {
	var broker *kafkatest.Broker
	f := watchFleet(t, func(t testing.TB) []string { broker = kafkatest.Embedded(t); return broker.Brokers() })
	f.sendTarget()
	f.sendSource()
	worker, url := f.start()
	f.open(url)
	f.requireAgreement("mapping", http.StatusOK, `^The fleet maps with 1 worker, and 0 messages wait\.\nNothing needs doing`)
	broker.Close()
	f.requireAgreement("brokers_silent", http.StatusServiceUnavailable, `^The brokers do not answer\.\nCheck the brokers`)
	f.requireText("This worker last heard them at")
	if _, text := f.readyz(); strings.Contains(text, "joining") {
		t.Errorf("/readyz says %q", text)
	}
	f.look("brokers-stopped")

	must(0, worker.Kill())
	f.requireText("This worker does not answer")
	f.look("worker-gone")
}

func TestInABrowserTheTargetIsMissing(t *testing.T) {
	f := watchFleet(t, kafkatest.Brokers)
	_, url := f.start()
	f.open(url)
	f.requireAgreement("no_rows", http.StatusServiceUnavailable, `waits for rows on both .*\nPublish the training data`)
	f.look("no-rows")
	f.sendSource()
	f.sendSource()
	f.requireAgreement("no_target", http.StatusServiceUnavailable, `\.target has no rows, and 8 messages wait .*produce --topic \S+\.target`)
	f.requireBrokersLag(8)
	f.look("no-target")
}

func TestInABrowserTheSourceIsMissingAndThenLacksAFeature(t *testing.T) {
	f := watchFleet(t, kafkatest.Brokers)
	f.sendTarget()
	_, url := f.start()
	f.open(url)
	f.requireAgreement("no_source", http.StatusServiceUnavailable, `has its target, and waits .*\nSend live rows to \S+\.source`)
	f.look("no-source")
	f.sendSource()
	f.requireText("1,200 published")
	for i := range 25 {
		f.publish(".source", i%pagePartitions, f.rows(240, "", nil, awkward))
	}
	f.requireText("6,000 rows in 25 messages", "7,200 read, 1,200 published, 6,000 rejected")
	f.requireAgreement("rejecting", http.StatusOK, `has rejected 6,000 of the last .*`+regexp.QuoteMeta(`<script>alert(1)</script> & "温度" حرارة`)+`.*\nMend the producer.*\.dead`)
	f.requireBrokersLag(0)
	f.look("rejected")
}

func TestInABrowserTheRefitterFreezes(t *testing.T) {
	f := watchFleet(t, kafkatest.Brokers)
	f.sendTarget()
	// The session outlasts the silence that gives a worker away, so both states show.
	settings := []string{"--label", "label", "--set", "session_timeout=45s"}
	frozen, frozenURL := f.start(settings...)
	other, url := f.start(settings...)
	var before status.Status
	f.sendUntil("two workers map, and have a history", f.sendSource, func(s status.Status) bool {
		before = s
		return s.Level == status.OK && len(s.Workers) == 2 && driftPoints(s) >= 2 && s.Score != nil
	})
	refitter := before.Workers[slices.IndexFunc(before.Workers, func(w status.Worker) bool { return w.Refitter })].Name
	if strings.HasSuffix(refitter, url[strings.LastIndex(url, ":"):]) {
		frozen, url = other, frozenURL
	}
	f.open(url)
	f.requireBrokersLag(0)
	f.requireText("accuracy is")
	f.look("healthy")

	must(0, frozen.Signal(syscall.SIGSTOP))
	f.sendSource()
	f.requireBrokersLag(2)
	f.requireAgreement("worker_silent", http.StatusOK, `^Worker `+refitter+` has been silent since .*, with 2 messages waiting.*restart it`)
	f.look("frozen")
	f.requireAgreement("worker_lost", http.StatusOK, `^Worker `+refitter+` .* dropped out of the group.*restart it`)
	f.requireBrokersLag(0)
	f.sendUntil("the history goes on", f.sendSource, func(s status.Status) bool { return driftPoints(s) > driftPoints(before)+1 })
	if got, want := f.status().Drift.AfterHistory[0], before.Drift.AfterHistory[0]; got != want {
		t.Errorf("the history began with %v, and now with %v", want, got)
	}
	f.open(url)
	f.look("refitter-moved")
}

func TestInABrowserAPinAnIdleSpellAndTheReadersPlace(t *testing.T) {
	f := watchFleet(t, kafkatest.Brokers)
	f.sendTarget()
	_, url := f.start()
	f.sendUntil("there is a history", f.sendSource, func(s status.Status) bool { return driftPoints(s) >= 2 })
	f.otstream("model", "pin", "current")
	f.open(url)
	f.requireAgreement("pinned", http.StatusOK, `pinned to model `+f.status().Model.Version+` since \d\d:\d\d:\d\d UTC.*otstream model unpin`)
	f.eventually("the stream has been idle", func() bool { s := f.status(); return s.Time.Sub(s.Rows.Last) > 5*status.HistoryStep })

	f.browser.Show(phone, "light")
	f.browser.Eval(`scrollTo(0, 600); getSelection().selectAllChildren(document.getElementById("rows"))`)
	place := `[document.querySelector("#workers").getBoundingClientRect().top, getSelection()].join(" ")`
	before, workers := f.browser.Eval(place), f.browser.Eval(`document.getElementById("workers").textContent`)
	f.sendSource()
	f.browser.Await(fmt.Sprintf(`document.getElementById("workers").textContent != %q`, workers))
	f.browser.Await(`document.querySelector("#drift-chart path.after").getAttribute("d").split("M").length == 3`)
	if after := f.browser.Eval(place); after != before || !strings.Contains(after, "published") || f.browser.Eval("scrollY") == "0" {
		t.Errorf("the reader's place and selection went from %q to %q", before, after)
	}
	f.open(url)
	f.look("pinned-after-idle")
}

func TestInABrowserOneSensorOfOneDeviceDrifts(t *testing.T) {
	f := watchFleet(t, kafkatest.Brokers)
	f.sendTarget()
	_, url := f.start("--by", "_key")
	const devices, odd = 40, 17
	offset := 0.0
	send := func() {
		for i := range devices {
			name, offsets := fmt.Sprint("pump-", i), map[string]float64{"flow": float64(i%5-2) / 2}
			if i == odd {
				name, offsets["pressure"] = awkward, offset
			}
			f.publish(".source", i%pagePartitions, f.rows(40, name, offsets, ""))
		}
	}
	f.sendUntil("the keys have a history", send, func(s status.Status) bool {
		return s.Keys != nil && len(s.Keys.Leading) > 0 && len(s.Keys.Leading[0].History) > 0
	})
	if s := f.status(); s.Code == "key_moved" {
		t.Errorf("before the drift: %s", s.Sentence)
	}
	offset = 9 // which is five of the target's deviations
	f.sendUntil("the device has a history", send, func(s status.Status) bool { return s.Code == "key_moved" && len(s.Keys.Leading[0].History) > 1 })
	f.open(url)
	f.requireAgreement("key_moved", http.StatusOK, `^Key `+regexp.QuoteMeta(awkward)+` stands out: its feature pressure is corrected by -[45]\.\d .*\nCheck that sensor`)
	if got := f.browser.Eval(`document.querySelector("#keys h3").innerText`); got != awkward {
		t.Errorf("the first key is %q", got)
	}
	f.requireText("40 awake")
	f.look("one-device")
}

func TestInABrowserASensorSteps(t *testing.T) {
	f := watchFleet(t, kafkatest.Brokers)
	f.sendTarget()
	_, url := f.start()
	f.sendUntil("there is a history", f.sendSource, func(s status.Status) bool { return driftPoints(s) >= 2 })
	step := func() { f.publish(".source", 0, f.rows(300, "", map[string]float64{"flow": 5, awkward: 6}, "")) }
	f.sendUntil("the step is in the history", step, func(s status.Status) bool {
		history := s.Features[0].History
		return s.Code == "feature_moved" && s.Features[0].Name == awkward && history[len(history)-1].Value < -4
	})
	f.open(url)
	f.requireAgreement("feature_moved", http.StatusOK, `^Feature `+regexp.QuoteMeta(awkward)+` has moved by \+[45]\.\d .*\nCheck its sensor`)
	if got := f.browser.Eval(`document.querySelector("#events table").innerText`); !strings.Contains(got, "step") || !strings.Contains(got, awkward) {
		t.Errorf("the events are %q", got)
	}
	f.look("sensor-step")
}
