package models

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/minibatch"
)

// Markers joins lists of markers of a missing value, in one order and without repeats.
func Markers(lists ...[]string) []string {
	all := slices.Concat(lists...)
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Declare writes into a new model the settings that its output depends on, and
// the target's deviations. It returns the model.
func Declare(m *codec.Model, cfg *config.Config, target *minibatch.Reference) *codec.Model {
	m.Markers, m.MaxMove, m.Deviations = Markers(cfg.Features.MissingValues), limit(cfg), target.Deviations(cfg.Learn)
	return m
}

// limit returns the settings' max_move as a model has it, with 0 for none.
func limit(cfg *config.Config) float64 {
	if math.IsInf(cfg.MaxMove, 1) {
		return 0
	}
	return cfg.MaxMove
}

// Sample returns the rows of a reference that novelty is taken from, or nil if it has none that can serve.
func Sample(target *minibatch.Reference, s minibatch.Settings) *codec.TargetSample {
	rows, units := target.Sample(s)
	if rows == nil {
		return nil
	}
	return &codec.TargetSample{Rows: rows, Units: units}
}

// A Target is what a reference lends to a model of its features. The zero Target lends nothing.
type Target struct {
	Features   codec.Features
	deviations []float64
	sample     *codec.TargetSample
}

// NeedsTarget reports whether the settings ask for something that a model may have to borrow.
func NeedsTarget(cfg *config.Config) bool { return cfg.Annotate || limit(cfg) > 0 }

// NewTarget takes from a reference what the settings need.
func NewTarget(cfg *config.Config, features codec.Features, reference *minibatch.Reference) Target {
	t := Target{Features: features, deviations: reference.Deviations(cfg.Learn)}
	if cfg.Annotate {
		t.sample = Sample(reference, cfg.Learn)
	}
	return t
}

// Serve returns the model as it is applied under some settings: with their markers
// beside its own, their limit in place of its own, and their audit. Its version and
// bytes stay those of the file. What it lacks of the target, it borrows.
func (f *File) Serve(cfg *config.Config, target Target) (*File, error) {
	if !target.Features.Equal(f.Model.Features) {
		target = Target{}
	}
	model := *f.Model
	model.Markers = Markers(model.Markers, cfg.Features.MissingValues)
	if err := (codec.FileOptions{Missing: model.Markers}).Validate(); err != nil {
		return nil, fmt.Errorf("%w: with those of model %s, %w", config.ErrInvalid, f.Version, err)
	}
	if cfg.MaxMove != 0 {
		model.MaxMove = limit(cfg)
	}
	if model.Deviations == nil {
		model.Deviations = target.deviations
	}
	if model.MaxMove > 0 && model.Deviations == nil {
		return nil, fmt.Errorf("%w: --max-move needs the target's standard deviations, and model %s is from a release that did not keep them (fit it again)",
			config.ErrInvalid, f.Version)
	}
	served := &File{Model: &model, Version: f.Version, Data: f.Data, Audit: codec.Audit{KeepRaw: cfg.KeepRaw}}
	if cfg.Annotate {
		served.Audit.Annotate, served.Audit.Version, served.Audit.Target = true, f.Version, model.Target
		if model.Target == nil {
			served.Audit.Target = target.sample
		}
	}
	return served, nil
}

// ServeFully is Serve where no target will come later, so it refuses to annotate without one.
func (f *File) ServeFully(cfg *config.Config, target Target) (*File, error) {
	served, err := f.Serve(cfg, target)
	if err == nil && cfg.Annotate && served.Audit.Target == nil {
		return nil, fmt.Errorf("%w: --annotate needs a sample of the target, and model %s has none, as a fleet's models and those of earlier releases do not "+
			"(write one with `otstream fit`, use `map --learn --target`, or give `backfill` a version that its fleet keeps)", config.ErrInvalid, f.Version)
	}
	return served, err
}
