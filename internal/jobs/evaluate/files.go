package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/minibatch"
)

// Options name the files to judge a model on.
type Options struct {
	Model, Source, Target string
	// Label is the column of classes, and Response that of a number to predict. At most one is not empty.
	Label, Response string
	// Predict takes the place of the built-in models.
	Predict Command
	// By is the source's column of keys. If it is empty, it is the model's.
	By   string
	Read codec.FileOptions
	Seed uint64
	// MaxMove is as the setting max_move.
	MaxMove float64
}

func (o Options) measure() Measure {
	if o.Response != "" {
		return RMSE
	}
	return Accuracy
}

// Files judges a model file on a source and a target.
func Files(ctx context.Context, o Options) (*Report, error) {
	column, role := o.Label, "label"
	if o.Response != "" {
		column, role = o.Response, "response"
	}
	if len(o.Predict.Words) > 0 && column == "" {
		return nil, wrongCallf("--predict needs --label or --response, to name the column of the right answers")
	}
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
	if column != "" && slices.ContainsFunc(model.Features, func(c codec.Column) bool { return sameName(c.Name, column) }) {
		return nil, wrongCallf("the model maps the %s %q as a feature (fit it again with --%[1]s)", role, column)
	}
	if model.By = cmp.Or(o.By, model.By); column != "" && sameName(model.By, column) {
		return nil, wrongCallf("%q cannot be both the %s and the model's key", column, role)
	}
	r := &Report{Model: file.Version, Column: column, Source: Side{Name: o.Source}, Target: Side{Name: o.Target}, Warnings: []string{}}
	draw := dataset.Draw{Features: model.Features, Label: column, By: model.By, NeedsKeys: model.By != "", Limit: dataset.Limit(model.Features), Seed: o.Seed}
	source, err := r.load(&r.Source, draw, o.Read)
	if err != nil {
		return nil, namesAsTyped{err}
	}
	draw.By, draw.NeedsKeys = "", false
	target, err := r.load(&r.Target, draw, o.Read)
	if err != nil {
		return nil, namesAsTyped{err}
	}
	if column != "" && source.even.Labels == nil && target.even.Labels == nil {
		return nil, wrongCallf("neither file has a %s in a column named %q", role, column)
	}
	if column == "" {
		r.hintAtLabels(source.unused, target.unused)
	}
	if len(model.Keys) > 0 && !slices.ContainsFunc(source.byKey.Keys, func(key string) bool { return model.Keys[key].Map != nil }) {
		r.warn("No key in column %q is among the model's %d, so the shared map serves every row.", model.By, len(model.Keys))
	}
	return r, r.measure(ctx, model, source.even, source.byKey, target.even, o)
}

// loaded is what is drawn from a file.
type loaded struct {
	even, byKey minibatch.Rows
	// unused names the columns that might hold a label or a response, if the draw names none.
	unused []string
}

func (r *Report) load(side *Side, draw dataset.Draw, read codec.FileOptions) (l loaded, _ error) {
	table, err := dataset.Open(side.Name, read)
	if err != nil {
		return l, err
	}
	defer table.Close()
	drawn, err := draw.Even(table)
	if l.even = drawn.Rows; err == nil && draw.NeedsKeys {
		l.byKey, err = draw.ByKey(table, drawn)
	}
	if err == nil && draw.Label == "" {
		l.unused, err = unusedColumns(table, draw)
	}
	*side = Side{Name: table.Name, Rows: drawn.Complete + drawn.Incomplete, Incomplete: drawn.Incomplete}
	if drawn.Incomplete > 0 {
		cause, _, _ := strings.Cut(drawn.Cause, " (set features.missing") // advice for mapping, of no use here
		r.warn("%d rows of %s lack a feature and are left out. The first: %s", drawn.Incomplete, side.Name, cause)
	}
	return l, err
}

// unusedColumns leaves out the features, the key, and text that is as varied as ids and times are.
func unusedColumns(table *dataset.Table, draw dataset.Draw) ([]string, error) {
	batch, err := table.First()
	if err != nil {
		return nil, err
	}
	used := map[string]bool{strings.ToLower(draw.By): true}
	for _, f := range draw.Features {
		used[strings.ToLower(f.Name)] = true
	}
	return slices.DeleteFunc(batch.Names(), func(name string) bool {
		if used[strings.ToLower(name)] {
			return true
		}
		values, err := batch.Labels(name)
		return err != nil || notClasses(values) && !slices.ContainsFunc(values, isResponse)
	}), nil
}

func (r *Report) hintAtLabels(source, target []string) {
	var shared []string
	for _, name := range source {
		if slices.ContainsFunc(target, func(other string) bool { return sameName(name, other) }) {
			shared = append(shared, shortName(name))
		}
	}
	if shared != nil {
		r.warn("Both files also have %s. To learn whether predictions improve, name a class with --label or a number with --response.", examples(shared))
	}
}

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

func wrongCallf(format string, args ...any) error {
	return namesAsTyped{fmt.Errorf("%w: %s", config.ErrInvalid, fmt.Sprintf(format, args...))}
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, status.AsTyped(fmt.Sprintf(format, args...)))
}
