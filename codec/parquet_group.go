package codec

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/klauspost/compress/s2"

	"github.com/otstream/otstream/internal/columnar"
	"github.com/otstream/otstream/internal/floatpages"
)

const pageBytes = 64 << 10 // the library regrows its buffers to this size for each column

// writeGroup writes the pending records as a row group.
func (s *parquetSink) writeGroup() error {
	group, rows, size := s.footer.AppendRowGroup(), 0, int64(0)
	for _, r := range s.pending {
		rows += r.Rows
	}
	for i, f := range s.plain.Fields {
		arrays := make([]*columnar.Array, len(s.pending))
		for k := range arrays {
			arrays[k] = &s.pending[k].Columns[i]
		}
		n, err := s.writeColumn(group, i, arrays)
		if err != nil {
			return fmt.Errorf("column %q: %w", f.Name, err)
		}
		size += n
	}
	group.SetNumRows(rows)
	s.groups++
	return group.Finish(size, int16(s.groups-1))
}

// writeColumn writes a column's chunks, and returns their size before compression.
func (s *parquetSink) writeColumn(group *metadata.RowGroupMetaDataBuilder, i int, arrays []*columnar.Array) (int64, error) {
	t := &s.plain.Types[i]
	noise := isFloat(t) && isNoise(arrays[0].Values)
	if floats, ok := floatpages.Describe(s.plain.Fields[i], s.leaves.Column(group.CurrentColumn()+1)); ok {
		if dense, ok := floats.Join(arrays); ok && (noise || isList(t) && isNoise(dense.Pieces[0])) {
			size, err := dense.WriteTo(s.w)
			if err != nil {
				return 0, err
			}
			info := metadata.ChunkMetaInfo{
				NumValues: int64(dense.Values()), IndexPageOffset: -1, DataPageOffset: s.offset, CompressedSize: size, UncompressedSize: size,
			}
			s.offset += size
			chunk := group.NextColumnChunk()
			err = chunk.Finish(info, false, false, metadata.EncodingStats{}, nil)
			chunk.Contents().FileOffset = 0 // deprecated
			return size, err
		}
	}
	if err := s.encodeAlone(i, arrays, noise); err != nil {
		return 0, err
	}
	return s.moveChunks(group)
}

// isNoise reports whether values do not compress, as mapped floats seldom do.
// Compression and statistics would then cost much of the time and gain little.
func isNoise(values []byte) bool {
	sample := values[:min(len(values), pageBytes)]
	size := s2.EstimateBlockSize(sample) // -1 for no gain
	return len(sample) >= 4096 && (size < 0 || size >= len(sample)*19/20)
}

// encodeAlone has the library write a column to s.alone, as a file of its own.
// The library cannot add chunks to a file whose other chunks it does not write.
func (s *parquetSink) encodeAlone(i int, arrays []*columnar.Array, noise bool) error {
	t, codec := &s.plain.Types[i], compress.Codecs.Snappy
	if noise {
		codec = compress.Codecs.Uncompressed
	}
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(codec), parquet.WithStats(!noise),
		parquet.WithDictionaryDefault(arrow.IsBinaryLike(columnar.Plain(t.Arrow).ID())),
		parquet.WithDataPageSize(pageBytes), parquet.WithBatchSize(4096))
	spans := make([]columnar.Span, len(arrays))
	for k, a := range arrays {
		spans[k] = columnar.Span{Array: a, To: a.Len}
	}
	joined, err := columnar.Gather(t, spans)
	if err != nil {
		return err
	}
	if t.Layout == columnar.Dictionary {
		joined = t.Tidy(joined) // a null or a repeat makes the library corrupt the file
	}
	s.alone.Reset()
	w, err := pqarrow.NewFileWriter(arrow.NewSchema(s.plain.Fields[i:i+1], nil), &s.alone, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	w.NewRowGroup()
	if err := w.WriteColumnData(t.ToArrow(&joined)); err != nil {
		return err
	}
	return w.Close()
}

// moveChunks copies the chunks of s.alone to the file, and returns their size before compression.
func (s *parquetSink) moveChunks(group *metadata.RowGroupMetaDataBuilder) (size int64, _ error) {
	alone, err := file.NewParquetReader(bytes.NewReader(s.alone.Bytes()))
	if err != nil {
		return 0, err
	}
	for _, chunk := range alone.MetaData().RowGroups[0].Columns {
		m := chunk.MetaData
		start := m.DataPageOffset
		if m.DictionaryPageOffset != nil {
			start, m.DictionaryPageOffset = *m.DictionaryPageOffset, new(s.offset)
		}
		if _, err := s.w.Write(s.alone.Bytes()[start:][:m.TotalCompressedSize]); err != nil {
			return 0, err
		}
		m.DataPageOffset += s.offset - start
		group.NextColumnChunk().Contents().MetaData = m
		s.offset, size = s.offset+m.TotalCompressedSize, size+m.TotalUncompressedSize
	}
	return size, nil
}
