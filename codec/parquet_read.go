package codec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/columnar"
	"github.com/otstream/otstream/internal/textfile"
)

const byteStreamSplit parquet.Encoding = 9 // in parquet.thrift

type parquetSource struct {
	file    *pqarrow.FileReader
	plain   *columnar.Schema // as the library reads it
	schema  *columnar.Schema
	columns []columnReader // of the current row group

	group     int // the next row group,
	left      int // and the rows left in the current one
	batchRows int
}

// recoverParquet reports the library's panics, which is how it meets much damage.
func recoverParquet(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the Parquet data is damaged or not supported: %v", p)
	}
}

func openParquet(in *io.SectionReader, _ textfile.Options) (_ source, err error) {
	defer recoverParquet(&err)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	reader, err := file.NewParquetReader(in, file.WithReadProps(properties))
	if err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	stored, metadata := takeStoredSchema(reader)
	var options pqarrow.ArrowReadProperties
	for _, f := range stored {
		if i := reader.MetaData().Schema.ColumnIndexByName(f.Name); i >= 0 && isTextDictionary(f.Type) {
			options.SetReadDict(i, true)
		}
	}
	s := new(parquetSource)
	if s.file, err = pqarrow.NewFileReader(reader, options, memory.DefaultAllocator); err != nil {
		return nil, err
	}
	plain, err := s.file.Schema()
	if err != nil {
		return nil, err
	}
	if s.plain, err = columnar.NewSchema(plain); err != nil {
		return nil, err
	}
	fields := plain.Fields()
	for i, f := range fields {
		like := f
		if len(stored) == len(fields) {
			like = stored[i]
		}
		fields[i] = restoreField(f, like)
		if node, ok := reader.MetaData().Schema.Root().Field(i).(*schema.PrimitiveNode); ok &&
			node.PhysicalType() == parquet.Types.Int96 && f.Type.ID() == arrow.TIMESTAMP {
			fields[i].Type = &arrow.TimestampType{Unit: arrow.Nanosecond} // the library assumes UTC
		}
	}
	s.schema, err = columnar.NewSchema(arrow.NewSchema(fields, &metadata))
	return s, err
}

func (s *parquetSource) Schema() *columnar.Schema { return s.schema }

func (s *parquetSource) Next() (_ columnar.Record, err error) {
	defer recoverParquet(&err)
	for s.left == 0 {
		if err := s.nextGroup(); err != nil {
			return columnar.Record{}, err
		}
	}
	r := columnar.Record{Schema: s.plain, Rows: min(s.left, s.batchRows), Columns: make([]columnar.Array, len(s.columns))}
	s.left -= r.Rows
	for i := range s.columns {
		if r.Columns[i], err = s.columns[i](r.Rows); err != nil {
			return r, s.damaged(s.plain.Fields[i].Name, err)
		}
	}
	if slices.ContainsFunc(s.plain.Types, func(t columnar.Type) bool { return len(t.Children) > 0 }) {
		// From damaged pages the library builds offsets and indices that point anywhere.
		stream, _ := r.Encode(math.MaxInt)
		if r, _, err = columnar.Decode(stream, fileLimits); err != nil {
			return r, fmt.Errorf("row group %d: %w", s.group, err)
		}
	}
	return r.Cast(s.schema)
}

// damaged does not wrap err, lest the library's io.EOF pass for the file's end.
func (s *parquetSource) damaged(column string, err error) error {
	return fmt.Errorf("row group %d, column %q: %s", s.group, column, err.Error())
}

// nextGroup starts a row group. The library's record reader is not used, as it
// opens columns in goroutines, whose panics nothing can recover.
func (s *parquetSource) nextGroup() error {
	reader := s.file.ParquetReader()
	if s.group == reader.NumRowGroups() || len(s.schema.Fields) == 0 {
		return io.EOF
	}
	group := reader.RowGroup(s.group)
	s.left, s.group = int(group.NumRows()), s.group+1
	if s.left < 0 {
		return fmt.Errorf("row group %d claims %d rows", s.group, s.left)
	}
	if s.left == 0 {
		return nil
	}
	leaves, values := map[int]bool{}, 0
	for i := range group.NumColumns() {
		n, err := checkLeaf(group, i)
		if err != nil {
			return s.damaged(reader.MetaData().Schema.Column(i).Path(), err)
		}
		leaves[i], values = true, values+n
	}
	s.batchRows = rowsPerBatch(s.left, max(8*values, int(group.ByteSize())))
	s.columns = nil
	for i, f := range s.plain.Fields {
		column, err := s.openColumn(group, i, leaves)
		if err != nil {
			return s.damaged(f.Name, err)
		}
		s.columns = append(s.columns, column)
	}
	return nil
}

func (s *parquetSource) openColumn(group *file.RowGroupReader, i int, leaves map[int]bool) (columnReader, error) {
	t := &s.plain.Types[i]
	if id := t.Arrow.ID(); id == arrow.FLOAT64 || id == arrow.FLOAT32 {
		chunk, err := group.Column(s.file.Manifest.Fields[i].ColIndex)
		return floatReader(chunk), err
	}
	column, err := s.file.GetFieldReader(context.Background(), i, leaves, []int{s.group - 1})
	return func(rows int) (columnar.Array, error) {
		chunks, err := column.NextBatch(int64(rows))
		if err != nil || chunks.Len() != rows {
			return columnar.Array{}, cmp.Or(err, errFewRows)
		}
		var spans []columnar.Span
		for _, chunk := range chunks.Chunks() {
			a := t.FromArrow(chunk)
			spans = append(spans, columnar.Span{Array: &a, To: a.Len})
		}
		if len(spans) == 1 {
			return *spans[0].Array, nil
		}
		return columnar.Gather(t, spans)
	}, err
}

// checkLeaf makes sure that a column of a row group can be opened, and returns
// its number of values.
func checkLeaf(group *file.RowGroupReader, i int) (int, error) {
	chunk, err := group.MetaData().ColumnChunk(i)
	if err != nil {
		return 0, err
	}
	if slices.Contains(chunk.Encodings(), byteStreamSplit) {
		return 0, errors.New("the encoding BYTE_STREAM_SPLIT is not supported (write the file without it)")
	}
	if len(chunk.PathInSchema()) > 1 { // a struct's fields are still opened in goroutines
		column, err := group.Column(i)
		if err != nil {
			return 0, err
		}
		if !column.HasNext() {
			return 0, cmp.Or(column.Err(), errors.New("it has no pages"))
		}
	}
	return int(chunk.NumValues()), nil
}
