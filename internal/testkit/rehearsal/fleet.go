// Package rehearsal replays matrices through a fleet's learners, with no Kafka and
// no goroutines, for tests and for the scoreboard.
package rehearsal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/replay"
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

	replay *replay.Replay
	fed    int
}

// Model returns the model in service.
func (f *Fleet) Model() *minibatch.Model { return f.replay.Guide.Model() }

// Feed maps each row by the model in service when it arrives, learns from it,
// and returns the mapped rows. The first call warms up on its first rows.
func (f *Fleet) Feed(ctx context.Context, source minibatch.Rows) (*mat.Dense, error) {
	n, d := source.X.Dims()
	if f.replay == nil {
		f.replay = &replay.Replay{Reference: minibatch.NewReference(f.Settings, d), Block: cmp.Or(f.RefitRows, 512), Settings: f.Settings}
		f.replay.Reference.Add(f.Target)
		f.replay.ReadAhead(source, warmUpRows, f.partitioner(0))
		report, err := f.replay.WarmUp(ctx)
		if err := cmp.Or(err, f.refitted(&report)); err != nil {
			return nil, err
		}
	}
	f.replay.Settings = f.Settings
	mapped := mat.DenseCopyOf(source.X)
	for from := 0; from < n; {
		to := min(n, from+f.replay.Room())
		part := mapped.Slice(from, to, 0, d).(*mat.Dense)
		f.Model().Map().ApplyTo(part, part)
		rows := minibatch.Rows{X: source.X.Slice(from, to, 0, d).(*mat.Dense)}
		if source.Labels != nil {
			rows.Labels = source.Labels[from:to]
		}
		report, err := f.replay.Advance(ctx, to-from, rows, f.partitioner(from))
		if err := cmp.Or(err, f.refitted(report)); err != nil {
			return nil, err
		}
		from = to
	}
	f.fed += n
	return mapped, nil
}

// partitioner deals the rows of the batch being fed, from one of them on.
func (f *Fleet) partitioner(from int) replay.Partitioner {
	return func(row int) int {
		key := f.fed + from + row
		if f.Key != nil {
			key = f.Key(from + row)
		}
		return key % max(1, f.Partitions)
	}
}

// refitted notes the report of a refit, if there was one.
func (f *Fleet) refitted(report *minibatch.Report) error {
	if report == nil {
		return nil
	}
	if f.Reports = append(f.Reports, *report); !f.Stored {
		return nil
	}
	var stored bytes.Buffer
	if err := gob.NewEncoder(&stored).Encode(f.replay.State); err != nil {
		return err
	}
	f.replay.State = replay.State{}
	return gob.NewDecoder(&stored).Decode(&f.replay.State)
}
