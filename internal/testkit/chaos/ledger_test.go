//go:build unix

package main

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A history is what a fleet wrote, given three inputs on one partition.
type history struct {
	mapped, dead []*kgo.Record
	summary      summary
}

func answer(origin, cause string, value []byte) *kgo.Record {
	return &kgo.Record{Value: value, Headers: []kgo.RecordHeader{
		{Key: "otstream-origin", Value: []byte(origin)}, {Key: "otstream-error", Value: []byte(cause)},
	}}
}

func (h history) judge(source [][]byte) error {
	l := newLedger()
	var faults []error
	for offset, value := range source {
		faults = append(faults, l.source(&kgo.Record{Topic: "s", Offset: int64(offset), Value: value}))
	}
	for _, r := range h.mapped {
		faults = append(faults, l.mapped(r))
	}
	for _, r := range h.dead {
		faults = append(faults, l.dead(r))
	}
	_, err := l.summaries([]summary{h.summary})
	return errors.Join(append(faults, l.complete(), err)...)
}

func TestTheLedgerCatchesEachBreach(t *testing.T) {
	rows := func(r ...row) []byte { return encodeRows(r, "") }
	a, b, nan, c := row{id: 0}, row{id: 1}, row{id: 2, x: [features]float64{math.NaN()}}, row{id: 3}
	source := [][]byte{rows(a, b, nan), []byte(garbage), rows(c)}
	for _, test := range []struct {
		cause  string
		breach func(*history)
	}{
		{"", func(*history) {}},
		{"", func(h *history) { h.mapped = append(h.mapped, h.mapped...) }},
		{"lost: 1 rows", func(h *history) { h.mapped = h.mapped[:1] }},
		{"lost: 1 rows", func(h *history) { h.dead = h.dead[1:] }},
		{"lost: 0 rows from 1 messages", func(h *history) { h.dead = h.dead[:1] }},
		{"out of order", func(h *history) { h.mapped[0], h.mapped[1] = h.mapped[1], h.mapped[0] }},
		{"that belong there", func(h *history) { h.mapped[0].Value = rows(b, a) }},
		{"that belong there", func(h *history) { h.dead[0].Value = source[0] }},
		{"not a committed input", func(h *history) { h.mapped = append(h.mapped, answer("s/0/7", "", rows(c))) }},
		{"partition, key or time", func(h *history) { h.mapped[0].Key = []byte("other") }},
		{"as it came", func(h *history) { h.dead[1].Value = nil }},
		{"no cause", func(h *history) { h.dead[1].Headers[1].Value = nil }},
		{"learned twice", func(h *history) { h.summary.Next = 2 }},
		{"learned twice", func(h *history) { h.summary.Skipped++ }},
		{"nothing was learned", func(h *history) { h.summary = summary{} }},
	} {
		h := history{
			mapped:  []*kgo.Record{answer("s/0/0", "", rows(a, b)), answer("s/0/2", "", rows(c))},
			dead:    []*kgo.Record{answer("s/0/0", "NaN", rows(nan)), answer("s/0/1", "undecodable", []byte(garbage))},
			summary: summary{Next: 3, Admitted: 3, Learned: 2, Skipped: 1},
		}
		test.breach(&h)
		if err := h.judge(source); (err == nil) != (test.cause == "") || err != nil && !strings.Contains(err.Error(), test.cause) {
			t.Errorf("got %v, want %q", err, test.cause)
		}
	}
}

func TestASoakFailsOnGrowthOrExcess(t *testing.T) {
	for name, test := range map[string]struct {
		phase              int
		memory, goroutines float64
		passes             bool
	}{
		"flat":             {7, 55, 42, true},
		"a stall in bound": {8, 200, 40, true},
		"a stall over it":  {8, 300, 40, false},
		"a leak":           {7, 70, 40, false},
		"stray goroutines": {9, 50, 60, false},
	} {
		phases := make([][]usage, 10)
		for i := range phases {
			phases[i] = []usage{{[]float64{50}, []float64{40}}}
		}
		phases[test.phase] = []usage{{[]float64{test.memory}, []float64{test.goroutines}}}
		if err := judgeSoak(phases, 256); (err == nil) != test.passes {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheControlsStillApplyToTheWorker(t *testing.T) {
	for _, c := range []control{commitFirst, unfenced} {
		if _, err := c.source("../../.."); err != nil {
			t.Error(err)
		}
	}
}
