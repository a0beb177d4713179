package codec

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// A file is read in batches of about batchBytes, and at most batchRows.
const (
	batchBytes = 2 << 20
	batchRows  = 1 << 16
)

// rowsPerBatch returns how many rows make a batch, if so many take so many bytes.
func rowsPerBatch(rows, bytes int) int {
	return max(1, min(batchRows, batchBytes/max(1, bytes/max(1, rows))))
}

// Reader reads a file batch by batch.
type Reader struct {
	path   string
	close  func() error
	source source
	mask   *mask

	record  columnar.Record // what the source gave last,
	next    int             // and its first row not yet returned
	started bool
}

// OpenFile opens a file in the format that its extension names.
func OpenFile(path string) (*Reader, error) { return OpenFileWith(path, FileOptions{}) }

// OpenFileWith is OpenFile with options.
func OpenFileWith(path string, o FileOptions) (r *Reader, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not a file", path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device: save its contents to a file first", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if r, err = NewReader(path, file, info.Size(), o); err != nil {
		file.Close()
		return nil, err
	}
	r.close = file.Close
	return r, nil
}

// NewReader reads a file that is already open, and leaves it so. The name
// gives the format and appears in errors. A text file is read twice.
func NewReader(name string, data io.ReaderAt, size int64, o FileOptions) (*Reader, error) {
	options, err := o.parse()
	if err != nil {
		return nil, err
	}
	format, err := findFormat(name, cmp.Or(InputFormatOf(name), o.Format))
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, describeStart(data))
	}
	if size == 0 {
		return nil, fmt.Errorf("%s: the file is empty", name)
	}
	r := &Reader{path: name, close: func() error { return nil }}
	if r.source, err = format.open(io.NewSectionReader(data, 0, size), options); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	r.mask, err = maskAll(r.source.Schema(), options.Missing)
	return r, err
}

// describeStart shows the first line of a file of no known format, if it is text.
func describeStart(data io.ReaderAt) string {
	const shown = 200
	line, _ := bufio.NewReader(io.NewSectionReader(data, 0, shown)).ReadString('\n')
	if line = strings.TrimSpace(line); line == "" || !utf8.ValidString(line) || strings.Contains(line, "\x00") {
		return ""
	}
	return "; its first line " + cmp.Or(textfile.Advice(line), fmt.Sprintf("is %.60q (if it is separated text, pass --format csv)", line))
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
			record, err = columnar.Concat(r.mask.schema, nil)
			return &Batch{record: record}, err
		case err != nil:
			return nil, fmt.Errorf("%s: %w", r.path, err)
		}
		record.Schema = r.mask.schema
		r.record, r.next = record, 0
	}
	from, rows := r.next, rowsPerBatch(r.record.Rows, r.record.Size())
	if r.next += rows; r.next+rows/2 >= r.record.Rows {
		r.next = r.record.Rows
	}
	r.started = true
	b := &Batch{record: r.record.Slice(from, r.next)}
	if r.mask.markers != nil {
		b = r.mask.apply(b)
	}
	b.fromFile = true
	if l, ok := r.source.(lender); ok && b.Rows() == r.record.Rows {
		b.lent = l.Borrowed()
	}
	return b, nil
}

// Warning says what in the file may be misread, such as rows with too few cells. It is empty for most files.
func (r *Reader) Warning() string {
	if text, ok := r.source.(*textfile.Reader); ok && text.Warning != "" {
		return r.path + ": " + text.Warning
	}
	return ""
}

// Close closes the file. Batches already read stay valid.
func (r *Reader) Close() error { return r.close() }
