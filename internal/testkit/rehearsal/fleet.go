// Package rehearsal drives package minibatch as a fleet of workers would, with
// no Kafka and no goroutines, for tests and for the scoreboard.
package rehearsal

import (
	"cmp"
	"context"
	"encoding"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

// warmUpRows is how far the fleet reads ahead before it maps anything.
const warmUpRows = 1024

// Fleet is a learner per partition and a refitter. Set the exported fields before the first Feed.
type Fleet struct {
	Settings minibatch.Settings
	Target   minibatch.Rows
	// Partitions is the number of learners; zero means one.
	Partitions int
	// Key gives the partition, modulo their number, of a row of the batch being fed. Nil deals rows in turn.
	Key func(row int) int
	// RefitRows is the number of rows between two refits; zero means 512.
	RefitRows int
	// Stored passes all state through its stored form, as Kafka does.
	Stored bool

	// Reports holds the report of each refit so far.
	Reports []minibatch.Report

	reference *minibatch.Reference
	learners  []*minibatch.Learner
	guide     *minibatch.Guide
	waiting   int // rows since the last refit
	dealt     int
}

// Model returns the model in service.
func (f *Fleet) Model() *minibatch.Model { return f.guide.Model() }

// Feed maps each row by the model in service when it arrives, learns from it,
// and returns the mapped rows. The first call warms up on its first rows.
func (f *Fleet) Feed(ctx context.Context, source minibatch.Rows) (*mat.Dense, error) {
	n, d := source.X.Dims()
	if f.guide == nil {
		f.reference = minibatch.NewReference(f.Settings, d)
		f.reference.Add(f.Target)
		f.start(d)
		f.admit(source, 0, min(n, warmUpRows))
		if err := f.refit(ctx); err != nil {
			return nil, err
		}
		f.start(d)
	}
	mapped, round := mat.DenseCopyOf(source.X), cmp.Or(f.RefitRows, 512)
	for from := 0; from < n; {
		to := min(n, from+round-f.waiting)
		part := mapped.Slice(from, to, 0, d).(*mat.Dense)
		f.Model().Map().ApplyTo(part, part)
		f.admit(source, from, to)
		if from = to; f.waiting == round {
			if err := f.refit(ctx); err != nil {
				return nil, err
			}
		}
	}
	return mapped, nil
}

func (f *Fleet) start(features int) {
	f.learners, f.dealt = make([]*minibatch.Learner, max(1, f.Partitions)), 0
	for p := range f.learners {
		f.learners[p] = minibatch.NewLearner(f.Settings, features, p, nil)
	}
}

func (f *Fleet) admit(source minibatch.Rows, from, to int) {
	for i := from; i < to; i++ {
		one := minibatch.Rows{X: source.X.Slice(i, i+1, 0, source.X.RawMatrix().Cols).(*mat.Dense)}
		if source.Labels != nil {
			one.Labels = source.Labels[i : i+1]
		}
		key := f.dealt
		if f.Key != nil {
			key = f.Key(i)
		}
		f.learners[key%len(f.learners)].Admit(one)
		f.dealt++
		f.waiting++
	}
}

func (f *Fleet) refit(ctx context.Context) (err error) {
	summaries := make(map[int]*minibatch.Summary, len(f.learners))
	for p, learner := range f.learners {
		for solved := true; solved; {
			if solved, err = learner.Learn(ctx, f.reference, f.guide, true); err != nil {
				return err
			}
		}
		if summaries[p], err = sent(learner.Summary(), f.Stored); err != nil {
			return err
		}
	}
	guide, report, err := minibatch.Refit(ctx, f.Settings, f.reference, summaries, f.guide)
	if err != nil {
		return err
	}
	f.Reports, f.waiting = append(f.Reports, report), 0
	f.guide, err = sent(guide, f.Stored)
	return err
}

// sent returns v as its receiver has it.
func sent[T any, P interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}](v P, stored bool) (P, error) {
	if !stored {
		return v, nil
	}
	data, err := v.MarshalBinary()
	if err != nil {
		return nil, err
	}
	received := P(new(T))
	return received, received.UnmarshalBinary(data)
}
