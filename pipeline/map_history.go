package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/minibatch"
)

// A history learns from rows in their order, as a fleet of one does on a backlog:
// a block is mapped by the model in service, then learned, and then comes a refit.
// How the rows are cut into files and batches changes nothing.
type history struct {
	cfg       config.Config
	log       *zap.Logger
	features  codec.Features
	reference *minibatch.Reference
	// block is the rows between two refits. warmupFiles is how many files the warm-up read.
	block, warmupFiles int

	checkpoint
	model *codec.Model
	// unsaved is set if there has been a refit since the checkpoint was stored.
	unsaved  bool
	findings findings
}

// A checkpoint is all that a history has taken from the rows so far.
type checkpoint struct {
	// Job is the id of the job after which it was stored.
	Job     string
	Guide   *minibatch.Guide
	Summary *minibatch.Summary
	Models  int
	// Ahead counts the coming complete rows that the warm-up has learned already.
	Ahead int
	// Rows counts the open block's rows. Values and Labels hold those to learn from.
	Rows   int
	Values []float64
	Labels []string
}

// startHistory reads the target, and fits the first model on the source's first rows.
func startHistory(ctx context.Context, cfg config.Config, source, target *dataset.Table, log *zap.Logger) (*history, error) {
	features, err := dataset.Features(source, target, selection(cfg))
	if err != nil {
		return nil, err
	}
	log.Info("chose the features", zap.Stringer("features", features))
	h := &history{
		cfg: cfg, log: log, features: features, block: cmp.Or(cfg.MaxStaleness, cfg.RefitRows),
		reference: minibatch.NewReference(cfg.Learn, features.Dims()),
	}
	labelled := false
	err = h.scan(ctx, target, func(_ dataset.Piece, rows minibatch.Rows) bool {
		h.reference.Add(rows)
		labelled = labelled || rows.Labels != nil
		return true
	})
	if err != nil {
		return nil, err
	}
	err = h.scan(ctx, source, func(p dataset.Piece, rows minibatch.Rows) bool {
		for h.warmupFiles == 0 || source.Files[h.warmupFiles-1].Path != p.Path {
			h.warmupFiles++
		}
		h.keep(rows, 0, min(rowCount(rows), cfg.WarmupRows-len(h.Labels)))
		labelled = labelled || rows.Labels != nil
		return len(h.Labels) < cfg.WarmupRows
	})
	if err != nil {
		return nil, err
	}
	if cfg.Label != "" && !labelled {
		return nil, fmt.Errorf("%w: neither side has a label in a column named %q", config.ErrInvalid, cfg.Label)
	}
	h.Ahead = len(h.Labels)
	return h, h.refit(ctx)
}

// scan gives a table's complete rows to visit, until it returns false. It is an
// error if there are none.
func (h *history) scan(ctx context.Context, table *dataset.Table, visit func(dataset.Piece, minibatch.Rows) bool) error {
	found, cause := false, ""
	for p, err := range table.Pieces() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		e, err := p.Extract(h.features, h.cfg.Label)
		if err != nil {
			return err
		}
		rows := learnable(e)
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

// keep adds the rows from from up to to to the open block.
func (h *history) keep(rows minibatch.Rows, from, to int) {
	for i := from; i < to; i++ {
		label := ""
		if rows.Labels != nil {
			label = rows.Labels[i]
		}
		h.Values, h.Labels = append(h.Values, rows.X.RawRowView(i)...), append(h.Labels, label)
	}
}

func (h *history) restore(c checkpoint) {
	h.checkpoint, h.model = c, learnedModel(c.Guide.Model(), h.features)
}

// tasks cuts pieces at the ends of blocks, and gives each part the model in service.
func (h *history) tasks(ctx context.Context, pieces iter.Seq2[dataset.Piece, error]) iter.Seq2[task, error] {
	return func(yield func(task, error) bool) {
		for p, err := range pieces {
			for from := 0; err == nil; {
				to := min(p.Rows(), from+h.block-h.Rows)
				part := dataset.Piece{Batch: p.Slice(from, to), Path: p.Path, Row: p.Row + int64(from)}
				if !yield(task{part, h.model}, nil) {
					return
				}
				if err, from = h.learn(ctx, part), to; from == p.Rows() {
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

// learn takes in rows that have been mapped, and refits if they end the block.
func (h *history) learn(ctx context.Context, p dataset.Piece) error {
	e, err := p.Extract(h.features, h.cfg.Label)
	if err != nil {
		return err
	}
	rows := learnable(e)
	known := min(h.Ahead, rowCount(rows))
	h.keep(rows, known, rowCount(rows))
	if h.Ahead, h.Rows = h.Ahead-known, h.Rows+p.Rows(); h.Rows < h.block {
		return nil
	}
	if h.Rows = 0; len(h.Labels) == 0 {
		return nil
	}
	return h.refit(ctx)
}

// refit learns the open block and puts the next model in service. Each block has a
// learner of its own, started from the summary, so that a checkpoint loses nothing.
func (h *history) refit(ctx context.Context) error {
	s, dims := h.cfg.Learn, h.features.Dims()
	learner := minibatch.NewLearner(s, dims, 0, h.Summary)
	rows := minibatch.Rows{X: mat.NewDense(len(h.Labels), dims, h.Values)}
	if slices.ContainsFunc(h.Labels, func(label string) bool { return label != "" }) {
		rows.Labels = h.Labels
	}
	learner.Admit(rows)
	h.Values, h.Labels, h.unsaved = nil, nil, true
	h.solve(ctx, learner)
	guide, report, err := minibatch.Refit(ctx, s, h.reference, map[int]*minibatch.Summary{0: h.Summary}, h.Guide)
	switch {
	case ctx.Err() != nil || err != nil && h.Guide == nil:
		return cmp.Or(ctx.Err(), err)
	case err != nil:
		h.log.Warn("a refit failed; the model in service stays", zap.Error(err))
		return nil
	}
	report.Reviewed, report.Refusal = false, "" // routine, and a long history has thousands
	h.findings.log(h.log, report, h.features.Names())
	warmup := h.Guide == nil
	if h.Guide = guide; report.Published || warmup {
		h.model, h.Models = learnedModel(guide.Model(), h.features), h.Models+1
	}
	if warmup { // its rows had no guide to be coupled under
		h.solve(ctx, learner)
	}
	return ctx.Err()
}

// solve takes every waiting row through a split, and updates the summary.
func (h *history) solve(ctx context.Context, learner *minibatch.Learner) {
	for solved := true; solved; {
		var err error
		if solved, err = learner.Learn(ctx, h.reference, h.Guide, true); err != nil && ctx.Err() == nil {
			h.log.Warn("a split could not be solved", zap.Error(err))
		}
	}
	h.Summary = learner.Summary()
}
