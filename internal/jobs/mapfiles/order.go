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
}

// An outcome is what is left of a task once it is mapped.
type outcome struct {
	output, rejected *codec.Batch
	path, cause      string
	err              error
}

func withModel(pieces iter.Seq2[dataset.Piece, error], model *models.File) iter.Seq2[task, error] {
	return func(yield func(task, error) bool) {
		pieces(func(p dataset.Piece, err error) bool { return yield(task{p, model}, err) })
	}
}

func (t task) apply(missing codec.Missing) (codec.Mapped, error) {
	if t.model.Audit == (codec.Audit{}) {
		return t.Consume(t.model.Model, missing)
	}
	return t.model.Audit.Apply(t.Batch, t.model.Model, "", missing)
}

func (t task) run(missing string) outcome {
	mapped, err := t.apply(codec.Missing(missing))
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
