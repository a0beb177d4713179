package pipeline

import (
	"net/http"
	"strconv"
	"time"

	"github.com/otstream/otstream/internal/web/live"
)

// servePage answers with the live page. Its figures are the metrics', so the two always agree.
func (w *worker) servePage(out http.ResponseWriter, _ *http.Request) {
	status := live.Status{
		Time: time.Now(), Fleet: w.cfg.Name, NotReady: w.health.reason(), Lag: map[int]int64{},
		LateLabels: map[string]int64{}, Accuracy: map[string]float64{}, RMSE: map[string]float64{},
	}
	families, _ := w.metrics.registry.Gather() // a collector that fails leaves the others' figures
	for _, family := range families {
		for _, m := range family.GetMetric() {
			value := int64(m.GetCounter().GetValue() + m.GetGauge().GetValue())
			switch family.GetName() {
			case "otstream_rows_in_total":
				status.RowsIn = value
			case "otstream_rows_out_total":
				status.RowsOut = value
			case "otstream_dead_letters_total":
				status.DeadLetters += value
			case "otstream_refitter":
				status.Refitter = value == 1
			case "otstream_moved":
				status.Measured = true
			case "otstream_model_pinned":
				status.Pinned = value == 1
			case "otstream_late_labels":
				if value > 0 {
					status.LateLabels[m.GetLabel()[0].GetValue()] = value
				}
			case "otstream_scored_rows":
				status.ScoredRows = value
			case "otstream_accuracy":
				status.Accuracy[m.GetLabel()[0].GetValue()] = 100 * m.GetGauge().GetValue()
			case "otstream_rmse":
				status.RMSE[m.GetLabel()[0].GetValue()] = m.GetGauge().GetValue()
			case "otstream_lag_messages":
				partition, _ := strconv.Atoi(m.GetLabel()[0].GetValue()) // its one label is a number
				status.Lag[partition] = value
			}
		}
	}
	page, err := w.metrics.history.Page(status)
	if err != nil {
		http.Error(out, err.Error(), http.StatusInternalServerError)
		return
	}
	out.Header().Set("Content-Type", "text/html; charset=utf-8")
	out.Header().Set("Cache-Control", "no-store")
	_, _ = out.Write(page) // it fails only if the client has gone
}
