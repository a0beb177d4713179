package pipeline

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
	"github.com/otstream/otstream/minibatch"
)

// gauge returns a series of the worker that serves HTTP, or NaN if it has none.
func (r *rig) gauge(series string) float64 {
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(r.request(http.MethodGet, "/metrics"))
	if found == nil {
		return math.NaN()
	}
	return must(strconv.ParseFloat(found[1], 64))
}

// sendChanged sends 1,024 rows to partition 0, changed as given, and waits until the
// worker has counted them. It returns the mean correction of feature y in them, in
// the target's standard deviations, over the rows that change reports as good.
func (r *rig) sendChanged(change func(i int, row []float64) (good bool)) (shift float64) {
	counted, first := r.gauge("otstream_rows_out_total"), len(r.truth)
	raw := map[int]float64{}
	for range 16 {
		x, ids := r.drifted(64)
		for i, id := range ids {
			if change(int(id), x.RawRowView(i)) {
				raw[int(id)] = x.At(i, 1)
			}
		}
		r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: samples.Message(x, codec.Values{Name: "id", Data: ids})})
	}
	for _, record := range r.awaitRows(first) {
		published := values(record.Value, samples.Features)
		for i, id := range ids(record.Value) {
			if y, good := raw[id]; good {
				shift += (published.At(i, 1) - y) / float64(len(raw))
			}
		}
	}
	r.eventually("the rows are counted", func() bool { return r.gauge("otstream_rows_out_total") >= counted+1024 })
	return shift / stat.StdDev(mat.Col(nil, 1, r.clean(10_000)), nil)
}

func (r *rig) requireGauge(series string, from, to float64) {
	r.Helper()
	if got := r.gauge(series); !(from <= got && got <= to) {
		r.Errorf("%s is %v, want %v to %v", series, got, from, to)
	}
}

func TestFiguresAreOfThePublishedRowsUnderAPin(t *testing.T) {
	r := newRig(t, serveHTTP, onePartition)
	r.warm()
	r.awaitAnswer("/metrics", `otstream_model_info{version="`+must(r.fleet().Pin(t.Context(), "current")), "otstream_model_pinned 1")

	shift := r.sendChanged(func(i int, row []float64) bool {
		if i%10 < 3 {
			row[0] = -9999
		}
		return i%10 >= 3
	})
	r.requireGauge(`otstream_feature_shift{feature="y"}`, 1.05*shift, 0.95*shift) // it is negative
	r.requireGauge(`otstream_drift{stage="after"}`, 0.5, 3)
	r.requireGauge("otstream_outside_ratio", 0.29, 0.5)

	// The learner follows this step, and the pinned model does not.
	r.sendChanged(func(_ int, row []float64) bool { row[1] += 100; return true })
	r.settle()
	r.requireGauge(`otstream_drift{stage="after"}`, 100, 1e4)
	r.requireGauge("otstream_outside_ratio", 1, 1)
	r.awaitAnswer("/", "The fleet is pinned")
}

func TestAMapOnlyWorkerMeasuresAgainstTheFleetsTarget(t *testing.T) {
	r := newRig(t, onePartition)
	r.warm()()
	r.start(serveHTTP, func(c *config.Config) { c.MapOnly = true })
	r.awaitAnswer("/", "not measured")
	shift := r.sendChanged(func(int, []float64) bool { return true })
	r.requireGauge(`otstream_feature_shift{feature="y"}`, 1.05*shift, 0.95*shift)
	r.requireGauge("otstream_moved", 5, 15)
}

func TestFindingsAreExportedWhileTheyLast(t *testing.T) {
	m := newMetrics()
	require := func(want ...string) {
		t.Helper()
		var text strings.Builder
		for _, family := range must(m.registry.Gather()) {
			must(expfmt.MetricFamilyToText(&text, family))
		}
		if got := regexp.MustCompile(`(?m)^otstream_(feature|map|change)_.*`).FindAllString(text.String(), -1); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	features, resign := []string{"a", "b", "c\xff"}, m.becomeRefitter()
	m.refitted(minibatch.Report{
		Held: true, Stuck: []int{0}, Shifts: []minibatch.Shift{{Feature: 1, Size: -2.5}},
		Markers: []minibatch.Marker{{Feature: 2, Value: -9999, Share: 0.25}, {Feature: 2, Value: 65535, Share: 0.125}},
	}, features, 0)
	require("otstream_change_ambiguous 0", `otstream_feature_marker_ratio{feature="c?"} 0.375`, `otstream_feature_moved{feature="b"} -2.5`,
		`otstream_feature_stuck{feature="a"} 1`, "otstream_map_held 1", "otstream_map_set_aside 0")
	m.refitted(minibatch.Report{Ambiguous: true, FellBack: true}, features, 0)
	require("otstream_change_ambiguous 1", "otstream_map_held 0", "otstream_map_set_aside 1")
	resign()
	require()
}
