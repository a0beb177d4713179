// Package dataset reads a file, a folder, a pattern or a pipe as one table.
package dataset

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/minibatch"
)

// Stdio is the name that stands for standard input or output.
const Stdio = "-"

// A Table is the rows that a name on the command line stands for.
type Table struct {
	Name string
	// Files are in the order of their rows. There is at least one.
	Files []File
	// Root is the folder that holds the files of a folder or a pattern. It is
	// empty for a single file.
	Root string
	// Skipped lists the files that are empty, or of no known format.
	Skipped []string
	// Progress, if set, is told of each share of a file's Work that is done.
	Progress func(work int64)

	options codec.FileOptions
	log     *zap.Logger
	spool   *os.File // the contents of a pipe
	joined  *joined  // set by JoinLabels
	warned  sync.Map // of the readers' warnings, since a file may be read several times
}

// A File is one of a table's files.
type File struct {
	Path string
	// Place is the path from the table's root.
	Place    string
	Format   string
	Size     int64
	Modified time.Time
}

// Work returns the bytes that reading the file takes. Text is read twice.
func (f File) Work() int64 {
	if f.isText() {
		return 2 * f.Size
	}
	return f.Size
}

func (f File) isText() bool {
	return slices.Contains([]string{"csv", "tsv", "txt", "jsonl", "ndjson"}, f.Format)
}

// Work returns the sum of its files' Work.
func (t *Table) Work() (work int64) {
	for _, f := range t.Files {
		work += f.Work()
	}
	return work
}

// Paths lists the table's files.
func (t *Table) Paths() (paths []string) {
	for _, f := range t.Files {
		paths = append(paths, f.Path)
	}
	return paths
}

// Expect tells the table some of its columns, by which a text file's header is found.
func (t *Table) Expect(features codec.Features) {
	t.options.Names = nil
	for _, c := range features {
		t.options.Names = append(t.options.Names, c.Name)
	}
}

// Close releases the table.
func (t *Table) Close() {
	if t.spool != nil {
		t.spool.Close()
	}
}

// A Piece is a batch, and where it comes from.
type Piece struct {
	*codec.Batch
	Path string
	// Row is the number in the file of the batch's first row, from 0.
	Row int64

	folders []key // the file's partition keys
	joined  *joined
}

// Locate restates the cause of a rejection in the piece, with the file and its row. An empty one stays so.
func (p Piece) Locate(cause string) string {
	parts := batchCause.FindStringSubmatch(cause)
	if parts == nil {
		return cause
	}
	row, _ := strconv.ParseInt(parts[1], 10, 64)
	return fmt.Sprintf("%s, row %d, %s", p.Path, p.Row+row, parts[2])
}

// batchCause takes apart a cause, whose row and count are those of one batch.
var batchCause = regexp.MustCompile(`^row (\d+), (.*?)(; \d+ rows are rejected in all)?$`)

// Complete lifts out the rows to learn from, with their keys if by names a column that the piece has. Its error names the file.
func (p Piece) Complete(features codec.Features, label, by string) (e *codec.Extraction, rows minibatch.Rows, err error) {
	if e, err = p.Extract(features, label, codec.MissingDead, nil); err == nil && by != "" {
		rows.Keys, err = e.Keys(by)
	}
	if err != nil {
		return nil, rows, fmt.Errorf("%s: %w", p.Path, err)
	}
	rows.X, rows.Labels = e.Complete()
	if p.joined != nil && label != "" {
		err = p.joined.relabel(p, e, &rows)
	}
	return e, rows, err
}

// NoRows returns the error for a table with no row to learn from, given the first fault.
func (t *Table) NoRows(cause string) error {
	if cause == "" {
		return fmt.Errorf("%s has no rows", t.Name)
	}
	return fmt.Errorf("%s has no row with all of the features: %s", t.Name, cause)
}

// Pieces yields the batches of all the files, each with its partition keys as
// columns of text. There is at least one. An error is the last thing yielded.
func (t *Table) Pieces() iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		for _, f := range t.Files {
			for p, err := range t.PiecesOf(f) {
				if err == nil {
					p.Batch, err = f.addKeys(p.Batch)
				}
				if !yield(p, err) || err != nil {
					return
				}
			}
		}
	}
}

// Batches is Pieces without the places.
func (t *Table) Batches() iter.Seq2[*codec.Batch, error] {
	return func(yield func(*codec.Batch, error) bool) {
		t.Pieces()(func(p Piece, err error) bool { return yield(p.Batch, err) })
	}
}

// First returns the table's first batch, which has its columns.
func (t *Table) First() (*codec.Batch, error) {
	for batch, err := range t.Batches() {
		return batch, err
	}
	return nil, io.EOF
}

// PiecesOf yields one file's batches as they are stored. Several files may be read at once.
func (t *Table) PiecesOf(f File) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		if err := t.read(f, func(p Piece) bool { return yield(p, nil) }); err != nil {
			yield(Piece{}, err)
		}
	}
}

func (t *Table) read(f File, yield func(Piece) bool) (err error) {
	file := t.spool
	if file == nil {
		if file, err = os.Open(f.Path); err != nil {
			return err
		}
		defer file.Close()
	}
	data := &meter{ReaderAt: file, left: f.Work(), report: t.Progress}
	reader, err := codec.NewReader(f.Path, data, f.Size, t.options)
	if err != nil {
		return err
	}
	if warning := reader.Warning(); warning != "" {
		if _, repeated := t.warned.LoadOrStore(warning, true); !repeated {
			t.log.Warn(warning)
		}
	}
	for row := int64(0); ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			data.count(f.Work())
			return nil
		}
		if err != nil {
			return err
		}
		p := Piece{batch, f.Path, row, f.keys(), t.joined}
		// The rows are counted first, as the batch may be used up once it is yielded.
		if row += int64(batch.Rows()); !yield(p) {
			return nil
		}
	}
}

// A meter reports the bytes read, up to a total.
type meter struct {
	io.ReaderAt
	report func(int64)
	mu     sync.Mutex
	left   int64
}

func (m *meter) ReadAt(p []byte, offset int64) (int, error) {
	m.count(int64(len(p)))
	return m.ReaderAt.ReadAt(p, offset)
}

func (m *meter) count(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n = min(n, m.left); n > 0 && m.report != nil {
		m.left -= n
		m.report(n)
	}
}
