package codec

import (
	"encoding/base64"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/klauspost/compress/snappy"

	"github.com/otstream/otstream/internal/columnar"
)

const (
	rowGroupBytes = 16 << 20
	pageBytes     = 64 << 10 // the library regrows its buffers to this size for each column
)

type parquetSink struct {
	w      io.Writer
	schema *columnar.Schema
	plain  *columnar.Schema    // as the library is given it
	file   *pqarrow.FileWriter // started once there are rows to go by

	pending []columnar.Record
	bytes   int
}

func createParquet(w *output, schema *columnar.Schema) (_ sink, err error) {
	defer recoverParquet(&err)
	fields := schema.Arrow.Fields()
	for i, f := range fields {
		fields[i].Type = parquetType(f.Type)
		if isTextDictionary(f.Type) { // written as such, so that its order survives
			fields[i].Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: fields[i].Type}
		}
		if _, err := pqarrow.ToParquet(arrow.NewSchema(fields[i:i+1], nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return nil, fmt.Errorf("column %q has the type %v, which Parquet cannot hold (write .arrow instead)", f.Name, f.Type)
		}
	}
	s := &parquetSink{w: w, schema: schema}
	s.plain, err = reshape(schema, fields)
	return s, err
}

func (s *parquetSink) start() (err error) {
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithDictionaryDefault(false),
		parquet.WithDataPageSize(pageBytes),
		parquet.WithBatchSize(4096),
	}
	for i, f := range s.plain.Fields {
		if arrow.IsBinaryLike(columnar.Plain(f.Type).ID()) {
			options = append(options, parquet.WithDictionaryFor(f.Name, true))
		}
		if isFloat(&s.plain.Types[i]) && len(s.pending) > 0 && isNoise(s.pending[0].Columns[i].Values) {
			options = append(options, parquet.WithCompressionFor(f.Name, compress.Codecs.Uncompressed), parquet.WithStatsFor(f.Name, false))
		}
	}
	s.file, err = pqarrow.NewFileWriter(s.plain.Arrow, s.w, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	return s.file.AppendKeyValueMetadata(storedSchemaKey, base64.StdEncoding.EncodeToString(s.schema.Frame()))
}

// isNoise reports whether values do not compress, as mapped floats seldom do.
// Compression and statistics would then cost much of the time and gain little.
func isNoise(values []byte) bool {
	sample := values[:min(len(values), pageBytes)]
	return len(sample) >= 4096 && len(snappy.Encode(nil, sample)) >= len(sample)*19/20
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
	if s.file == nil {
		if err := s.start(); err != nil {
			return err
		}
	}
	if len(s.pending) == 0 {
		return nil
	}
	s.file.NewRowGroup()
	for i, f := range s.plain.Fields {
		column, err := s.column(i)
		if err == nil {
			err = s.file.WriteColumnChunked(column, 0, int64(column.Len()))
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	s.pending, s.bytes = nil, 0
	return nil
}

// column returns a column of the pending records. Large flat pieces are handed
// over as they are; others are joined first.
func (s *parquetSink) column(i int) (*arrow.Chunked, error) {
	t := &s.plain.Types[i]
	var chunks []arrow.Array
	var spans []columnar.Span
	for _, r := range s.pending {
		if t.Layout == columnar.Fixed && len(s.pending) <= 64 {
			chunks = append(chunks, t.ToArrow(&r.Columns[i]))
		} else {
			spans = append(spans, columnar.Span{Array: &r.Columns[i], To: r.Rows})
		}
	}
	if spans != nil {
		joined, err := columnar.Gather(t, spans)
		if err != nil {
			return nil, err
		}
		if t.Layout == columnar.Dictionary {
			joined = t.Tidy(joined) // a null or a repeat makes the library corrupt the file
		}
		chunks = append(chunks, t.ToArrow(&joined))
	}
	return arrow.NewChunked(t.Arrow, chunks), nil
}

func (s *parquetSink) Close() (err error) {
	defer recoverParquet(&err)
	if err := s.flush(); err != nil {
		return err
	}
	return s.file.Close()
}
