// Package replay learns from rows in their order, as a fleet does on a backlog but
// in one process: a block is mapped by the model in service, then learned, and
// then comes a refit. `map --learn`, the learner's tests and the scoreboard use it.
package replay

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/minibatch"
)

// A Replay is a stream that is being learned. Take in its first rows with
// ReadAhead, call WarmUp, and then pass the whole stream to Advance. How the rows
// are cut into calls changes nothing.
type Replay struct {
	Settings  minibatch.Settings
	Reference *minibatch.Reference
	// Block is the number of rows between two refits.
	Block int
	// RelearnRows is as in protocol.Settings: unless it is 0, a block that is like those before it is not learned from. It needs one partition.
	RelearnRows int
	// OnSplit is that of the minibatch.Driver.
	OnSplit func(error)
	// Labelled holds rows for the warm-up to learn from that are no part of the stream. It may be empty.
	Labelled minibatch.Rows
	State
	// spare is the memory of the last block that passed.
	spare Rows
}

// State is all that a replay has taken from the rows so far. It can be stored with gob.
type State struct {
	Guide     *minibatch.Guide
	Summaries map[int]*minibatch.Summary
	// Ahead counts the coming complete rows that the warm-up has learned already.
	Ahead int
	// Passed counts the open block's rows, and Open holds, by partition, those to learn from.
	Passed int
	Open   map[int]*Rows
	Steady Steady
}

// Rows are those of one partition, one after another.
type Rows struct {
	Values []float64
	Labels []string
}

func (r *Rows) rows() minibatch.Rows {
	rows := minibatch.Rows{X: mat.NewDense(len(r.Labels), len(r.Values)/len(r.Labels), r.Values)}
	if slices.ContainsFunc(r.Labels, func(label string) bool { return label != "" }) {
		rows.Labels = r.Labels
	}
	return rows
}

// A Partitioner gives the partition of each row of a call. Nil means that there is one.
type Partitioner func(row int) int

// ReadAhead takes in up to most rows for the warm-up.
func (r *Replay) ReadAhead(rows minibatch.Rows, most int, partition Partitioner) {
	n := min(learning.Count(rows), most-r.Ahead)
	r.keep(rows, 0, n, partition)
	r.Ahead += n
}

// WarmUp fits the first model on the rows that were read ahead.
func (r *Replay) WarmUp(ctx context.Context) (minibatch.Report, error) { return r.refit(ctx) }

// Room returns how many more rows the model in service is to map.
func (r *Replay) Room() int { return r.Block - r.Passed }

// Advance takes in mapped rows, at most Room, of which complete are those to learn
// from. If they end the block it refits, and returns the report. After an error
// the model in service stays, and the replay can go on.
func (r *Replay) Advance(ctx context.Context, mapped int, complete minibatch.Rows, partition Partitioner) (*minibatch.Report, error) {
	known := min(r.Ahead, learning.Count(complete))
	r.keep(complete, known, learning.Count(complete), partition)
	r.Ahead, r.Passed = r.Ahead-known, (r.Passed+mapped)%r.Block
	if r.Passed > 0 || len(r.Open) == 0 || r.passes() {
		return nil, nil
	}
	report, err := r.refit(ctx)
	return &report, err
}

// keep adds the rows from from up to to to the open block.
func (r *Replay) keep(rows minibatch.Rows, from, to int, partition Partitioner) {
	var open *Rows
	for i := from; i < to; i++ {
		label := ""
		if rows.Labels != nil {
			label = rows.Labels[i]
		}
		if partition != nil {
			open = r.open(partition(i))
		} else if open == nil {
			open = r.open(0)
		}
		open.Values, open.Labels = append(open.Values, rows.X.RawRowView(i)...), append(open.Labels, label)
	}
}

func (r *Replay) open(id int) *Rows {
	if r.Open == nil {
		r.Open = map[int]*Rows{}
	}
	if r.Open[id] == nil {
		r.Open[id] = &Rows{r.spare.Values[:0], r.spare.Labels[:0]}
		r.spare = Rows{}
	}
	return r.Open[id]
}

// refit learns the open block. Each block has learners of its own, started from
// the summaries, so that a stored State loses nothing.
func (r *Replay) refit(ctx context.Context) (minibatch.Report, error) {
	features, learners := r.Reference.Features(), map[int]*minibatch.Learner{}
	for id, open := range r.Open {
		learners[id] = minibatch.NewLearner(r.Settings, features, id, r.Summaries[id])
		learners[id].Admit(open.rows())
	}
	if r.Guide == nil && r.Labelled.X != nil {
		rows := r.Labelled // each of which counts, even if another has its values
		for i := range rows.Labels {
			rows.IDs = append(rows.IDs, strconv.Itoa(i))
		}
		learners[slices.Min(slices.Collect(maps.Keys(learners)))].Label(rows, nil)
	}
	r.Open = nil
	driver := minibatch.Driver{Settings: r.Settings, Reference: r.Reference, Guide: r.Guide, OnSplit: r.OnSplit}
	if err := r.summarise(ctx, &driver, learners); err != nil {
		return minibatch.Report{}, err
	}
	report, err := driver.Refit(ctx, r.Summaries)
	if err == nil && r.Guide == nil {
		// As in a worker, the warm-up's rows are coupled once there is a guide.
		err = r.summarise(ctx, &driver, learners)
	}
	r.Guide = driver.Guide
	return report, err
}

func (r *Replay) summarise(ctx context.Context, driver *minibatch.Driver, learners map[int]*minibatch.Learner) (err error) {
	if r.Summaries == nil {
		r.Summaries = map[int]*minibatch.Summary{}
	}
	for id, learner := range learners {
		if r.Summaries[id], err = driver.Summarise(ctx, learner); err != nil {
			return err
		}
	}
	return nil
}
