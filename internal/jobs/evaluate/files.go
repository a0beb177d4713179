package evaluate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/minibatch"
)

// Options name the files to judge a model on.
type Options struct {
	Model, Source, Target string
	// Label is the column of class labels, or empty.
	Label string
	// By is the source's column of keys. If it is empty, it is the model's.
	By   string
	Read codec.FileOptions
	Seed uint64
	// MaxMove is as the setting max_move.
	MaxMove float64
}

// Files judges a model file on a source and a target.
func Files(o Options) (*Report, error) {
	file, err := models.Read(o.Model)
	if err != nil {
		return nil, err
	}
	file, err = file.Serve(&config.Config{MaxMove: o.MaxMove, Features: config.Features{MissingValues: o.Read.Missing}}, models.Target{})
	if err != nil {
		return nil, err
	}
	model := file.Model
	o.Read.Missing = model.Markers // as the fit read its files, so that the same rows are drawn
	if o.Label != "" && slices.ContainsFunc(model.Features, func(c codec.Column) bool { return strings.EqualFold(c.Name, o.Label) }) {
		return nil, fmt.Errorf("%w: the model maps the label %q as a feature (fit it again with --label)", config.ErrInvalid, o.Label)
	}
	r := &Report{Model: file.Version, Source: Side{Name: o.Source}, Target: Side{Name: o.Target}, Warnings: []string{}}
	model.By = cmp.Or(o.By, model.By)
	draw := dataset.Draw{Features: model.Features, Label: o.Label, By: model.By, NeedsKeys: model.By != "", Limit: dataset.Limit(model.Features), Seed: o.Seed}
	source, byKey, err := r.load(&r.Source, draw, o.Read)
	if err != nil {
		return nil, err
	}
	draw.By, draw.NeedsKeys = "", false
	target, _, err := r.load(&r.Target, draw, o.Read)
	if err != nil {
		return nil, err
	}
	if o.Label != "" && source.Labels == nil && target.Labels == nil {
		return nil, fmt.Errorf("%w: neither file has a label in a column named %q", config.ErrInvalid, o.Label)
	}
	if len(model.Keys) > 0 && !slices.ContainsFunc(byKey.Keys, func(key string) bool { return model.Keys[key].Map != nil }) {
		r.warn("No key in column %q is among the model's %d, so the shared map serves every row.", model.By, len(model.Keys))
	}
	return r, r.measure(model, source.Rows, byKey, target.Rows, o.Seed)
}

func (r *Report) load(side *Side, draw dataset.Draw, read codec.FileOptions) (sample dataset.Sample, byKey minibatch.Rows, _ error) {
	table, err := dataset.Open(side.Name, read)
	if err != nil {
		return sample, byKey, err
	}
	defer table.Close()
	if sample, err = draw.Even(table); err == nil && draw.NeedsKeys {
		byKey, err = draw.ByKey(table, sample)
	}
	*side = Side{Name: table.Name, Rows: sample.Complete + sample.Incomplete, Incomplete: sample.Incomplete}
	if sample.Incomplete > 0 {
		cause, _, _ := strings.Cut(sample.Cause, " (set features.missing") // advice for mapping, of no use here
		r.warn("%d rows of %s lack a feature and are left out. The first: %s", sample.Incomplete, side.Name, cause)
	}
	return sample, byKey, err
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}
