package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"
	"github.com/pierrec/lz4/v4"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/floatpages"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func read(data []byte) (columnar.Record, error) {
	limits := columnar.Limits{DecodedBytes: 1 << 20, Rows: 100, Columns: 100, Nesting: 9}
	r, err := Open(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), Options{limits, func(rows, _ int) int { return rows }})
	if err != nil {
		return columnar.Record{}, err
	}
	return r.Next()
}

func write(r columnar.Record) []byte {
	var out bytes.Buffer
	w := must(NewWriter(&out, r.Schema))
	must(0, w.Write(r))
	must(0, w.Close())
	return out.Bytes()
}

// oneLeaf has the library write a file of one column.
func oneLeaf(node schema.Node, fill func(file.ColumnChunkWriter) (int64, error)) []byte {
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, rootOf(node))
	must(fill(must(w.AppendRowGroup().NextColumn())))
	must(0, w.Close())
	return out.Bytes()
}

func TestListsOfTwoLevels(t *testing.T) {
	list := func(name string, repetition parquet.Repetition, child schema.Node) schema.Node {
		return must(schema.NewGroupNodeLogical(name, repetition, schema.FieldList{child}, schema.NewListLogicalType(), -1))
	}
	repeated := parquet.Repetitions.Repeated
	node := list("a", parquet.Repetitions.Required, list("array", repeated, schema.NewInt32Node("array", repeated, -1)))
	r := must(read(oneLeaf(node, func(c file.ColumnChunkWriter) (int64, error) {
		return c.(*file.Int32ColumnChunkWriter).WriteBatch([]int32{5, 6, 7}, []int16{2, 2, 2, 0}, []int16{0, 2, 1, 0})
	})))
	for _, r := range []columnar.Record{r, must(read(write(r)))} {
		if got := r.ToArrow().Column(0).String(); got != "[[[5 6] [7]] []]" {
			t.Errorf("got %s", got)
		}
	}
}

func TestInt96KeepsItsTimes(t *testing.T) {
	const lastDay = 253402214400e6 // 9999-12-31, in microseconds
	times := func(values ...parquet.Int96) []byte {
		return oneLeaf(schema.NewInt96Node("t", parquet.Repetitions.Required, -1), func(c file.ColumnChunkWriter) (int64, error) {
			return c.(*file.Int96ColumnChunkWriter).WriteBatch(values, nil, nil)
		})
	}
	far, fine := parquet.NewInt96([3]uint32{0, 0, 5373484}), parquet.NewInt96([3]uint32{1, 0, 2440587})
	for want, data := range map[int64][]byte{lastDay: times(far), 1 - nanosPerDay: times(fine)} {
		again := write(must(read(data)))
		if got := arrow.GetData[int64](must(read(again)).Columns[0].Values)[0]; got != want {
			t.Errorf("got %d, want %d", got, want)
		}
		if !isInt96(must(file.NewParquetReader(bytes.NewReader(again))).MetaData().Schema.Column(0).SchemaNode()) {
			t.Error("it is no INT96 any more")
		}
	}
	if _, err := read(times(far, fine)); err == nil || !strings.Contains(err.Error(), `column "t": its INT96 times`) {
		t.Errorf("got the error %v", err)
	}
}

func TestOnlySoundStatisticsAreWritten(t *testing.T) {
	types := arrow.PrimitiveTypes
	fields := []arrow.Field{{Name: "signed", Type: types.Int32}, {Name: "unsigned", Type: types.Uint32}, {Name: "nan", Type: types.Float64}}
	columns := []columnar.Array{columnar.Numbers([]int32{7}), columnar.Numbers([]uint32{7}), columnar.Numbers([]float64{math.NaN()})}
	data := write(columnar.Record{Schema: must(columnar.NewSchema(arrow.NewSchema(fields, nil))), Rows: 1, Columns: columns})
	for i, chunk := range must(file.NewParquetReader(bytes.NewReader(data))).MetaData().RowGroups[0].Columns {
		if s := chunk.MetaData.Statistics; (s != nil) != (i == 0) || s != nil && s.IsSetDistinctCount() {
			t.Errorf("%s has %v", fields[i].Name, s)
		}
	}
}

func TestChecksums(t *testing.T) {
	const nextInteger = 1<<4 | 5 // in Thrift's compact protocol
	var page []byte
	for _, field := range []int32{0, 4, 4, int32(crc32.ChecksumIEEE([]byte("good")))} {
		page = binary.AppendVarint(append(page, nextInteger), int64(field))
	}
	for body, wantError := range map[string]bool{"good": false, "goop": true} {
		if err := floatpages.CheckPages(strings.NewReader(string(page) + "\x00good" + string(page) + "\x00" + body)); (err != nil) != wantError {
			t.Errorf("%s: %v", body, err)
		}
	}
}

func TestHadoopsLZ4(t *testing.T) {
	half := bytes.Repeat([]byte("sensor "), 20)
	block := make([]byte, lz4.CompressBlockBound(len(half)))
	block = block[:must(lz4.CompressBlock(half, block, nil))]
	size := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	sized := append(size(len(block)), block...)
	for halves, src := range map[int][]byte{1: block, 3: slices.Concat(size(2*len(half)), sized, sized, size(len(half)), sized)} {
		if got := (lz4Hadoop{}).Decode(make([]byte, halves*len(half)), src); !bytes.Equal(got, bytes.Repeat(half, halves)) {
			t.Errorf("got %q", got)
		}
	}
}
