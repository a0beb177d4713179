package learning

import (
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/otstream/otstream/minibatch"
)

// mostNamed keeps a log line short.
const mostNamed = 20

// Findings logs what refits report of the source. A lasting condition is logged when it changes.
type Findings struct{ last minibatch.Report }

// Log takes in the next report.
func (f *Findings) Log(log *zap.Logger, report minibatch.Report, features []string) {
	few := func(names []string) []string { return names[:min(len(names), mostNamed)] }
	if report.Abrupt {
		log.Warn("the source changed abruptly, so what came before is dropped")
	}
	if !slices.Equal(report.Stuck, f.last.Stuck) {
		if len(report.Stuck) > 0 {
			log.Warn("features have stopped varying", zap.Int("count", len(report.Stuck)), zap.Strings("features", few(StuckFeatures(report, features))))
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
	f.last = report
}

// LogFigures logs how well a refit's model maps the source.
func LogFigures(log *zap.Logger, report minibatch.Report) {
	round := func(key string, v float64) zap.Field { return zap.Float64(key, math.Round(1000*v)/1000) }
	log.Info("reviewed the map", round("drift_before", report.DriftBefore), round("drift_after", report.DriftAfter),
		round("moved", report.Moved), round("outside", report.Outside))
}

// StuckFeatures names those that have stopped varying.
func StuckFeatures(report minibatch.Report, features []string) []string {
	names := make([]string, len(report.Stuck))
	for i, index := range report.Stuck {
		names[i] = features[index]
	}
	return names
}
