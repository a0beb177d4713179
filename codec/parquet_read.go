package codec

import (
	"cmp"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

type parquetSource struct {
	in      *io.SectionReader
	file    *pqarrow.FileReader
	plain   *columnar.Schema // as the library reads it
	schema  *columnar.Schema
	columns []columnReader // of the current row group
	lent    [][]byte       // pooled memory that holds the last record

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
	s := &parquetSource{in: in}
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
	s.lent = make([][]byte, len(s.columns))
	faults := make([]error, len(s.columns))
	inParallel(len(s.columns), func(i int) { faults[i] = s.readColumn(r, i) }).Wait()
	if err := cmp.Or(faults...); err != nil {
		return r, err
	}
	return r.Cast(s.schema)
}

func (s *parquetSource) readColumn(r columnar.Record, i int) (err error) {
	defer recoverParquet(&err)
	if r.Columns[i], s.lent[i], err = s.columns[i].Read(r.Rows); err != nil {
		return s.damaged(s.plain.Fields[i].Name, err)
	}
	if s.left == 0 {
		s.columns[i].Close()
	}
	return nil
}

func (s *parquetSource) borrowed() [][]byte { return s.lent }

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
		chunk, err := group.MetaData().ColumnChunk(i)
		if err != nil {
			return s.damaged(reader.MetaData().Schema.Column(i).Path(), err)
		}
		leaves[i], values = true, values+int(chunk.NumValues())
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
