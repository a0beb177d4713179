package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

func load(name string) minibatch.Rows {
	folder := os.Getenv("OTSTREAM_DATA")
	if folder == "" {
		log.Fatal("set OTSTREAM_DATA to the folder of data sets that docs/results.md describes")
	}
	table := must(dataset.Open(filepath.Join(folder, name+".parquet"), codec.FileOptions{}))
	defer table.Close()
	features := must(dataset.Features(table, table, codec.Selection{Features: []string{"*"}, Label: "label"}))
	return must(dataset.Load(table, features, "label", 1<<20, 1)).Rows
}

func gas(batch int) minibatch.Rows { return load(fmt.Sprintf("gas/batch%02d", batch)) }

func standard(rows minibatch.Rows) minibatch.Rows {
	return minibatch.Rows{X: baseline.Measure(rows.X).Standardise(rows.X), Labels: rows.Labels}
}

// parts deals the rows out at random.
func (r run) parts(rows minibatch.Rows, count int) []minibatch.Rows {
	order := r.rng.Perm(len(rows.Labels))
	parts := make([]minibatch.Rows, count)
	for k := range parts {
		parts[k] = rehearsal.Take(rows, order[k*len(order)/count:(k+1)*len(order)/count])
	}
	return parts
}

func (r run) shuffled(rows minibatch.Rows) minibatch.Rows { return r.parts(rows, 1)[0] }

// resampled draws n of the standardised rows with replacement, and jitters them so that none repeats.
func (r run) resampled(rows minibatch.Rows, n int) minibatch.Rows {
	index := make([]int, n)
	for i := range index {
		index[i] = r.rng.IntN(len(rows.Labels))
	}
	drawn := rehearsal.Take(rows, index)
	values := drawn.X.RawMatrix().Data
	for i := range values {
		values[i] += 0.007 * (r.rng.Float64() - 0.5)
	}
	return drawn
}
