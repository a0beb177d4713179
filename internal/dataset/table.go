// Package dataset reads files as the rows that the learner takes.
package dataset

import (
	"errors"
	"io"
	"iter"

	"github.com/otstream/otstream/codec"
)

// A Table is the rows that a name on the command line stands for.
type Table struct {
	Name    string
	options codec.FileOptions
}

// Open finds a table. The caller must close it.
func Open(name string, o codec.FileOptions) (*Table, error) {
	return &Table{Name: name, options: o}, o.Validate()
}

// Close releases the table.
func (t *Table) Close() {}

// Batches yields the table's batches, of which there is at least one. An error
// is the last thing that it yields.
func (t *Table) Batches() iter.Seq2[*codec.Batch, error] {
	return func(yield func(*codec.Batch, error) bool) {
		reader, err := codec.OpenFileWith(t.Name, t.options)
		if err != nil {
			yield(nil, err)
			return
		}
		defer reader.Close()
		for {
			batch, err := reader.Next()
			if errors.Is(err, io.EOF) || !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// First returns the table's first batch, which has its columns.
func (t *Table) First() (*codec.Batch, error) {
	for batch, err := range t.Batches() {
		return batch, err
	}
	return nil, io.EOF
}
