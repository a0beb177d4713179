package pipeline

import (
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/fleet/recent"
)

var (
	labelsDesc   = prometheus.NewDesc("otstream_late_labels", "The late labels of the whole fleet, by what has become of them.", []string{"state"}, nil)
	accuracyDesc = prometheus.NewDesc("otstream_accuracy", "Share of the last labelled rows that a model frozen on the target gets right, before and after mapping.", []string{"stage"}, nil)
	rmseDesc     = prometheus.NewDesc("otstream_rmse", "Root mean square error, on the last rows with a response, of a model frozen on the target, before and after mapping.", []string{"stage"}, nil)
	scoredDesc   = prometheus.NewDesc("otstream_scored_rows", "Labelled rows that the accuracy or the error is of.", nil, nil)
)

// A labelMeter exports what has become of late labels, and what labels say of the map.
type labelMeter struct {
	response bool
	store    *cluster.Store
	scores   *recent.Scores
}

// watchLabels returns the scores that it exports, which have to be run.
func (m *metrics) watchLabels(cfg *config.Config, store *cluster.Store) *recent.Scores {
	m.scores = recent.NewScores(cfg, store.View)
	m.registry.MustRegister(labelMeter{cfg.Response != "", store, m.scores})
	return m.scores
}

// Describe is part of prometheus.Collector.
func (m labelMeter) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{labelsDesc, accuracyDesc, rmseDesc, scoredDesc} {
		out <- desc
	}
}

// Collect is part of prometheus.Collector.
func (m labelMeter) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for state, count := range join.Count(m.store.View(), time.Now()).ByState() {
		gauge(labelsDesc, float64(count), state)
	}
	score := m.scores.Score()
	if gauge(scoredDesc, float64(score.Rows)); score.Rows == 0 {
		return
	}
	for stage, loss := range map[string]float64{"before": score.Unmapped, "after": score.Mapped} {
		if m.response {
			gauge(rmseDesc, math.Sqrt(loss), stage)
		} else {
			gauge(accuracyDesc, 1-loss, stage)
		}
	}
}
