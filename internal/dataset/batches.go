// Package dataset reads files as the rows that the learner takes.
package dataset

import (
	"errors"
	"io"
	"iter"

	"github.com/otstream/otstream/codec"
)

// Batches yields a file's batches, of which there is at least one. An error is
// the last thing that it yields.
func Batches(path string) iter.Seq2[*codec.Batch, error] {
	return func(yield func(*codec.Batch, error) bool) {
		reader, err := codec.OpenFile(path)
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

// First returns a file's first batch, which has its columns.
func First(path string) (*codec.Batch, error) {
	reader, err := codec.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Next()
}
