package parquetfile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/floatpages"
)

// columnReader reads a column of one row group.
type columnReader interface {
	// Read returns the next rows, and any pooled memory that holds them.
	Read(rows int) (_ columnar.Array, borrowed []byte, _ error)
	Close()
}

// openColumn opens a column of the current row group. leaves has all the file's leaves.
func (s *Reader) openColumn(group *file.RowGroupReader, i int, leaves map[int]bool) (columnReader, error) {
	own := leavesOf(s.file.Manifest.Fields[i])
	for _, leaf := range own {
		chunk, err := group.MetaData().ColumnChunk(leaf)
		if err == nil && chunk.CryptoMetadata() == nil {
			err = floatpages.CheckPages(io.NewSectionReader(s.in, firstPage(chunk), chunk.TotalCompressedSize()))
		}
		if err != nil {
			return nil, err
		}
	}
	if len(own) > 0 {
		chunk, err := group.MetaData().ColumnChunk(own[0])
		if err != nil {
			return nil, err
		}
		floats, ok := floatpages.Describe(s.plain.Fields[i], s.file.ParquetReader().MetaData().Schema.Column(own[0]))
		if ok && chunk.CryptoMetadata() == nil {
			start := firstPage(chunk)
			return floats.NewReader(floatpages.Chunk{
				Pages: io.NewSectionReader(s.in, start, s.in.Size()-start), Compression: chunk.Compression(),
				Rows: int(group.NumRows()), Values: int(chunk.NumValues()), MostBytes: s.options.Limits.DecodedBytes,
			})
		}
	}
	for _, leaf := range own {
		if err := checkLeaf(group, leaf); err != nil {
			return nil, err
		}
	}
	c := &libraryColumn{limits: s.options.Limits, t: &s.plain.Types[i]}
	var err error
	if len(c.t.Children) > 0 {
		c.nested, err = columnar.NewSchema(arrow.NewSchema(s.plain.Fields[i:i+1], nil))
	}
	if err == nil {
		c.reader, err = s.file.GetFieldReader(context.Background(), i, leaves, []int{s.group - 1})
	}
	return c, err
}

func firstPage(chunk *metadata.ColumnChunkMetaData) int64 {
	// An offset of 0 stands for no such page.
	if chunk.HasDictionaryPage() && chunk.DictionaryPageOffset() > 0 {
		return min(chunk.DataPageOffset(), chunk.DictionaryPageOffset())
	}
	return chunk.DataPageOffset()
}

func leavesOf(field pqarrow.SchemaField) (leaves []int) {
	if len(field.Children) == 0 && field.IsLeaf() {
		return []int{field.ColIndex}
	}
	for _, child := range field.Children {
		leaves = append(leaves, leavesOf(child)...)
	}
	return leaves
}

// checkLeaf makes sure that the library can open a leaf of a row group.
func checkLeaf(group *file.RowGroupReader, i int) error {
	chunk, err := group.MetaData().ColumnChunk(i)
	if err != nil {
		return err
	}
	if slices.Contains(chunk.Encodings(), floatpages.ByteStreamSplit) {
		return errors.New("the encoding BYTE_STREAM_SPLIT is supported only for float32 and float64 columns and lists of them (write the file without it)")
	}
	if len(chunk.PathInSchema()) > 1 { // a struct's fields are opened in goroutines, whose panics nothing can recover
		column, err := group.Column(i)
		if err != nil {
			return err
		}
		if !column.HasNext() {
			return cmp.Or(column.Err(), errors.New("it has no pages"))
		}
	}
	return nil
}

// libraryColumn reads a column of any type through the Arrow library.
type libraryColumn struct {
	limits columnar.Limits
	t      *columnar.Type
	reader *pqarrow.ColumnReader
	nested *columnar.Schema // of this column alone, if it has children
}

func (c *libraryColumn) Read(rows int) (a columnar.Array, _ []byte, _ error) {
	chunks, err := c.reader.NextBatch(int64(rows))
	if err != nil || chunks.Len() != rows {
		return a, nil, cmp.Or(err, floatpages.ErrDamaged)
	}
	var spans []columnar.Span
	for _, chunk := range chunks.Chunks() {
		spans = append(spans, columnar.Span{Array: new(c.t.FromArrow(chunk)), To: chunk.Len()})
	}
	if a = *spans[0].Array; len(spans) > 1 {
		a, err = columnar.Gather(c.t, spans)
	}
	if err != nil || c.nested == nil {
		return a, nil, err
	}
	// From damaged pages the library builds offsets and indices that point anywhere.
	stream, _ := columnar.Record{Schema: c.nested, Rows: rows, Columns: []columnar.Array{a}}.Encode(math.MaxInt)
	checked, _, err := columnar.Decode(stream, c.limits)
	if err != nil {
		return a, nil, err
	}
	return checked.Columns[0], nil, nil
}

func (*libraryColumn) Close() {}
