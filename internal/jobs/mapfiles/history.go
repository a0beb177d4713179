package mapfiles

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/bykey"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/replay"
	"github.com/otstream/otstream/minibatch"
)

// A history replays the rows of files, and gives each the model that a fleet would have had for it.
type history struct {
	replay   replay.Replay
	log      *zap.Logger
	cfg      *config.Config
	target   models.Target
	features codec.Features
	// warmupFiles is how many files the warm-up read.
	warmupFiles int
	// joinsLabels is set with --labels.
	joinsLabels bool

	// keys is nil without --by.
	keys *bykey.Learner

	model  *models.File
	models int // so far
	// unsaved is set if a block has ended since the checkpoint was stored.
	unsaved  bool
	findings learning.Findings
}

// A checkpoint is a history after the job with an id.
type checkpoint struct {
	Job    string
	State  replay.State
	Models int
	Keys   bykey.State
}

// startHistory reads the target, and fits the first model on the source's first rows.
// The tables are the source, the target and any labels.
func startHistory(ctx context.Context, cfg config.Config, tables dataset.Tables, log *zap.Logger) (*history, error) {
	source, target := tables[0], tables[1]
	if cfg.By != "" && !cfg.Learn.Bias {
		return nil, fmt.Errorf("%w: --by needs learn.bias, since each key has offsets", config.ErrInvalid)
	}
	features, err := dataset.Features(source, target, cfg.Selection())
	if err != nil {
		return nil, err
	}
	log.Info("chose the features", zap.Stringer("features", features))
	h := &history{log: log, cfg: &cfg, features: features, replay: replay.Replay{
		Settings: cfg.Learn, Reference: minibatch.NewReference(cfg.Learn, features.Dims()), Block: cmp.Or(cfg.MaxStaleness, cfg.RefitRows),
		RelearnRows: learning.RelearnRows(&cfg),
		OnSplit: func(err error) {
			if err != nil {
				log.Warn("a split could not be solved", zap.Error(err))
			}
		},
	}}
	if h.joinsLabels = len(tables) > 2; h.joinsLabels {
		if h.replay.Labelled, err = dataset.JoinLabels(ctx, source, tables[2], features, cfg, log); err != nil {
			return nil, err
		}
	}
	labelled := h.joinsLabels
	err = h.scan(ctx, target, cfg.By, func(_ dataset.Piece, rows minibatch.Rows) bool {
		h.replay.Reference.Add(rows)
		labelled = labelled || rows.Labels != nil
		return true
	})
	if err != nil {
		return nil, err
	}
	err = h.scan(ctx, source, "", func(p dataset.Piece, rows minibatch.Rows) bool {
		for h.warmupFiles == 0 || source.Files[h.warmupFiles-1].Path != p.Path {
			h.warmupFiles++
		}
		h.replay.ReadAhead(rows, cfg.WarmupRows, nil)
		labelled = labelled || rows.Labels != nil
		return h.replay.Ahead < cfg.WarmupRows
	})
	if err != nil {
		return nil, err
	}
	if cfg.Outcome() != "" && !labelled {
		return nil, fmt.Errorf("%w: neither side has a label in a column named %q", config.ErrInvalid, cfg.Outcome())
	}
	report, err := h.replay.WarmUp(ctx)
	if err != nil {
		return nil, err
	}
	h.target = models.NewTarget(&cfg, features, h.replay.Reference)
	if cfg.By != "" {
		h.keys = bykey.New(cfg, h.replay.Reference, log)
		h.keys.LogNotes()
		h.keys.Label(h.replay.Labelled)
	}
	return h, h.refitted(report)
}

// scan gives a table's complete rows to visit, until it returns false. It is an
// error if there are none.
func (h *history) scan(ctx context.Context, table *dataset.Table, by string, visit func(dataset.Piece, minibatch.Rows) bool) error {
	found, cause := false, ""
	for p, err := range table.Pieces() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		e, rows, err := p.Complete(h.features, h.cfg.Outcome(), by)
		if err != nil {
			return err
		}
		found, cause = found || rows.X != nil, cmp.Or(cause, p.Locate(e.Cause()))
		if rows.X != nil && !visit(p, rows) {
			break
		}
	}
	if !found {
		return table.NoRows(cause)
	}
	return nil
}

func (h *history) checkpoint(job string) checkpoint {
	c := checkpoint{Job: job, State: h.replay.State, Models: h.models}
	if h.keys != nil {
		c.Keys = h.keys.State()
	}
	return c
}

func (h *history) restore(c checkpoint) error {
	if h.keys != nil {
		if err := h.keys.Restore(c.Keys); err != nil {
			return err
		}
	}
	h.replay.State, h.models = c.State, c.Models
	return h.serve()
}

// serve puts the guide's model in service.
func (h *history) serve() (err error) {
	file := &models.File{Model: models.Declare(models.Learned(h.replay.Guide.Model(), h.features), h.cfg, h.replay.Reference)}
	if h.cfg.Annotate { // nothing else reads the version of each model
		if file, err = models.Encode(file.Model); err != nil {
			return err
		}
	}
	h.model, err = file.ServeFully(h.cfg, h.target)
	return err
}

// tasks cuts pieces where the model in service changes, and gives each part its model.
func (h *history) tasks(ctx context.Context, pieces iter.Seq2[dataset.Piece, error]) iter.Seq2[task, error] {
	return func(yield func(task, error) bool) {
		for p, err := range pieces {
			for from, to := 0, 0; err == nil; from = to {
				t := task{model: h.model}
				for first := true; err == nil && h.model == t.model && (first || to < p.Rows()); first = false {
					block := part(p, to, min(p.Rows(), to+h.replay.Room()))
					err, to = h.learn(ctx, block), to+block.Rows()
				}
				if t.Piece = part(p, from, to); h.keys != nil {
					t.done = new(h.mapByKey(t))
				}
				last := to == p.Rows() // the task may consume the piece
				if !yield(t, nil) {
					return
				}
				if last {
					break
				}
			}
			if err != nil {
				yield(task{}, err)
				return
			}
		}
	}
}

func part(p dataset.Piece, from, to int) dataset.Piece {
	if to-from < p.Rows() {
		p.Batch, p.Row = p.Slice(from, to), p.Row+int64(from)
	}
	return p
}

// mapByKey maps a task's rows while their keys learn from them, which must be done in order.
func (h *history) mapByKey(t task) outcome {
	keying, err := t.Keying(h.cfg.By)
	if err != nil {
		return outcome{err: err}
	}
	var complete minibatch.Rows
	if h.joinsLabels {
		if _, complete, err = t.Complete(h.features, h.cfg.Outcome(), ""); err != nil {
			return outcome{err: err}
		}
	}
	keying.Map = func(rows codec.KeyedRows) {
		if complete.Labels != nil {
			rows.Labels = amongImputed(complete.Labels, rows.Imputed)
		}
		h.keys.Advance(t.model.Model, rows)
	}
	audit := t.model.Audit
	audit.Keying = keying
	return t.outcome(audit.Apply(t.Batch, t.model.Model, h.cfg.Outcome(), codec.Missing(h.cfg.Features.Missing)))
}

// amongImputed spaces out the labels of complete rows, with none for the imputed rows between them.
func amongImputed(labels []string, imputed []bool) []string {
	if imputed == nil {
		return labels
	}
	all := make([]string, len(imputed))
	for i := range all {
		if !imputed[i] {
			all[i], labels = labels[0], labels[1:]
		}
	}
	return all
}

// learn takes in rows that have their model, and refits if they end the block.
func (h *history) learn(ctx context.Context, p dataset.Piece) error {
	_, rows, err := p.Complete(h.features, h.cfg.Outcome(), "")
	if err != nil {
		return err
	}
	report, err := h.replay.Advance(ctx, p.Rows(), rows, nil)
	switch {
	case ctx.Err() != nil:
	case report == nil:
		h.unsaved = h.unsaved || h.replay.Steady.Passed > 0
	case err != nil:
		h.unsaved = true
		h.log.Warn("a refit failed; the model in service stays", zap.Error(err))
	default:
		return h.refitted(*report)
	}
	return ctx.Err()
}

func (h *history) refitted(report minibatch.Report) error {
	h.unsaved = true
	h.findings.Log(h.log, report, h.features.Names())
	if !report.Published {
		return nil
	}
	h.models++
	return h.serve()
}
