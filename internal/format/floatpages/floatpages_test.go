package floatpages

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	pool "github.com/libp2p/go-buffer-pool"
	"pgregory.net/rapid"

	"github.com/otstream/otstream/internal/format/columnar"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1")) // unless the command line gives another
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fieldOf returns one of eight kinds of column, by the bits of kind. The library
// cannot write a list of required floats; the check against pyarrow has those.
func fieldOf(kind uint8) arrow.Field {
	f := arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Float64, Nullable: kind&1 != 0}
	if kind&2 != 0 {
		f.Type = arrow.PrimitiveTypes.Float32
	}
	if kind&4 != 0 {
		f = arrow.Field{Name: "x", Type: arrow.ListOf(f.Type), Nullable: f.Nullable}
	}
	return f
}

// A sample is a random column. Its lists have the given width, or any if that is 0.
type sample struct {
	field                 arrow.Field
	rows, width, distinct int
	nulls                 float64
}

func (s sample) build(seed uint64) arrow.Array {
	rng := rand.New(rand.NewPCG(seed, 0))
	var add func(b array.Builder, f arrow.Field)
	add = func(b array.Builder, f arrow.Field) {
		if f.Nullable && rng.Float64() < s.nulls {
			b.AppendNull()
			return
		}
		switch b := b.(type) {
		case *array.Float32Builder:
			b.Append(float32(rng.IntN(s.distinct)) / 3)
		case *array.Float64Builder:
			b.Append(float64(rng.IntN(s.distinct)) / 3)
		case *array.ListBuilder:
			b.Append(true)
			n := s.width
			if n == 0 {
				n = rng.IntN(3) * rng.IntN(30)
			}
			for range n {
				add(b.ValueBuilder(), f.Type.(*arrow.ListType).ElemField())
			}
		}
	}
	b := array.NewBuilder(memory.DefaultAllocator, s.field.Type)
	for range s.rows {
		add(b, s.field)
	}
	return b.NewArray()
}

// stored is a column as the library wrote it.
type stored struct {
	Column
	t     *columnar.Type
	chunk Chunk
	pages []byte
}

func store(field arrow.Field, values arrow.Array, options ...parquet.WriterProperty) stored {
	var out bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{field}, nil)
	w := must(pqarrow.NewFileWriter(schema, &out, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps()))
	w.NewRowGroup()
	must(0, errors.Join(w.WriteColumnData(values), w.Close()))
	footer := must(file.NewParquetReader(bytes.NewReader(out.Bytes()))).MetaData()
	column, ok := Describe(field, footer.Schema.Column(0))
	if !ok {
		panic(fmt.Sprint("not handled: ", field))
	}
	chunk := must(footer.RowGroup(0).ColumnChunk(0))
	return stored{
		column, &must(columnar.NewSchema(schema)).Types[0],
		Chunk{Compression: chunk.Compression(), Rows: values.Len(), Values: int(chunk.NumValues()), MostBytes: 1 << 24},
		out.Bytes()[len("PAR1"):][:chunk.TotalCompressedSize()],
	}
}

// read gives visit the column in batches of so many rows, each valid only during the call.
func (s stored) read(batch int, visit func(first int, got arrow.Array)) error {
	s.chunk.Pages = bytes.NewReader(s.pages)
	r := must(s.NewReader(s.chunk))
	defer r.Close()
	for first := 0; first < s.chunk.Rows; first += batch {
		a, borrowed, err := r.Read(min(batch, s.chunk.Rows-first))
		if err != nil {
			return err
		}
		visit(first, s.t.ToArrow(&a))
		pool.Put(borrowed)
	}
	return nil
}

func (s stored) mustHold(t *rapid.T, want arrow.Array) {
	err := s.read(rapid.IntRange(1, want.Len()).Draw(t, "batch"), func(first int, got arrow.Array) {
		if part := array.NewSlice(want, int64(first), int64(first+got.Len())); !array.Equal(got, part) {
			t.Fatalf("from row %d: got %v, want %v", first, got, part)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestPagesThatTheLibraryWroteAreRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := sample{
			field: fieldOf(rapid.Uint8().Draw(t, "kind")), rows: rapid.IntRange(1, 700).Draw(t, "rows"),
			width:    rapid.SampledFrom([]int{0, 1, 3, 40}).Draw(t, "width"),
			distinct: rapid.SampledFrom([]int{1, 2, 300, 1 << 20}).Draw(t, "distinct"),
			nulls:    rapid.SampledFrom([]float64{0, 0.01, 0.5, 1}).Draw(t, "nulls"),
		}
		want := s.build(rapid.Uint64().Draw(t, "seed"))
		// With small first-version pages, the library cuts lists in two.
		store(s.field, want,
			parquet.WithDataPageSize(rapid.Int64Range(16, 5000).Draw(t, "page")), parquet.WithBatchSize(67),
			parquet.WithDictionaryDefault(rapid.Bool().Draw(t, "dictionary")), parquet.WithDictionaryPageSizeLimit(3000),
			parquet.WithDataPageVersion(rapid.SampledFrom([]parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2}).Draw(t, "version")),
			parquet.WithCompression(rapid.SampledFrom([]compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy}).Draw(t, "codec")),
		).mustHold(t, want)
	})
}

func TestDenseColumnsAreWrittenAndOthersDeclined(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := sample{
			field: fieldOf(rapid.Uint8().Draw(t, "kind")), rows: rapid.SampledFrom([]int{60, 1700}).Draw(t, "rows"), distinct: 1 << 20,
			width: rapid.SampledFrom([]int{0, 3, leastWidth, 40}).Draw(t, "width"),
			nulls: rapid.SampledFrom([]float64{0, 0, 0.5}).Draw(t, "nulls"),
		}
		want := s.build(rapid.Uint64().Draw(t, "seed"))
		c, cut := store(s.field, want), int64(rapid.IntRange(1, s.rows-1).Draw(t, "cut"))
		dense, ok := c.Join([]*columnar.Array{new(c.t.FromArrow(array.NewSlice(want, 0, cut))), new(c.t.FromArrow(array.NewSlice(want, cut, int64(s.rows))))})
		hasNulls := s.nulls > 0 && (s.field.Nullable || c.present > c.slot)
		if ok != (!hasNulls && (!c.list || s.width >= leastWidth)) {
			t.Fatalf("Join reports %v", ok)
		}
		if !ok {
			return
		}
		var out bytes.Buffer
		if n := must(dense.WriteTo(&out)); int(n) != out.Len() || dense.Values() != c.chunk.Values {
			t.Fatalf("it counts %d of %d bytes, and %d of %d values", n, out.Len(), dense.Values(), c.chunk.Values)
		}
		c.pages = out.Bytes()
		c.mustHold(t, want)
	})
}

func TestFalseCountsAreRefused(t *testing.T) {
	s := sample{field: fieldOf(7), rows: 500, width: 20, distinct: 1}
	good := store(s.field, s.build(1))
	for name, c := range map[string]struct {
		spoil func(*stored)
		want  error
	}{
		"more rows":    {func(s *stored) { s.chunk.Rows++ }, ErrDamaged},
		"fewer values": {func(s *stored) { s.chunk.Values-- }, ErrDamaged},
		"more values":  {func(s *stored) { s.chunk.Values++ }, ErrDamaged},
		"many floats":  {func(s *stored) { s.chunk.MostBytes = 500*20*4 - 1 }, columnar.ErrLimit},
	} {
		bad := good
		if c.spoil(&bad); !errors.Is(bad.read(501, func(int, arrow.Array) {}), c.want) {
			t.Errorf("%s: got %v, want %v", name, bad.read(501, func(int, arrow.Array) {}), c.want)
		}
	}
}

func TestAnInflatedCountSetsMemoryAsideOnlyOnce(t *testing.T) {
	s := sample{field: fieldOf(7), rows: 50, width: 20, distinct: 1}
	c := store(s.field, s.build(1))
	c.chunk.Values, c.chunk.Pages = 1<<40, bytes.NewReader(c.pages)
	r, total := must(c.NewReader(c.chunk)), 0
	for range s.rows - 1 {
		_, borrowed, err := r.Read(1)
		total += cap(must(borrowed, err))
	}
	if total > 2*mostExpected {
		t.Errorf("%d bytes were borrowed for %d floats", total, s.rows*s.width)
	}
}

// FuzzRead leaves pages uncompressed, so any panic is this package's own.
func FuzzRead(f *testing.F) {
	var kinds [8]stored
	for kind := range uint8(8) {
		s := sample{field: fieldOf(kind), rows: 20, distinct: 9, nulls: 0.2}
		version := []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2}[kind%3%2]
		kinds[kind] = store(s.field, s.build(1), parquet.WithDictionaryDefault(kind%5 < 3), parquet.WithDataPageVersion(version))
		f.Add(kind, uint16(kinds[kind].chunk.Values), kinds[kind].pages)
	}
	f.Fuzz(func(t *testing.T, kind uint8, values uint16, pages []byte) {
		s := kinds[kind%8]
		s.pages, s.chunk.Values, s.chunk.MostBytes = pages, int(values), 1<<20
		_ = s.read(7, func(_ int, got arrow.Array) { // most are refused
			if got.Len() < 6 || got.String() == "" { // which visits every value
				t.Fatalf("got %d rows", got.Len())
			}
		})
	})
}
