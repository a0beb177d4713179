package mapfiles

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// A task is rows of a file, and the model to map them with. Running it uses up a
// batch that is whole from its reader, and leaves a slice of one as it is.
type task struct {
	dataset.Piece
	model *models.File
	// done is set if the rows had to be mapped in their turn, and so are already.
	done *outcome
}

// An outcome is what is left of a task once it is mapped.
type outcome struct {
	output, rejected *codec.Batch
	path, cause      string
	err              error
}

func withModel(pieces iter.Seq2[dataset.Piece, error], model *models.File) iter.Seq2[task, error] {
	return func(yield func(task, error) bool) {
		pieces(func(p dataset.Piece, err error) bool { return yield(task{Piece: p, model: model}, err) })
	}
}

func (t task) run(missing string) outcome {
	if t.done != nil {
		return *t.done
	}
	model, audit := t.model.Model, t.model.Audit
	if model.By != "" {
		keying, err := t.Keying(model.By)
		if err != nil {
			return outcome{err: err}
		}
		if keying.Column == "" { // the model finds a column by itself
			audit.Keying = keying
		}
	}
	if audit == (codec.Audit{}) {
		return t.outcome(t.Consume(model, codec.Missing(missing)))
	}
	return t.outcome(audit.Apply(t.Batch, model, "", codec.Missing(missing)))
}

func (t task) outcome(mapped codec.Mapped, err error) outcome {
	if err != nil {
		return outcome{err: fmt.Errorf("%s: %w", t.Path, err)}
	}
	return outcome{path: t.Path, output: mapped.Output, rejected: mapped.Rejected, cause: t.Locate(mapped.Cause)}
}

// mapInOrder reads, maps and writes at the same time, with at most ahead tasks
// between the reader and write, which gets their outcomes in order.
func mapInOrder(ctx context.Context, tasks iter.Seq2[task, error], missing string, ahead int, write func(outcome) error) error {
	g, ctx := errgroup.WithContext(ctx)
	// A task under way holds several times the memory of one that waits.
	g.SetLimit(2 + runtime.GOMAXPROCS(0))
	queue := make(chan chan outcome, ahead)
	g.Go(func() error {
		for result := range queue {
			r := <-result
			if r.err != nil {
				return r.err
			}
			if err := write(r); err != nil {
				return err
			}
		}
		return nil
	})
	g.Go(func() error {
		defer close(queue)
		for t, err := range tasks {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			result := make(chan outcome, 1)
			select {
			case queue <- result:
			case <-ctx.Done():
				return ctx.Err()
			}
			g.Go(func() error {
				result <- t.run(missing)
				return nil
			})
		}
		return nil
	})
	return g.Wait()
}
