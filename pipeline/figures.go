package pipeline

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/recent"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/minibatch"
)

// measureInterval is the least time between two measurements that no scrape asks for.
const measureInterval = 2 * time.Second

var (
	shiftDesc   = prometheus.NewDesc("otstream_feature_shift", "Mean of published minus raw values, in the target's standard deviations.", []string{"feature"}, nil)
	driftDesc   = prometheus.NewDesc("otstream_drift", "Distance of the last published rows from the target, before and after mapping.", []string{"stage"}, nil)
	movedDesc   = prometheus.NewDesc("otstream_moved", "How far the last published rows were moved, as a root mean square in the target's standard deviations.", nil, nil)
	outsideDesc = prometheus.NewDesc("otstream_outside_ratio", "Share of the last published rows that lie outside the training data.", nil, nil)
)

// A figureMeter measures the rows that the worker published last against the target, for
// the metrics and the worker's report. It works when asked, on the asker's goroutine.
type figureMeter struct {
	cfg    *config.Config
	store  *cluster.Store
	window *recent.Window
	draft  *draft

	mu sync.Mutex
	// last is nil if there was nothing to measure. It is of this reference, and of the window after so many changes.
	last      *measurement
	reference *minibatch.Reference
	changes   int64
}

type measurement struct {
	minibatch.Figures
	features []string
}

// measure returns nil without a target, or without rows that have its features.
func (m *figureMeter) measure() *measurement {
	m.mu.Lock()
	defer m.mu.Unlock()
	stored, changes := m.store.View().Reference(), m.window.Changes()
	reference, _ := state.Payload[minibatch.Reference](stored) // the learner reports a damaged one
	if reference == m.reference && changes == m.changes {
		return m.last
	}
	m.last, m.reference, m.changes = nil, reference, changes
	var figures *status.Figures
	defer m.draft.edit(func(r *status.Report) { r.Figures = figures })
	if reference == nil || reference.Rows() == 0 {
		return nil
	}
	if raw, published := m.window.Pairs(stored.Body.Features, m.cfg); raw != nil {
		m.last = &measurement{reference.Measure(m.cfg.Learn, raw, published), stored.Body.Features.Names()}
		findings := status.FindingsOf(m.store.View(), status.Findings{})
		figures = status.NewFigures(time.Now(), m.last.Figures, m.last.features, findings, reference.Fair(m.cfg.Learn).X, raw, published)
	}
	return m.last
}

// run keeps the report up to date between scrapes.
func (m *figureMeter) run(ctx context.Context) error {
	for work := new(recent.Pace); ; {
		select {
		case <-time.After(max(measureInterval, work.Wait())):
		case <-ctx.Done():
			return ctx.Err()
		}
		began := time.Now()
		m.measure()
		work.Worked(began)
	}
}

// Describe is part of prometheus.Collector.
func (m *figureMeter) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{shiftDesc, driftDesc, movedDesc, outsideDesc} {
		out <- desc
	}
}

// Collect is part of prometheus.Collector.
func (m *figureMeter) Collect(out chan<- prometheus.Metric) {
	last := m.measure()
	if last == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(driftDesc, last.DriftBefore, "before")
	gauge(driftDesc, last.DriftAfter, "after")
	gauge(movedDesc, last.Moved)
	gauge(outsideDesc, last.Outside)
	shifts := map[string]float64{} // two series with one label would fail the whole scrape
	for j, name := range last.features {
		shifts[featureLabel(name)] = last.Shift[j]
	}
	for label, shift := range shifts {
		gauge(shiftDesc, shift, label)
	}
}

func featureLabel(name string) string { return strings.ToValidUTF8(name, "?") }
