package codec

import (
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/columnar"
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

type format struct {
	open   func(*io.SectionReader) (source, error)
	create func(io.Writer, *columnar.Schema) (sink, error)
}

// formats are keyed by extension.
var formats = map[string]format{
	"parquet":    {openParquet, createParquet},
	"pq":         {openParquet, createParquet},
	"arrow":      {openArrow, createArrowFile},
	"feather":    {openArrow, createArrowFile},
	"ipc":        {openArrow, createArrowFile},
	"arrows":     {openArrow, createArrowStream},
	"stream":     {openArrow, createArrowStream},
	"arrow_file": {openArrow, createArrowFile},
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

func openArrow(file *io.SectionReader) (source, error) {
	return columnar.NewReader(file, int(file.Size()), fileLimits)
}

func createArrowFile(w io.Writer, schema *columnar.Schema) (sink, error) {
	return columnar.NewWriter(w, schema, true)
}

func createArrowStream(w io.Writer, schema *columnar.Schema) (sink, error) {
	return columnar.NewWriter(w, schema, false)
}
