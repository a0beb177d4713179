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
type Findings struct {
	last minibatch.Report
	// markers are those warned of, without their shares, as a rare one comes and goes.
	markers map[minibatch.Marker]bool
}

// Log takes in the next report.
func (f *Findings) Log(log *zap.Logger, report minibatch.Report, features []string) {
	few := func(names []string) []string { return names[:min(len(names), mostNamed)] }
	if report.Abrupt {
		log.Warn("the source changed abruptly, so what came before is dropped")
	}
	f.logHold(log, report)
	f.logShifts(log, report, features)
	f.logMarkers(log, report, features)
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
	if cause := report.UnusedResponses; cause != "" && cause != f.last.UnusedResponses {
		log.Warn("responses go unused: " + cause)
	}
	if report.FellBack && !f.last.FellBack {
		log.Warn("labelled source rows are predicted clearly worse mapped than unmapped, so the shared map is set aside and rows go on unmapped, but for keys with a map of their own; if the labels are right, consider retraining")
	} else if f.last.FellBack && !report.FellBack {
		log.Info("the map is no longer the worse on labelled source rows, and is back in service")
	}
	f.last = report
}

func (f *Findings) logHold(log *zap.Logger, report minibatch.Report) {
	switch {
	case report.Ambiguous && !f.last.Ambiguous:
		log.Warn("the source has changed, and it cannot be told whether the world did or the sensors; check both, and if it was the sensors and the map stays held, run `otstream model reset --source`", zap.Bool("map_held", report.Held))
	case report.Held && !f.last.Held:
		log.Info("the map is held: the newest rows differ as in a real event, or have bad values, and are not learned from")
	case !report.Held && f.last.Held:
		log.Info("the map is no longer held")
	}
}

func (f *Findings) logShifts(log *zap.Logger, report minibatch.Report, features []string) {
	for _, kind := range []string{"step", "ramp"} {
		var names []string
		var sizes []float64
		for _, shift := range report.Shifts {
			known := slices.ContainsFunc(f.last.Shifts, func(old minibatch.Shift) bool { return old.Feature == shift.Feature })
			// A feature that is named already is named again for a further step.
			if shift.Sudden == (kind == "step") && (!known || shift.Sudden) {
				names, sizes = append(names, features[shift.Feature]), append(sizes, math.Round(10*shift.Size)/10)
			}
		}
		if n := min(len(names), mostNamed); n > 0 {
			log.Warn("features have moved in a "+kind+", which the map corrects; check their sensors",
				zap.Int("count", len(names)), zap.Strings("features", names[:n]), zap.Float64s("deviations", sizes[:n]))
		}
	}
}

func (f *Findings) logMarkers(log *zap.Logger, report minibatch.Report, features []string) {
	if f.markers == nil || len(f.markers) > minibatch.MaxFeatures {
		f.markers = map[minibatch.Marker]bool{}
	}
	named := 0
	for _, m := range report.Markers {
		key := minibatch.Marker{Feature: m.Feature, Value: m.Value}
		if f.markers[key] || named == mostNamed {
			continue
		}
		f.markers[key], named = true, named+1
		log.Warn("a feature repeats a far-off value, so those rows are not learned from; if it is an error code, declare it with --missing-value",
			zap.String("feature", features[m.Feature]), zap.Float64("value", m.Value), zap.Float64("share", math.Round(1000*m.Share)/1000))
	}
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
