package codec

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/columnar"
	"github.com/otstream/otstream/internal/textfile"
)

// storedSchemaKey names the Arrow schema in a Parquet file's metadata. The
// library fails on null vectors, durations and more when it applies that
// schema, so it is given plain types and the schema is applied here.
const storedSchemaKey = "ARROW:schema"

const byteStreamSplit parquet.Encoding = 9 // in parquet.thrift

type parquetSource struct {
	file    *pqarrow.FileReader
	plain   *columnar.Schema // as the library reads it
	schema  *columnar.Schema
	records pqarrow.RecordReader

	group int // the next row group,
	left  int // and the rows left in the current one
}

// recoverParquet reports the library's panics, which is how it meets much damage.
func recoverParquet(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the Parquet library failed: %v", p)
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

func isTextDictionary(typ arrow.DataType) bool {
	return typ.ID() == arrow.DICTIONARY && arrow.IsBinaryLike(columnar.Plain(typ).ID())
}

// takeStoredSchema removes the stored Arrow schema from the reader's sight, and
// returns its fields, if they can be read, and the file's metadata.
func takeStoredSchema(reader *file.Reader) (fields []arrow.Field, _ arrow.Metadata) {
	var keys, values []string
	for _, pair := range reader.MetaData().KeyValueMetadata() {
		if pair.Key != storedSchemaKey {
			keys, values = append(keys, pair.Key), append(values, pair.GetValue())
			continue
		}
		pair.Key = ""
		frame, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(pair.GetValue(), "="))
		if stored, err := columnar.DecodeSchema(frame, fileLimits); err == nil {
			fields = stored.Fields
		}
	}
	return fields, arrow.NewMetadata(keys, values)
}

// restoreField gives a field that was read the type and metadata it was stored
// with, as far as they fit it.
func restoreField(read, stored arrow.Field) arrow.Field {
	read.Type, read.Metadata = restoreType(read.Type, stored.Type), stored.Metadata
	if i := read.Metadata.FindKey("PARQUET:field_id"); i >= 0 && read.Metadata.Values()[i] == "-1" {
		keys, values := slices.Clone(read.Metadata.Keys()), slices.Clone(read.Metadata.Values())
		read.Metadata = arrow.NewMetadata(slices.Delete(keys, i, i+1), slices.Delete(values, i, i+1))
	}
	return read
}

func restoreType(read, stored arrow.DataType) arrow.DataType {
	switch read := read.(type) {
	case *arrow.DictionaryType:
		if s, ok := stored.(*arrow.DictionaryType); ok {
			return &arrow.DictionaryType{IndexType: s.IndexType, ValueType: read.ValueType, Ordered: s.Ordered}
		}
	case *arrow.TimestampType:
		if s, ok := stored.(*arrow.TimestampType); ok && read.TimeZone != "" && s.TimeZone != "" {
			return &arrow.TimestampType{Unit: read.Unit, TimeZone: s.TimeZone}
		}
	case *arrow.Int64Type:
		if stored.ID() == arrow.DURATION {
			return stored
		}
	case *arrow.StringType, *arrow.BinaryType:
		if arrow.IsLargeBinaryLike(stored.ID()) && columnar.Plain(stored) == read {
			return stored
		}
	case *arrow.ListType:
		switch s := stored.(type) {
		case *arrow.ListType:
			return arrow.ListOfField(restoreField(read.ElemField(), s.ElemField()))
		case *arrow.LargeListType:
			return arrow.LargeListOfField(restoreField(read.ElemField(), s.ElemField()))
		case *arrow.FixedSizeListType:
			return arrow.FixedSizeListOfField(s.Len(), restoreField(read.ElemField(), s.ElemField()))
		}
	case *arrow.StructType:
		if s, ok := stored.(*arrow.StructType); ok && s.NumFields() == read.NumFields() {
			fields := read.Fields()
			for i := range fields {
				fields[i] = restoreField(fields[i], s.Field(i))
			}
			return arrow.StructOf(fields...)
		}
	}
	return read
}

func (s *parquetSource) Schema() *columnar.Schema { return s.schema }

func (s *parquetSource) Next() (_ columnar.Record, err error) {
	defer recoverParquet(&err)
	for s.left == 0 {
		if err := s.nextGroup(); err != nil {
			return columnar.Record{}, err
		}
	}
	record, err := s.records.Read()
	if errors.Is(err, io.EOF) || err == nil && int(record.NumRows()) > s.left {
		err = errors.New("it does not hold the number of rows that the footer states")
	}
	if err != nil {
		return columnar.Record{}, fmt.Errorf("row group %d: %w", s.group, err)
	}
	s.left -= int(record.NumRows())
	return columnar.FromArrow(s.plain, record).Cast(s.schema)
}

// nextGroup starts a row group. One reader for them all would fail where a
// batch spans two dictionaries.
func (s *parquetSource) nextGroup() (err error) {
	reader := s.file.ParquetReader()
	if s.group == reader.NumRowGroups() || len(s.schema.Fields) == 0 {
		return io.EOF
	}
	group := reader.MetaData().RowGroup(s.group)
	values := 0
	for i := range group.NumColumns() {
		chunk, err := group.ColumnChunk(i)
		if err != nil {
			return err
		}
		if slices.Contains(chunk.Encodings(), byteStreamSplit) {
			return fmt.Errorf("column %q has the encoding BYTE_STREAM_SPLIT, which is not supported "+
				"(write the file without it)", chunk.PathInSchema().String())
		}
		values += int(chunk.NumValues())
	}
	s.left, s.group = int(group.NumRows()), s.group+1
	if s.left == 0 {
		return nil
	}
	s.file.Props.BatchSize = int64(min(s.left, rowsPerBatch(s.left, max(8*values, int(group.TotalByteSize())))))
	if s.records != nil {
		s.records.Release()
	}
	s.records, err = s.file.GetRecordReader(context.Background(), nil, []int{s.group - 1})
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("row group %d is cut short", s.group)
	}
	return err
}
