package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"pgregory.net/rapid"

	"github.com/otstream/otstream/internal/format/columnar"
)

func TestMessagesRoundTrip(t *testing.T) {
	one := []arrow.Record{record(mixed()...)}
	for name, value := range map[string][]byte{
		"plain": stream(one), "lz4": stream(one, ipc.WithLZ4()), "zstd": stream(one, ipc.WithZstd()),
		"file":      []byte(asText(t, "a.arrow", batchOf(mixed()...))),
		"unaligned": append([]byte{0}, stream(one)...)[1:],
	} {
		t.Run(name, func(t *testing.T) {
			b := must(DecodeMessage(value, Limits{}))
			wantBatch(t, b, mixed()...)
			wantEqual(t, viaLibrary(b).Schema().Metadata().ToMap(), map[string]string{"site": "north"})
		})
	}
}

func TestRecordBatchesOfAMessageAreJoined(t *testing.T) {
	var records []arrow.Record
	for _, values := range []string{`["a", "b"]`, `["a", "b", "c", null]`, `["z", "a"]`} {
		records = append(records, record(col{"d", category, values}))
	}
	b := must(DecodeMessage(stream(records, ipc.WithDictionaryDeltas(true)), Limits{}))
	wantBatch(t, b, col{"d", category, `["a", "b", "a", "b", "c", null, "z", "a"]`})
}

func TestBadMessagesNameTheirCause(t *testing.T) {
	good := message(mixed()...)
	deep := f64
	for range 40 {
		deep = arrow.ListOf(deep)
	}
	nulls := array.NewRecord(arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.Null}}, nil), []arrow.Array{array.NewNull(1 << 30)}, -1)
	for _, c := range []struct {
		value  []byte
		limits Limits
		cause  string
	}{
		{nil, Limits{}, "empty"},
		{[]byte("hello world"), Limits{}, `not Arrow IPC data: it starts with "hello "`},
		{good[:len(good)-8], Limits{}, "end-of-stream marker"},
		{good[:len(good)-20], Limits{}, "cut short"},
		{slices.Concat(good, good), Limits{}, "follow the end"},
		{message(col{"lv", arrow.ListViewOf(f64), `[[1]]`}), Limits{}, `column "lv" has the type list_view`},
		{good, Limits{MessageBytes: 100}, "over the limit of 100"},
		{good, Limits{DecodedBytes: 500}, "over the limit of 500 bytes once decoded"},
		{good, Limits{Rows: 3}, "4 rows are over the limit of 3"},
		{stream([]arrow.Record{record(mixed()[0]), record(mixed()[0])}), Limits{Rows: 7}, "over the limit of 7 rows"},
		{good, Limits{Columns: 9}, "over the limit of 9 columns"},
		{message(col{"deep", deep, `[null]`}), Limits{}, `"deep" is nested over the limit of 32`},
		{stream([]arrow.Record{nulls}), Limits{}, "1073741824 rows are over the limit"},
	} {
		_, err := DecodeMessage(c.value, c.limits)
		wantError(t, err, c.cause)
		wantEqual(t, errors.Is(err, ErrLimit), strings.Contains(c.cause, "limit"))
	}
	for n := range good {
		if _, err := DecodeMessage(good[:n], Limits{}); err == nil {
			t.Fatalf("the first %d of %d bytes decode", n, len(good))
		}
	}
}

// bomb returns a small message that decompresses to 8 MiB a column.
func bomb(columns int, codec ipc.Option) []byte {
	zeros := make([]float64, 1<<20)
	values := make([]Values, columns)
	for i := range values {
		values[i] = Values{fmt.Sprint(i), zeros}
	}
	return stream([]arrow.Record{must(NewBatch(values...)).record.ToArrow()}, codec)
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestCompressionBombsStopAtTheLimit(t *testing.T) {
	const limit = 9 << 20
	size := func(n uint64, magic string) []byte { return append(binary.LittleEndian.AppendUint64(nil, n), magic...) }
	for magic, codec := range map[string]ipc.Option{"\x28\xB5\x2F\xFD": ipc.WithZstd(), "\x04\x22\x4D\x18": ipc.WithLZ4()} {
		honest := bomb(4, codec)
		for claim, cause := range map[uint64]string{8 << 20: "over the limit", 1 << 40: "over the limit", 64: "damaged"} {
			value := bytes.ReplaceAll(honest, size(8<<20, magic), size(claim, magic))
			var err error
			if n := allocated(func() { _, err = DecodeMessage(value, Limits{DecodedBytes: limit}) }); n > limit+1<<20 {
				t.Errorf("a claim of %d bytes allocated %d", claim, n)
			}
			wantError(t, err, cause)
		}
	}
}

func BenchmarkCompressionBomb(b *testing.B) {
	value := bomb(256, ipc.WithZstd())
	for b.Loop() {
		if _, err := DecodeMessage(value, Limits{}); !errors.Is(err, ErrLimit) {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(len(value)), "message-bytes")
}

func TestNullVectorsCannotClaimAHugeMatrix(t *testing.T) {
	b := batchOf(col{"v", arrow.ListOf(f32), "[null" + strings.Repeat(",null", 9999) + "]"})
	_, err := b.Extract(Features{{Name: "v", Width: 4096}}, "", MissingDead, nil)
	wantError(t, err, "10000 rows of 4096 features are over the limit")
}

// exercise sends a message that decodes through all that the worker does with one.
func exercise(t testing.TB, value []byte) {
	b, err := DecodeMessage(value, Limits{})
	if err != nil {
		return
	}
	features := Features(b.Columns())
	for _, missing := range []Missing{MissingDead, MissingPass} {
		e, err := b.Extract(features[:min(2, len(features))], "label", missing, nil)
		if err != nil {
			break
		}
		e.Complete()
		out, rejected := doubled(e)
		rows := out.Rows()
		if reencode(t, out); rejected != nil {
			reencode(t, rejected)
			rows += rejected.Rows()
		}
		if rows != b.Rows() {
			t.Fatalf("%d rows became %d", b.Rows(), rows)
		}
	}
	reencode(t, b)
}

func reencode(t testing.TB, b *Batch) {
	_, size := b.table().Encode(0)
	for _, limit := range []int{size, size - 8} {
		parts, err := b.Encode(limit)
		if errors.Is(err, ErrTooLarge) {
			continue
		}
		rows := 0
		for _, part := range must(parts, err) {
			decoded, err := DecodeMessage(part, Limits{})
			if errors.Is(err, ErrLimit) {
				return
			}
			rows += must(decoded, err).Rows()
		}
		if rows != b.Rows() {
			t.Fatalf("%d rows were encoded as %d", b.Rows(), rows)
		}
	}
}

func TestNoChangeOfOneByteCrashes(t *testing.T) {
	good := message(mixed()...)
	flips := []byte{0x01, 0x10, 0x80, 0xFF}
	if testing.Short() {
		flips = flips[3:]
	}
	for i := range good {
		for _, flip := range flips {
			value := bytes.Clone(good)
			value[i] ^= flip
			exercise(t, value)
		}
	}
}

func TestEncodeCutsIntoPartsThatFit(t *testing.T) {
	source := batchOf(mixed()...)
	rapid.Check(t, func(r *rapid.T) {
		rows := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 300).Draw(r, "rows")
		b := must(source.Take(rows))
		_, bare := b.record.Slice(0, 0).Encode(0)
		limit := bare + rapid.IntRange(300, 5000).Draw(r, "room")
		next := 0
		for _, part := range must(b.Encode(limit)) {
			if len(part) > limit {
				r.Fatalf("a part has %d bytes", len(part))
			}
			got, want := must(must(ipc.NewReader(bytes.NewReader(part))).Read()), record(mixed()...)
			for i := range int(got.NumRows()) {
				for k := range got.Columns() {
					if g, w := got.Column(k).ValueStr(i), want.Column(k).ValueStr(rows[next]); g != w {
						r.Fatalf("row %d, column %d: got %s, want %s", next, k, g, w)
					}
				}
				next++
			}
		}
		if next != len(rows) {
			r.Fatalf("%d of %d rows came out", next, len(rows))
		}
	})
}

func TestCutsIgnoreMappedValues(t *testing.T) {
	b := must(NewBatch(Values{"x", make([]float64, 5000)}))
	var sizes [2][]int
	for i := range sizes {
		e := must(b.Extract(scalars("x"), "", MissingDead, nil))
		e.X.Apply(func(row, _ int, _ float64) float64 { return float64(i*row) * math.Pi }, e.X)
		out, _ := doubled(e)
		for _, part := range must(out.Encode(4000)) {
			sizes[i] = append(sizes[i], len(part))
		}
	}
	wantEqual(t, sizes[0], sizes[1])
	wantEqual(t, len(sizes[0]), 12)
}

func TestEncodeLeavesALargeDictionaryBehind(t *testing.T) {
	words := make([]string, 100)
	for i := range words {
		words[i] = fmt.Sprintf(`"%0100d"`, i)
	}
	b := batchOf(col{"d", category, "[" + strings.Join(words, ",") + "]"})
	var records []columnar.Record
	for _, part := range must(b.Encode(2000)) {
		records = append(records, must(DecodeMessage(part, Limits{})).record)
	}
	wantEqual(t, asText(t, "a.csv", &Batch{record: must(columnar.Concat(records[0].Schema, records))}), asText(t, "a.csv", b))
}

func TestEncodeRefusesWhatCannotFit(t *testing.T) {
	b := must(NewBatch(Values{"s", []string{"a", strings.Repeat("b", 2000), "c"}}))
	for limit, cause := range map[int]string{1000: "row 1 takes", 50: "the schema alone"} {
		_, err := b.Encode(limit)
		wantError(t, err, cause)
		wantEqual(t, errors.Is(err, ErrTooLarge), true)
	}
}

func TestNewBatchAndTakeCheckTheirArguments(t *testing.T) {
	_, err := NewBatch(Values{"a", []float64{1}}, Values{"b", []int64{}})
	wantError(t, err, `"b" has 0 rows`)
	_, err = NewBatch(Values{"a", []int{1}})
	wantError(t, err, "[]int")
	_, err = batchOf(mixed()...).Take([]int{4})
	wantError(t, err, "no row 4")
}
