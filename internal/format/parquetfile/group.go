package parquetfile

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/klauspost/compress/s2"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/floatpages"
)

const pageBytes = 64 << 10 // the library regrows its buffers to this size for each column

// A groupColumn is a column of the row group that is being written.
type groupColumn struct {
	dense *floatpages.Dense // nil if the library encodes it,
	alone []byte            // which it does to a file of its own
	ready chan error
}

// writeGroup writes the pending records as a row group. The library's columns
// are encoded on the other cores meanwhile.
func (s *Writer) writeGroup() error {
	columns := make([]groupColumn, len(s.plain.Fields))
	for i := range columns {
		columns[i].ready = make(chan error, 1)
	}
	defer inParallel(len(columns), func(i int) { columns[i].ready <- s.encode(&columns[i], i) }).Wait()
	group, rows, size := s.footer.AppendRowGroup(), 0, int64(0)
	for _, r := range s.pending {
		rows += r.Rows
	}
	for i := range columns {
		c, n := &columns[i], int64(0)
		err := <-c.ready
		if err == nil && c.dense != nil {
			n, err = s.writeDense(group, c.dense)
		} else if err == nil {
			n, err = s.moveChunks(group, c.alone)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", s.plain.Fields[i].Name, err)
		}
		size += n
	}
	group.SetNumRows(rows)
	s.groups++
	return group.Finish(size, int16(s.groups-1))
}

// encode makes column i of the pending records ready to be written.
func (s *Writer) encode(c *groupColumn, i int) (err error) {
	defer recoverPanic(&err)
	t, field, arrays := &s.plain.Types[i], s.plain.Fields[i], make([]*columnar.Array, len(s.pending))
	for k := range arrays {
		arrays[k] = &s.pending[k].Columns[i]
	}
	noise := t.IsFloat() && isNoise(arrays[0].Values)
	if floats, ok := floatpages.Describe(field, s.leaves.Column(s.firstLeaf[i])); ok {
		if dense, ok := floats.Join(arrays); ok && (noise || t.IsList() && isNoise(dense.Pieces[0])) {
			c.dense = &dense
			return nil
		}
	}
	c.alone, err = encodeAlone(s.stored.Fields[i], t, arrays, noise)
	return err
}

// writeDense writes a chunk, and returns its size.
func (s *Writer) writeDense(group *metadata.RowGroupMetaDataBuilder, dense *floatpages.Dense) (int64, error) {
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

// isNoise reports whether values do not compress, as mapped floats seldom do.
// Compression and statistics would then cost much of the time and gain little.
func isNoise(values []byte) bool {
	sample := values[:min(len(values), pageBytes)]
	size := s2.EstimateBlockSize(sample) // -1 for no gain
	return len(sample) >= 4096 && (size < 0 || size >= len(sample)*19/20)
}

// moveChunks copies the chunks of a file of one row group to this one, and returns their size before compression.
func (s *Writer) moveChunks(group *metadata.RowGroupMetaDataBuilder, data []byte) (size int64, _ error) {
	alone, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return 0, err
	}
	for _, chunk := range alone.MetaData().RowGroups[0].Columns {
		m := chunk.MetaData
		start := m.DataPageOffset
		if m.DictionaryPageOffset != nil {
			start, m.DictionaryPageOffset = *m.DictionaryPageOffset, new(s.offset)
		}
		if _, err := s.w.Write(data[start:][:m.TotalCompressedSize]); err != nil {
			return 0, err
		}
		if m.Statistics != nil {
			m.Statistics.DistinctCount = nil // the library does not count, and says 0
		}
		m.DataPageOffset += s.offset - start
		group.NextColumnChunk().Contents().MetaData = m
		s.offset, size = s.offset+m.TotalCompressedSize, size+m.TotalUncompressedSize
	}
	return size, nil
}
