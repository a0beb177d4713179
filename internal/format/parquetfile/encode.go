package parquetfile

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/format/columnar"
)

// encodeAlone has the library write a column as a file of its own.
// The library cannot add chunks to a file whose other chunks it does not write.
func encodeAlone(field arrow.Field, t *columnar.Type, arrays []*columnar.Array, noise bool) ([]byte, error) {
	spans := make([]columnar.Span, len(arrays))
	for k, a := range arrays {
		spans[k] = columnar.Span{Array: a, To: a.Len}
	}
	joined, err := columnar.Gather(t, spans)
	if err != nil {
		return nil, err
	}
	if t.Layout == columnar.Dictionary {
		joined = t.Tidy(joined) // a null or a repeat makes the library corrupt the file
	}
	node, err := nodeFor(field) // anew, as a node knows its parent
	if err != nil {
		return nil, err
	}
	codec := compress.Codecs.Snappy
	if noise {
		codec = compress.Codecs.Uncompressed
	}
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(codec), parquet.WithStats(!noise && hasSoundStatistics(node, t, &joined)),
		parquet.WithDictionaryDefault(arrow.IsBinaryLike(columnar.Plain(t.Arrow).ID())),
		parquet.WithDataPageSize(pageBytes), parquet.WithBatchSize(4096))
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, rootOf(node), file.WithWriterProps(properties))
	group := w.AppendRowGroup()
	err = shred(node, t, &joined, rowLevels(joined.Len), func(t *columnar.Type, a *columnar.Array, l levels) error {
		column, err := group.NextColumn()
		if err != nil {
			return err
		}
		return writeLeaf(column, t, a, l)
	})
	if err == nil {
		err = w.Close()
	}
	return out.Bytes(), err
}

func rootOf(columns ...schema.Node) *schema.GroupNode {
	return schema.MustGroup(schema.NewGroupNode(parquet.DefaultRootName, parquet.Repetitions.Required, columns, -1))
}

func writeLeaf(column file.ColumnChunkWriter, t *columnar.Type, a *columnar.Array, l levels) error {
	w, isInt96 := column.(*file.Int96ColumnChunkWriter)
	if !isInt96 {
		optional := column.Descr().SchemaNode().RepetitionType() == parquet.Repetitions.Optional
		return pqarrow.WriteArrowToColumn(pqarrow.NewArrowWriteContext(context.Background(), nil), column, t.ToArrow(a), l.definitions, l.repetitions, optional)
	}
	var values []parquet.Int96
	times, unit := arrow.GetData[int64](a.Values), t.Arrow.(*arrow.TimestampType).Unit
	for i, slot := range l.slots {
		if slot < 0 {
			continue
		}
		if l.definitions[i] == l.definition {
			values = append(values, toInt96(times[0], unit))
		}
		times = times[1:]
	}
	_, err := w.WriteBatch(values, l.definitions, l.repetitions)
	return err
}

// hasSoundStatistics reports whether readers may skip rows by the bounds that the library gives a column. It orders
// unsigned integers wrongly, and leaves out NaN, which Spark and DuckDB take for the largest float. So only the types
// listed get any.
func hasSoundStatistics(node schema.Node, t *columnar.Type, a *columnar.Array) bool {
	switch id := columnar.Plain(t.Arrow).ID(); id {
	case arrow.FLOAT64:
		return !slices.ContainsFunc(arrow.GetData[float64](a.Values), math.IsNaN)
	case arrow.FLOAT32:
		return !slices.ContainsFunc(arrow.GetData[float32](a.Values), func(v float32) bool { return math.IsNaN(float64(v)) })
	case arrow.BOOL, arrow.STRING, arrow.BINARY, arrow.DATE32, arrow.DATE64, arrow.TIME32, arrow.TIME64, arrow.TIMESTAMP:
		return !isInt96(node)
	default:
		return arrow.IsSignedInteger(id)
	}
}
