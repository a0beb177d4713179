package codec

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/renameio/v2"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// Writer writes batches to a file that appears only when it is committed.
type Writer struct {
	path   string
	format format
	file   *renameio.PendingFile // nil from NewWriter
	buffer *output

	schema *columnar.Schema // the first batch's
	sink   sink
	err    error // once set, the file cannot be committed
}

// CreateFile starts a file in the format that its extension names. Call Commit
// or Abort; Abort does nothing after Commit, so it can be deferred.
func CreateFile(path string) (*Writer, error) {
	format, err := findFormat(path, "")
	if err != nil {
		return nil, err
	}
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	return &Writer{path: path, format: format, file: file, buffer: newOutput(file)}, nil
}

// NewWriter writes to w in the given format, such as "csv". The name appears
// in errors. Commit finishes the data, and Abort does nothing.
func NewWriter(name string, w io.Writer, format string) (*Writer, error) {
	f, err := findFormat("", cmp.Or(format, "none"))
	if err != nil {
		return nil, err
	}
	out := newOutput(w)
	if out.file == nil && strings.EqualFold(format, "npy") {
		return nil, fmt.Errorf("%s: a .npy array starts with its size, so it can be written only to a file", name)
	}
	return &Writer{path: name, format: f, buffer: out}, nil
}

// Write appends a batch. The first decides the file's columns. Later ones may
// have them in another order or with other dictionaries.
func (w *Writer) Write(b *Batch) error {
	if w.err == nil {
		w.fail(w.write(b.table()))
	}
	return w.err
}

// EscapeFormulas puts an apostrophe before text in CSV and TSV that a spreadsheet would run. Call it before Write.
func (w *Writer) EscapeFormulas() { w.buffer.escapeFormulas = true }

// Accepts reports whether a batch's columns fit those of the batches written so far.
func (w *Writer) Accepts(b *Batch) bool {
	r, err := w.prepare(b.table())
	if err == nil && w.schema != nil {
		_, err = conform(r, w.schema)
	}
	return err == nil
}

// Holding reports whether the writer still refers to some batch that it was
// given. If not, those that were mapped from files may be released.
func (w *Writer) Holding() bool {
	h, ok := w.sink.(holder)
	return ok && h.Holding()
}

// Flush passes on what is buffered. In text and in an Arrow stream, that is every row so far.
func (w *Writer) Flush() error {
	if w.err == nil {
		w.fail(w.buffer.Flush())
	}
	return w.err
}

func (w *Writer) fail(err error) {
	if err != nil {
		w.err = fmt.Errorf("write %s: %w", w.path, err)
	}
}

// prepare gives types to the columns that came as text, unless they go out as text.
func (w *Writer) prepare(r columnar.Record) (columnar.Record, error) {
	r, err := textfile.CloseObjects(r, w.format.text)
	if err != nil || w.format.text {
		return r, err
	}
	return typed(r)
}

func (w *Writer) write(r columnar.Record) (err error) {
	if r, err = w.prepare(r); err != nil {
		return err
	}
	if w.schema == nil {
		w.schema = r.Schema
		if w.sink, err = w.format.create(w.buffer, w.schema); err != nil {
			return err
		}
	}
	if r, err = conform(r, w.schema); err != nil || r.Rows == 0 {
		return err
	}
	return w.sink.Write(r)
}

// conform returns r with the columns of the given schema.
func conform(r columnar.Record, schema *columnar.Schema) (_ columnar.Record, err error) {
	if r.Schema == schema {
		return r, nil
	}
	out := columnar.Record{Schema: schema, Rows: r.Rows, Columns: make([]columnar.Array, len(schema.Fields))}
	unused := indexNames(columnNames(r.Schema)).exact
	for i, field := range schema.Fields {
		places := unused[field.Name]
		if len(places) == 0 {
			return out, fmt.Errorf("a batch lacks the column %q, which the first had", field.Name)
		}
		j := places[0]
		unused[field.Name] = places[1:]
		from, to := &r.Schema.Types[j], &schema.Types[i]
		if out.Columns[i] = r.Columns[j]; !arrow.TypeEqual(from.Arrow, to.Arrow) {
			// Cast would relabel a time's zone, or make an integer a duration.
			if from.Layout == columnar.Fixed && to.Layout == columnar.Fixed {
				err = fmt.Errorf("%v is not %v", from.Arrow, to.Arrow)
			} else {
				out.Columns[i], err = columnar.Cast(from, r.Columns[j], to)
			}
			if err != nil {
				return out, fmt.Errorf("column %q does not fit the file's type for it: %w", field.Name, err)
			}
		}
		if !field.Nullable && out.Columns[i].Nulls > 0 {
			return out, fmt.Errorf("column %q has nulls, which the first batch declared it free of", field.Name)
		}
	}
	for _, field := range r.Schema.Fields {
		if len(unused[field.Name]) > 0 {
			return out, fmt.Errorf("a batch has the column %q, which the first lacked", field.Name)
		}
	}
	return out, nil
}

// Commit finishes the file and puts it in place. Without any batch, the file has no columns.
func (w *Writer) Commit() error {
	defer w.Abort()
	if w.err == nil {
		w.fail(w.commit())
	}
	return w.err
}

func (w *Writer) commit() error {
	if w.schema == nil {
		none, err := NewBatch()
		if err != nil {
			return err
		}
		if err := w.write(none.record); err != nil {
			return err
		}
	}
	if err := w.sink.Close(); err != nil {
		return err
	}
	if err := w.buffer.Flush(); err != nil || w.file == nil {
		return err
	}
	return w.file.CloseAtomicallyReplace()
}

// Abort discards what was written, leaving any earlier file at the path as it was.
func (w *Writer) Abort() {
	if w.file != nil {
		_ = w.file.Cleanup()
	}
}
