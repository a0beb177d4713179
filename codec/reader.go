package codec

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/otstream/otstream/internal/columnar"
)

// A file is read in batches of about batchBytes, and at most batchRows.
const (
	batchBytes = 4 << 20
	batchRows  = 1 << 16
)

// rowsPerBatch returns how many rows make a batch, if so many take so many bytes.
func rowsPerBatch(rows, bytes int) int {
	return max(1, min(batchRows, batchBytes/max(1, bytes/max(1, rows))))
}

// Reader reads a file batch by batch.
type Reader struct {
	path   string
	file   *os.File
	source source

	record  columnar.Record // what the source gave last,
	next    int             // and its first row not yet returned
	started bool
}

// OpenFile opens a file in the format that its extension names.
func OpenFile(path string) (*Reader, error) {
	format, err := formatOf(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{path: path, file: file}
	if err := r.open(format); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *Reader) open(format format) error {
	info, err := r.file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("it is a folder, not a file")
	case info.Size() == 0:
		return errors.New("the file is empty")
	}
	r.source, err = format.open(io.NewSectionReader(r.file, 0, info.Size()))
	return err
}

// Next returns the next batch, or io.EOF. A file with columns but no rows
// yields one batch without rows.
func (r *Reader) Next() (*Batch, error) {
	for r.next == r.record.Rows {
		record, err := r.source.Next()
		switch {
		case errors.Is(err, io.EOF) && r.started:
			return nil, io.EOF
		case errors.Is(err, io.EOF):
			r.started = true
			record, err = columnar.Concat(r.source.Schema(), nil)
			return &Batch{record: record}, err
		case err != nil:
			return nil, fmt.Errorf("%s: %w", r.path, err)
		}
		r.record, r.next = record, 0
	}
	from, rows := r.next, rowsPerBatch(r.record.Rows, r.record.Size())
	if r.next += rows; r.next+rows/2 >= r.record.Rows {
		r.next = r.record.Rows
	}
	r.started = true
	return &Batch{record: r.record.Slice(from, r.next)}, nil
}

// Close closes the file. Batches already read stay valid.
func (r *Reader) Close() error { return r.file.Close() }
