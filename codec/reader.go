package codec

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/otstream/otstream/internal/columnar"
	"github.com/otstream/otstream/internal/textfile"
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
	path    string
	file    *os.File
	source  source
	schema  *columnar.Schema
	markers []float64 // numbers that mean a missing value

	record  columnar.Record // what the source gave last,
	next    int             // and its first row not yet returned
	started bool
}

// OpenFile opens a file in the format that its extension names.
func OpenFile(path string) (*Reader, error) { return OpenFileWith(path, FileOptions{}) }

// OpenFileWith is OpenFile with options.
func OpenFileWith(path string, o FileOptions) (*Reader, error) {
	options, err := o.parse()
	if err != nil {
		return nil, err
	}
	format, err := formatOf(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{path: path, file: file}
	if err := r.open(format, options); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *Reader) open(format format, options textfile.Options) error {
	info, err := r.file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("it is a folder, not a file")
	case !info.Mode().IsRegular():
		return errors.New("it is a pipe or a device: save its contents to a file first")
	case info.Size() == 0:
		return errors.New("the file is empty")
	}
	if r.source, err = format.open(io.NewSectionReader(r.file, 0, info.Size()), options); err != nil {
		return err
	}
	if r.schema, r.markers = r.source.Schema(), textfile.NumericMarkers(options.Missing); r.markers != nil {
		r.schema, err = allowNulls(r.schema)
	}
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
			record, err = columnar.Concat(r.schema, nil)
			return &Batch{record: record}, err
		case err != nil:
			return nil, fmt.Errorf("%s: %w", r.path, err)
		}
		record.Schema = r.schema
		r.record, r.next = record, 0
	}
	from, rows := r.next, rowsPerBatch(r.record.Rows, r.record.Size())
	if r.next += rows; r.next+rows/2 >= r.record.Rows {
		r.next = r.record.Rows
	}
	r.started = true
	return &Batch{record: nullMarkers(r.record.Slice(from, r.next), r.markers)}, nil
}

// Close closes the file. Batches already read stay valid.
func (r *Reader) Close() error { return r.file.Close() }
