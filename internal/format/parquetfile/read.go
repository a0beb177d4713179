// Package parquetfile reads and writes Parquet files as columnar records. Pages of
// floats go through package floatpages, and all others through Arrow's library.
//
// JSON and UUID columns are read as the extension types arrow.json and arrow.uuid.
// A field whose Parquet type Arrow lacks, such as ENUM or BSON, names it in its
// metadata under otstream.parquet, and is written back as such. Arrow's schema is
// stored, so that pyarrow restores vectors, categoricals and time zones, unless
// the input is Parquet without one. Spark's schema is updated for features that
// become float64, and for added columns. Reading holds a page and a dictionary of
// each column in memory.
package parquetfile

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
)

// Options bound what a Reader decodes at once.
type Options struct {
	Limits columnar.Limits
	// RowsPerBatch says how many rows make a record, if so many take so many bytes.
	RowsPerBatch func(rows, bytes int) int
}

// A Reader yields a file's records.
type Reader struct {
	options Options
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

// recoverPanic reports the library's panics, which is how it meets much damage.
func recoverPanic(err *error) {
	if p := recover(); p != nil {
		*err = unsupported(p)
	}
}

func unsupported(cause any) error {
	return fmt.Errorf("the Parquet data is damaged or not supported: %v", cause)
}

// Open reads a file's footer.
func Open(in *io.SectionReader, o Options) (_ *Reader, err error) {
	defer recoverPanic(&err)
	reader, err := openFile(in)
	if err != nil {
		return nil, err
	}
	original := reader.MetaData().Schema
	reader.MetaData().Schema = schema.NewSchema(readable(original.Root(), original.Root().RepetitionType()).(*schema.GroupNode))
	stored, foreign, metadata := takeStoredSchema(reader, o.Limits)
	var options pqarrow.ArrowReadProperties
	for _, f := range stored {
		if i := reader.MetaData().Schema.ColumnIndexByName(f.Name); i >= 0 && isTextDictionary(f.Type) {
			options.SetReadDict(i, true)
		}
	}
	s := &Reader{in: in, options: o}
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
	for i := range fields {
		if fields[i], err = s.describe(s.file.Manifest.Fields[i], original); err != nil {
			return nil, err
		}
		if len(stored) == len(fields) {
			fields[i] = restoreField(fields[i], stored[i])
		}
	}
	if s.schema, err = columnar.NewSchema(arrow.NewSchema(fields, &metadata)); err == nil {
		s.schema.Foreign = foreign
	}
	return s, err
}

func openFile(in *io.SectionReader) (_ *file.Reader, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = cmp.Or(unknownType(in), unsupported(p))
		}
	}()
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	reader, err := file.NewParquetReader(in, file.WithReadProps(properties))
	if err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	return reader, nil
}

// Schema returns that of every record.
func (s *Reader) Schema() *columnar.Schema { return s.schema }

// Next returns the next record, or io.EOF.
func (s *Reader) Next() (_ columnar.Record, err error) {
	defer recoverPanic(&err)
	for s.left == 0 {
		if err := s.nextGroup(); err != nil {
			return columnar.Record{}, err
		}
	}
	r := columnar.Record{Schema: s.schema, Rows: min(s.left, s.batchRows), Columns: make([]columnar.Array, len(s.columns))}
	s.left -= r.Rows
	s.lent = make([][]byte, len(s.columns))
	faults := make([]error, len(s.columns))
	inParallel(len(s.columns), func(i int) {
		if err := s.readColumn(r, i); err != nil {
			faults[i] = s.damaged(s.plain.Fields[i].Name, err)
		}
	}).Wait()
	return r, cmp.Or(faults...)
}

func (s *Reader) readColumn(r columnar.Record, i int) (err error) {
	defer recoverPanic(&err)
	if r.Columns[i], s.lent[i], err = s.columns[i].Read(r.Rows); err != nil {
		return err
	}
	read := int96Times(&s.plain.Types[i], &r.Columns[i], &s.schema.Types[i])
	if r.Columns[i], err = columnar.Cast(&read, r.Columns[i], &s.schema.Types[i]); err != nil {
		return err
	}
	if s.left == 0 {
		s.columns[i].Close()
	}
	return nil
}

// Borrowed returns, by column, the pooled memory that holds the last record.
func (s *Reader) Borrowed() [][]byte { return s.lent }

// damaged does not wrap err, lest the library's io.EOF pass for the file's end.
func (s *Reader) damaged(column string, err error) error {
	return fmt.Errorf("row group %d, column %q: %s", s.group, column, err.Error())
}

// nextGroup starts a row group. The library's record reader is not used, as it
// opens columns in goroutines, whose panics nothing can recover.
func (s *Reader) nextGroup() error {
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
	s.batchRows = s.options.RowsPerBatch(s.left, max(8*values, int(group.ByteSize())))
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
