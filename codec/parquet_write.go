package codec

import (
	"encoding/base64"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/otstream/otstream/internal/columnar"
)

const (
	rowGroupBytes = 16 << 20
	pageBytes     = 64 << 10 // the library regrows its buffers to this size for each column
)

type parquetSink struct {
	file    *pqarrow.FileWriter
	plain   *columnar.Schema
	pending []columnar.Record
	bytes   int
}

func createParquet(w *output, schema *columnar.Schema) (_ sink, err error) {
	defer recoverParquet(&err)
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithDictionaryDefault(false),
		parquet.WithDataPageSize(pageBytes),
		parquet.WithBatchSize(4096),
	}
	fields := schema.Arrow.Fields()
	for i, f := range fields {
		fields[i].Type = parquetType(f.Type)
		if isTextDictionary(f.Type) { // written as such, so that its order survives
			fields[i].Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: fields[i].Type}
		}
		if arrow.IsBinaryLike(columnar.Plain(f.Type).ID()) {
			options = append(options, parquet.WithDictionaryFor(f.Name, true))
		}
		if _, err := pqarrow.ToParquet(arrow.NewSchema(fields[i:i+1], nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return nil, fmt.Errorf("column %q has the type %v, which Parquet cannot hold (write .arrow instead)", f.Name, f.Type)
		}
	}
	s := new(parquetSink)
	if s.plain, err = reshape(schema, fields); err != nil {
		return nil, err
	}
	s.file, err = pqarrow.NewFileWriter(s.plain.Arrow, w, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	return s, s.file.AppendKeyValueMetadata(storedSchemaKey, base64.StdEncoding.EncodeToString(schema.Frame()))
}

func (s *parquetSink) Write(r columnar.Record) (err error) {
	if r, err = r.Cast(s.plain); err != nil {
		return err
	}
	const perColumn = 128 // what a small batch costs to keep
	s.pending, s.bytes = append(s.pending, r), s.bytes+r.Size()+perColumn*len(r.Columns)
	if s.bytes < rowGroupBytes {
		return nil
	}
	return s.flush()
}

func (s *parquetSink) flush() (err error) {
	defer recoverParquet(&err)
	group, err := columnar.Concat(s.plain, s.pending)
	if s.pending, s.bytes = nil, 0; err != nil || group.Rows == 0 {
		return err
	}
	// The library corrupts a file whose dictionary has a null or a repeat.
	return s.file.Write(group.Tidy().ToArrow())
}

func (s *parquetSink) Close() (err error) {
	defer recoverParquet(&err)
	if err := s.flush(); err != nil {
		return err
	}
	return s.file.Close()
}
