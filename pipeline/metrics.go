package pipeline

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/recent"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// metrics is what one worker exports. docs/metrics.md lists the names.
type metrics struct {
	registry  *prometheus.Registry
	draft     draft
	published *recent.Window
	// scores is nil without a label or a response.
	scores *recent.Scores

	rowsIn, rowsOut, lostOffsets, rebalances prometheus.Counter
	rowsDead, deadLetters                    *prometheus.CounterVec
	lag                                      *prometheus.GaugeVec
	stalled                                  prometheus.Gauge
	latency                                  prometheus.Histogram

	rowsLearned, rowsSkipped, rowsSteady, splitsSolved, splitsSkipped, solverFailures prometheus.Counter

	model *prometheus.GaugeVec

	refitter                      prometheus.Gauge
	refits, gateRefusals, changes prometheus.Counter
	refitTime                     prometheus.Histogram
	findings                      findingGauges
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("otstream_", registry))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string) prometheus.Counter { return counters(name, help).WithLabelValues() }
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 2, 20)})
	}
	m := &metrics{
		registry:    registry,
		rowsIn:      counter("rows_in_total", "Source rows read and committed."),
		rowsOut:     counter("rows_out_total", "Rows published to the mapped topic."),
		rowsDead:    counters("rows_dead_total", "Source, target and label rows sent to the dead topic.", "cause"),
		deadLetters: counters("dead_letters_total", "Messages sent, whole or in part, to the dead topic.", "cause"),
		lostOffsets: counter("offsets_lost_total", "Source offsets that retention deleted before they were mapped."),
		rebalances:  counter("rebalances_total", "Generations of the consumer group that the worker joined."),
		lag:         gauges("lag_messages", "Offsets from a source partition's commit to its high watermark.", "partition"),
		stalled:     gauges("partitions_stalled", "Source partitions, of the whole fleet, whose messages nobody maps.").WithLabelValues(),
		latency:     seconds("latency_seconds", "From the timestamp of a delivery's first message to its commit."),

		rowsLearned:    counter("rows_learned_total", "Rows that were coupled and entered a summary."),
		rowsSkipped:    counter("rows_skipped_total", "Rows that the learner had no time for."),
		rowsSteady:     counter("rows_steady_total", "Rows that were like those learned from, and so needed no learning."),
		splitsSolved:   counter("splits_solved_total", "Splits solved."),
		splitsSkipped:  counter("splits_skipped_total", "The skipped rows, in splits."),
		solverFailures: counter("solver_failures_total", "Splits and refits that ended in an error."),

		model: gauges("model_info", "1 for the version of the model that the worker serves.", "version"),

		refitter:     gauges("refitter", "1 on the worker that refits.").WithLabelValues(),
		refits:       counter("refits_total", "Refits, published or refused."),
		gateRefusals: counter("gate_refusals_total", "Refits that the gate refused."),
		changes:      counter("abrupt_changes_total", "Abrupt changes noticed in the source."),
		refitTime:    seconds("refit_seconds", "Time that a refit took."),
	}
	registry.MustRegister(&m.findings)
	for _, cause := range []string{delivery.CauseUndecodable, delivery.CauseSchema, delivery.CauseValue, delivery.CauseTooLarge} {
		m.rowsDead.WithLabelValues(cause) // a rate misses the first increase of a series that was absent
		m.deadLetters.WithLabelValues(cause)
	}
	return m
}

// watch exports what the state topic says.
func (m *metrics) watch(store *cluster.Store) {
	gauge := func(name, help string, value func(*state.View) float64) {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "otstream_" + name, Help: help}, func() float64 { return value(store.View()) }))
	}
	gauge("model_age_seconds", "Time since the newest model was published; 0 before the first.", func(view *state.View) float64 {
		if current := state.Get(view, state.CurrentKey); current.Found() {
			return time.Since(current.Body.Time).Seconds()
		}
		return 0
	})
	gauge("steady", "1 while the source is steady, and the fleet only checks it.", func(view *state.View) float64 { return oneIf(view.Guide().Body.Steady) })
	gauge("model_pinned", "1 while a model is pinned.", func(view *state.View) float64 { return oneIf(view.Pinned()) })
}

// watchHealth exports what /readyz answers.
func (m *metrics) watchHealth(h *health) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "otstream_ready", Help: "1 while the worker can map."}, func() float64 { return oneIf(h.reason() == "") }))
}

// watchOutput exports the figures of the rows that are published from now on.
func (m *metrics) watchOutput(cfg *config.Config, store *cluster.Store) *figureMeter {
	// Only a scrape needs the very last rows.
	m.published = &recent.Window{Paced: cfg.HTTP == ""}
	meter := &figureMeter{cfg: cfg, store: store, window: m.published, draft: &m.draft}
	m.registry.MustRegister(meter)
	return meter
}

// delivered counts what an outbox has published, and logs its dead letters.
func (m *metrics) delivered(out *delivery.Outbox, log *zap.Logger) {
	m.draft.delivered(out)
	m.rowsIn.Add(float64(out.RowsIn))
	m.rowsOut.Add(float64(out.RowsOut))
	for _, d := range out.DeadLetters {
		m.deadLetters.WithLabelValues(d.Cause).Inc()
		m.rowsDead.WithLabelValues(d.Cause).Add(float64(d.Rows))
		d.Log(log)
	}
}

// learnerMetrics is the learning.Metrics of a worker.
type learnerMetrics struct {
	all       *metrics
	splitRows int
}

func (m learnerMetrics) SplitEnded(err error) {
	if err != nil {
		m.all.solverFailures.Inc()
	} else {
		m.all.splitsSolved.Inc()
	}
}

func (m learnerMetrics) Summarised(learned, skipped int64) {
	m.all.rowsLearned.Add(float64(learned))
	m.all.rowsSkipped.Add(float64(skipped))
	m.all.splitsSkipped.Add(float64(skipped) / float64(m.splitRows))
}

func (m *metrics) serve(version string, notes map[string]string) {
	m.draft.serving(version, notes)
	m.model.Reset()
	m.model.WithLabelValues(version).Set(1)
}

// becomeRefitter marks the worker as such, until undo also removes the gauges that only a refitter has.
func (m *metrics) becomeRefitter() (undo func()) {
	m.refitter.Set(1)
	return func() {
		m.refitter.Set(0)
		m.draft.unreadableTarget(nil)
		m.draft.notLearning(nil)
		m.findings.clear()
	}
}

func (m *metrics) refitted(report minibatch.Report, features []string, took time.Duration) {
	m.findings.set(report, features)
	m.refits.Inc()
	m.refitTime.Observe(took.Seconds())
	if report.Refusal != "" {
		m.gateRefusals.Inc()
	}
	if report.Abrupt {
		m.changes.Inc()
	}
}
