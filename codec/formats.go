package codec

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/columnar"
	"github.com/otstream/otstream/internal/textfile"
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

// output is a buffered file.
type output struct {
	*bufio.Writer
	file io.WriterAt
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

func formatOf(path string) (format, error) {
	f, ok := formats[strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))]
	if !ok {
		return f, fmt.Errorf("%s: the extension names no known format (use .%s)",
			path, strings.Join(slices.Sorted(maps.Keys(formats)), ", ."))
	}
	return f, nil
}

// fileLimits hold for each record batch of an Arrow file, and for a model.
var fileLimits = columnar.Limits{
	DecodedBytes: min(math.MaxInt, 4<<30),
	Rows:         math.MaxInt32,
	Columns:      DefaultLimits().Columns,
	Nesting:      DefaultLimits().Nesting,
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
	return textfile.NewCSVWriter(w, schema, 0)
}

func createTSV(w *output, schema *columnar.Schema) (sink, error) {
	return textfile.NewCSVWriter(w, schema, '\t')
}

func openJSONLines(file *io.SectionReader, o textfile.Options) (source, error) {
	return textfile.OpenJSONLines(file, o)
}

func createJSONLines(w *output, schema *columnar.Schema) (sink, error) {
	return textfile.NewJSONWriter(w, schema)
}
