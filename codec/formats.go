package codec

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/parquetfile"
	"github.com/otstream/otstream/internal/format/textfile"
)

// source yields a file's records, which share one schema, and then io.EOF.
type source interface {
	Schema() *columnar.Schema
	Next() (columnar.Record, error)
}

// sink takes records of the schema that it was created with.
type sink interface {
	Write(columnar.Record) error
	Close() error
}

// A lender is a source that can name the pooled memory in its last record, by column.
type lender interface{ Borrowed() [][]byte }

// A holder is a sink that keeps records after Write has returned.
type holder interface{ Holding() bool }

// output is a buffered file.
type output struct {
	*bufio.Writer
	file io.WriterAt // nil unless it can be gone back to
	raw  io.Writer

	escapeFormulas bool
}

const (
	bufferBytes = 256 << 10
	// directBytes is the size from which copying a piece costs more than a write of its own.
	directBytes = 64 << 10
)

func newOutput(w io.Writer) *output {
	file, _ := w.(io.WriterAt)
	return &output{Writer: bufio.NewWriterSize(w, bufferBytes), file: file, raw: w}
}

func (o *output) Write(p []byte) (int, error) {
	if len(p) < directBytes {
		return o.Writer.Write(p)
	}
	if err := o.Flush(); err != nil {
		return 0, err
	}
	return o.raw.Write(p)
}

type format struct {
	open   func(*io.SectionReader, textfile.Options) (source, error)
	create func(*output, *columnar.Schema) (sink, error)
	text   bool // columns from text files go in as they are
}

// formats are keyed by extension.
var formats = map[string]format{
	"parquet":    {open: openParquet, create: createParquet},
	"pq":         {open: openParquet, create: createParquet},
	"arrow":      {open: openArrow, create: createArrowFile},
	"feather":    {open: openArrow, create: createArrowFile},
	"ipc":        {open: openArrow, create: createArrowFile},
	"arrow_file": {open: openArrow, create: createArrowFile},
	"arrows":     {open: openArrow, create: createArrowStream},
	"stream":     {open: openArrow, create: createArrowStream},
	"npy":        {open: openNPY, create: createNPY},
	"csv":        {open: openCSV, create: createCSV, text: true},
	"txt":        {open: openCSV, create: createCSV, text: true},
	"tsv":        {open: openCSV, create: createTSV, text: true},
	"jsonl":      {open: openJSONLines, create: createJSONLines, text: true},
	"ndjson":     {open: openJSONLines, create: createJSONLines, text: true},
}

// FormatOf returns the path's extension, in lower case and without its dot, if
// it names a format, and otherwise "".
func FormatOf(path string) string {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if _, ok := formats[extension]; !ok {
		return ""
	}
	return extension
}

// InputFormatOf is FormatOf for a file that is read, which may be text with .gz after its extension.
func InputFormatOf(path string) string {
	if inner := FormatOf(strings.TrimSuffix(strings.ToLower(path), ".gz")); formats[inner].text {
		return inner
	}
	return FormatOf(path)
}

// findFormat returns the format that the path's extension names, or else the fallback.
func findFormat(path, fallback string) (format, error) {
	f, ok := formats[cmp.Or(FormatOf(path), strings.ToLower(fallback))]
	if ok {
		return f, nil
	}
	known := strings.Join(slices.Sorted(maps.Keys(formats)), ", ")
	if fallback != "" {
		return f, fmt.Errorf("%q is no known format (use %s)", fallback, known)
	}
	return f, fmt.Errorf("%s: the extension names no known format (use %s)", path, known)
}

// fileLimits hold for each record batch of an Arrow file, and for a model.
var fileLimits = columnar.Limits{
	DecodedBytes: min(math.MaxInt, 4<<30),
	Rows:         math.MaxInt32,
	Columns:      DefaultLimits().Columns,
	Nesting:      DefaultLimits().Nesting,
}

var (
	_ lender = (*parquetfile.Reader)(nil)
	_ holder = (*parquetfile.Writer)(nil)
)

func openParquet(file *io.SectionReader, _ textfile.Options) (source, error) {
	return parquetfile.Open(file, parquetfile.Options{Limits: fileLimits, RowsPerBatch: rowsPerBatch})
}

func createParquet(w *output, schema *columnar.Schema) (sink, error) {
	return parquetfile.NewWriter(w, schema)
}

func openArrow(file *io.SectionReader, _ textfile.Options) (source, error) {
	return columnar.NewReader(file, int(file.Size()), fileLimits)
}

func createArrowFile(w *output, schema *columnar.Schema) (sink, error) {
	return columnar.NewWriter(w, schema, true)
}

func createArrowStream(w *output, schema *columnar.Schema) (sink, error) {
	return columnar.NewWriter(w, schema, false)
}

func openCSV(file *io.SectionReader, o textfile.Options) (source, error) {
	return textfile.OpenCSV(file, o)
}

func createCSV(w *output, schema *columnar.Schema) (sink, error) {
	return textfile.NewCSVWriter(w, schema, 0, w.escapeFormulas)
}

func createTSV(w *output, schema *columnar.Schema) (sink, error) {
	return textfile.NewCSVWriter(w, schema, '\t', w.escapeFormulas)
}

func openJSONLines(file *io.SectionReader, o textfile.Options) (source, error) {
	return textfile.OpenJSONLines(file, o)
}

func createJSONLines(w *output, schema *columnar.Schema) (sink, error) {
	return textfile.NewJSONWriter(w, schema)
}
