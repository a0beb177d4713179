package pipeline

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/otstream/otstream/minibatch"
)

var (
	stuckDesc        = prometheus.NewDesc("otstream_feature_stuck", "1 for each feature that has stopped varying.", []string{"feature"}, nil)
	featureMovedDesc = prometheus.NewDesc("otstream_feature_moved", "How far a feature has moved against the others, in the target's standard deviations.", []string{"feature"}, nil)
	markerDesc       = prometheus.NewDesc("otstream_feature_marker_ratio", "Share of recent rows in which a feature repeats a far-off value.", []string{"feature"}, nil)
	heldDesc         = prometheus.NewDesc("otstream_map_held", "1 while the map is held through what looks like a real event.", nil, nil)
	setAsideDesc     = prometheus.NewDesc("otstream_map_set_aside", "1 while labelled source rows show the shared map to do harm, so that the identity is in its place.", nil, nil)
	ambiguousDesc    = prometheus.NewDesc("otstream_change_ambiguous", "1 while a real event and a drift of the sensors fit the newest rows about equally well.", nil, nil)
)

// findingGauges exports what the last refit found in the source. A refit replaces all
// the series at once, since one that a scrape missed would restart an alert's wait.
type findingGauges struct {
	series atomic.Pointer[[]prometheus.Metric]
}

func (g *findingGauges) set(report minibatch.Report, features []string) {
	stuck, moved, markers := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, j := range report.Stuck {
		stuck[featureLabel(features[j])] = 1
	}
	for _, shift := range report.Shifts {
		moved[featureLabel(features[shift.Feature])] = shift.Size
	}
	for _, marker := range report.Markers {
		markers[featureLabel(features[marker.Feature])] += marker.Share
	}
	series := []prometheus.Metric{
		prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, oneIf(report.Held)),
		prometheus.MustNewConstMetric(setAsideDesc, prometheus.GaugeValue, oneIf(report.FellBack)),
		prometheus.MustNewConstMetric(ambiguousDesc, prometheus.GaugeValue, oneIf(report.Ambiguous)),
	}
	for desc, values := range map[*prometheus.Desc]map[string]float64{stuckDesc: stuck, featureMovedDesc: moved, markerDesc: markers} {
		for label, value := range values {
			series = append(series, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, label))
		}
	}
	g.series.Store(&series)
}

func (g *findingGauges) clear() { g.series.Store(nil) }

// Describe is part of prometheus.Collector.
func (g *findingGauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{stuckDesc, featureMovedDesc, markerDesc, heldDesc, setAsideDesc, ambiguousDesc} {
		out <- desc
	}
}

// Collect is part of prometheus.Collector.
func (g *findingGauges) Collect(out chan<- prometheus.Metric) {
	if series := g.series.Load(); series != nil {
		for _, s := range *series {
			out <- s
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
