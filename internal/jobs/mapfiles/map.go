// Package mapfiles maps data files: with one model, or learning as it goes.
package mapfiles

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// Options say what [Run] reads and writes. docs/files.md has the rules.
type Options struct {
	// Model is a model file. Without one, Run learns as it goes, onto Target.
	Model, Target string
	// Labels, if not empty, names more labels of the rows to learn from, as In does the rows.
	Labels string
	// In is a file, a folder, a pattern, or "-" for standard input. Out is a file,
	// a folder for the files of a folder or a pattern, or "-" for Stdout.
	In, Out string
	Stdout  io.Writer
	// Read says how to read the data files.
	Read codec.FileOptions
	// OutFormat is the format, as an extension, where Out names none. If empty,
	// it is the input's.
	OutFormat string
	// Rejects is the file or folder for rows that cannot be mapped, made only if
	// there are any. If empty, it is Out with ".rejects" before any extension. It is
	// a folder if In or Out is.
	Rejects string
	// Inverse maps from the target back to the source.
	Inverse bool
	// EscapeFormulas keeps spreadsheets from running any text in CSV or TSV.
	EscapeFormulas bool
	Progress       dataset.Progress
}

// Result counts what [Run] wrote.
type Result struct {
	// Version is the model's, or the last of the Models that were learned.
	Version string
	Models  int

	Mapped, Rejected int64
	// Files counts the outputs, and Resumed those that an earlier run had finished.
	Files, Resumed int
	// Rejects holds the rejected rows, and Cause is the first one's fault.
	Rejects, Cause string
}

// CheckRejects fails if more than a share of the rows were rejected.
func (r Result) CheckRejects(most float64) error {
	if total := r.Mapped + r.Rejected; float64(r.Rejected) > most*float64(total) {
		return fmt.Errorf("%d of %d rows were rejected to %s, which is more than --max-rejected allows; the first: %s", r.Rejected, total, r.Rejects, r.Cause)
	}
	return nil
}

// Run maps data files, keeping their order and other columns. The outputs appear
// once all are written. A run that was interrupted resumes after the files that
// it finished, if nothing that they depend on has changed.
func Run(ctx context.Context, cfg config.Config, o Options, log *zap.Logger) (Result, error) {
	if (o.Model == "") == (o.Target == "") || o.Inverse && o.Model == "" {
		return Result{}, fmt.Errorf("%w: give a model to apply or invert, or else a target to learn from", config.ErrInvalid)
	}
	o.Read.Missing = models.Markers(o.Read.Missing, cfg.Features.MissingValues)
	cfg.Features.MissingValues = o.Read.Missing
	names := []string{o.In}
	if o.Target != "" {
		names = append(names, o.Target)
		if o.Labels != "" {
			names = append(names, o.Labels)
		}
	}
	tables, err := dataset.OpenAll(ctx, o.Read, log, names...)
	if err != nil {
		return Result{}, err
	}
	defer tables.Close()
	m := &mapRun{cfg: cfg, options: o, in: tables[0]}
	if m.layout, err = planOutputs(m.in, o, append(tables.Paths(), o.Model)); err != nil {
		return Result{}, err
	}
	if o.Model != "" {
		err = m.load()
	} else {
		m.history, err = startHistory(ctx, cfg, tables, log)
	}
	if err != nil {
		return Result{}, err
	}
	m.layout.identify(m.fingerprint(tables[1:]), m.history != nil)
	return m.run(ctx, log)
}

// A mapRun is one call of Run. It has either a model or a history.
type mapRun struct {
	cfg     config.Config
	options Options
	in      *dataset.Table
	layout  *layout

	model   *models.File
	version string
	history *history
}

func (m *mapRun) load() error {
	file, err := models.Read(m.options.Model)
	if err != nil {
		return err
	}
	if m.options.Inverse && m.cfg.Annotate {
		return fmt.Errorf("%w: --annotate compares mapped rows with the target, so it cannot go with --inverse", config.ErrInvalid)
	}
	if m.model, err = file.ServeFully(&m.cfg, models.Target{}); err != nil {
		return err
	}
	if m.cfg.By != "" && file.Model.By == "" {
		return fmt.Errorf("%w: --by needs a model with keys, and %s has one map for all rows (fit it with --by, or use --learn)", config.ErrInvalid, m.options.Model)
	}
	m.in.Expect(file.Model.Features)
	m.model.Model.By = cmp.Or(m.cfg.By, file.Model.By)
	if m.version = file.Version; m.options.Inverse {
		m.model.Model, err = inverse(m.model.Model)
	}
	return err
}

// fingerprint spells out all that the outputs depend on, but for their own inputs.
func (m *mapRun) fingerprint(others dataset.Tables) string {
	c, o := m.cfg, m.options
	parts := []any{m.version, o.Inverse, o.EscapeFormulas, o.Read, c.Features.Missing, c.MaxMove, c.KeepRaw, c.Annotate, c.By}
	if h := m.history; h != nil {
		parts = append(parts, h.features, h.replay.Block, c.Outcome(), c.Learn, c.Keys, c.WarmupRows, stamps(others[0].Files), stamps(m.in.Files[:h.warmupFiles]))
		if h.joinsLabels {
			// Which labelled rows are no part of the stream depends on all of its files.
			parts = append(parts, c.ID, stamps(others[1].Files), h.replay.Labelled.Labels)
			if x := h.replay.Labelled.X; x != nil {
				parts = append(parts, mat.Col(nil, 0, x))
			}
		}
	}
	return fmt.Sprintf("%#v", parts)
}

func (m *mapRun) run(ctx context.Context, log *zap.Logger) (Result, error) {
	l := m.layout
	defer l.close()
	if err := l.open(m.history); err != nil {
		return Result{}, err
	}
	m.in.Progress = m.options.Progress.Start(m.in.Work())
	result := Result{Version: m.version, Files: len(l.jobs), Rejects: l.rejects.Path}
	g, running := errgroup.WithContext(ctx)
	if g.SetLimit(runtime.GOMAXPROCS(0)); m.history != nil {
		g.SetLimit(1)
	}
	for _, j := range l.jobs {
		if j.done {
			result.Resumed++
			m.in.Progress(j.files[0].Work())
		} else if running.Err() == nil {
			g.Go(func() error { return m.do(running, j) })
		}
	}
	if err := cmp.Or(g.Wait(), ctx.Err()); err != nil {
		if l.finished() > 0 {
			log.Info("the same command will resume", zap.Int("files_done", l.finished()), zap.String("kept_in", l.out.Dir))
		}
		return Result{}, err
	}
	for _, j := range l.jobs {
		result.Mapped, result.Rejected, result.Cause = result.Mapped+j.Mapped, result.Rejected+j.Rejected, cmp.Or(result.Cause, j.Cause)
	}
	if m.history != nil {
		last, err := models.Encode(m.history.model.Model)
		if err != nil {
			return Result{}, err
		}
		result.Version, result.Models = last.Version, m.history.models
	}
	return result, l.publish()
}

// do writes one output and its rejects to their stages.
func (m *mapRun) do(ctx context.Context, j *job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	pieces := m.in.Pieces()
	if m.layout.out.Folder {
		pieces = m.in.PiecesOf(j.files[0])
	}
	tasks := withModel(pieces, m.model)
	if m.history != nil {
		tasks = m.history.tasks(ctx, pieces)
	}
	defer j.out.Abandon()
	file := 0 // the input that is being written
	defer func() { j.rejects[file].Abandon() }()
	j.tally = tally{}
	// Alone, a job needs enough batches under way to keep the cores busy while
	// the writer puts out a row group. Several jobs keep them busy between them.
	ahead := max(2, 6/min(len(m.layout.jobs), runtime.GOMAXPROCS(0)))
	err := mapInOrder(ctx, tasks, m.cfg.Features.Missing, ahead, func(r outcome) error {
		for ; j.files[file].Path != r.path; file++ {
			if err := j.rejects[file].Finish(); err != nil {
				return err
			}
		}
		if r.rejected != nil {
			if err := j.rejects[file].Write(r.rejected); err != nil {
				return err
			}
			j.Rejected, j.Cause = j.Rejected+int64(r.rejected.Rows()), cmp.Or(j.Cause, r.cause)
		}
		j.Mapped += int64(r.output.Rows())
		if err := j.out.Write(r.output); err != nil {
			return fmt.Errorf("map %s: %w", r.path, err)
		}
		j.out.Recycle(r.output)
		return nil
	})
	if err == nil {
		err = j.rejects[file].Finish()
	}
	if err != nil {
		return err
	}
	return m.layout.finish(j, m.history)
}
