package pipeline

import (
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/otstream/otstream/minibatch"
)

// findings logs what refits report. A lasting condition is logged when it changes.
type findings struct{ last minibatch.Report }

func (f *findings) log(log *zap.Logger, report minibatch.Report, features []string) {
	if report.Abrupt {
		log.Warn("the source changed abruptly, so what came before is dropped")
	}
	if report.Refusal != "" {
		log.Info("the gate refused a refit", zap.String("reason", report.Refusal))
	}
	if !slices.Equal(report.Stuck, f.last.Stuck) {
		if len(report.Stuck) > 0 {
			log.Warn("features have stopped varying", zap.Int("count", len(report.Stuck)), zap.Strings("features", few(pick(features, report.Stuck))))
		} else {
			log.Info("all features vary again")
		}
	}
	if len(report.SourceOnly) > 0 && !slices.Equal(report.SourceOnly, f.last.SourceOnly) {
		log.Warn("the source has classes that the target lacks", zap.Strings("classes", few(report.SourceOnly)))
	}
	if len(report.TargetOnly) > 0 && !slices.Equal(report.TargetOnly, f.last.TargetOnly) {
		log.Info("the target has classes that no labelled source row has", zap.Strings("classes", few(report.TargetOnly)))
	}
	if report.Reviewed {
		round := func(key string, v float64) zap.Field { return zap.Float64(key, math.Round(1000*v)/1000) }
		log.Info("reviewed the map", round("drift_before", report.DriftBefore), round("drift_after", report.DriftAfter),
			round("moved", report.Moved), round("outside", report.Outside))
	}
	f.last = report
}

func pick(names []string, indices []int) []string {
	picked := make([]string, len(indices))
	for i, index := range indices {
		picked[i] = names[index]
	}
	return picked
}

// few keeps a log line short.
func few(names []string) []string { return names[:min(len(names), 20)] }
