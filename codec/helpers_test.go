package codec

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

var (
	f16, f32, f64 = arrow.FixedWidthTypes.Float16, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64
	i8, i64, text = arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	category      = &arrow.DictionaryType{IndexType: i8, ValueType: text}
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

// col is a column whose values are given as JSON.
type col struct {
	name   string
	typ    arrow.DataType
	values string
}

func record(columns ...col) arrow.Record {
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, c := range columns {
		a, _, err := array.FromJSON(memory.DefaultAllocator, c.typ, strings.NewReader(c.values), array.WithUseNumber())
		fields, arrays = append(fields, arrow.Field{Name: c.name, Type: c.typ, Nullable: true}), append(arrays, must(a, err))
	}
	metadata := arrow.NewMetadata([]string{"site"}, []string{"north"})
	return array.NewRecord(arrow.NewSchema(fields, &metadata), arrays, -1)
}

// stream encodes records with the Arrow library's writer.
func stream(records []arrow.Record, options ...ipc.Option) []byte {
	var b bytes.Buffer
	w := ipc.NewWriter(&b, append(options, ipc.WithSchema(records[0].Schema()))...)
	for _, r := range records {
		must(0, w.Write(r))
	}
	must(0, w.Close())
	return b.Bytes()
}

func message(columns ...col) []byte { return stream([]arrow.Record{record(columns...)}) }

func batchOf(columns ...col) *Batch { return must(DecodeMessage(message(columns...), Limits{})) }

// viaLibrary encodes a batch and decodes it with the Arrow library's reader.
func viaLibrary(b *Batch) arrow.Record {
	return must(must(ipc.NewReader(bytes.NewReader(must(b.Encode(math.MaxInt))[0]))).Read())
}

func wantBatch(t *testing.T, got *Batch, columns ...col) {
	t.Helper()
	g, w := viaLibrary(got), record(columns...)
	if !array.RecordApproxEqual(g, w, array.WithNaNsEqual(true), array.WithAbsTolerance(0)) || !reflect.DeepEqual(got.Names(), batchOf(columns...).Names()) {
		t.Errorf("got %v\nwant %v", g, w)
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func scalars(names ...string) (f Features) {
	for _, name := range names {
		f = append(f, Column{Name: name})
	}
	return f
}

// doubled maps each row to twice itself, in place.
func doubled(e *Extraction) (out, rejected *Batch) {
	if e.X != nil {
		e.X.Scale(2, e.X)
	}
	out, rejected, err := e.Output(e.X)
	return out, must(rejected, err)
}

func tempFile(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readAll(path string, o FileOptions) (batches []*Batch, err error) {
	r, err := OpenFileWith(path, o)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return batches, nil
		}
		if err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
}

func writeAll(path string, batches ...*Batch) error {
	w, err := CreateFile(path)
	if err != nil {
		return err
	}
	for _, b := range batches {
		_ = w.Write(b) // Commit reports it
	}
	return w.Commit()
}

// asText returns the batches as a file of the given name would hold them.
func asText(t testing.TB, name string, batches ...*Batch) string {
	path := filepath.Join(t.TempDir(), name)
	must(0, writeAll(path, batches...))
	return string(must(os.ReadFile(path)))
}

// mixed has a feature x and a column of each layout.
func mixed() []col {
	return []col{
		{"x", f64, `[1, 2, "NaN", 4]`},
		{"v", arrow.ListOf(f32), `[[1, 2], [3, 4], [5, 6], null]`},
		{"label", category, `["a", null, "b", "a"]`},
		{"flag", arrow.FixedWidthTypes.Boolean, `[true, false, null, true]`},
		{"note", arrow.BinaryTypes.LargeString, `["", "two", null, "four"]`},
		{"view", arrow.BinaryTypes.StringView, `["short", "long enough to be out of line", null, "and so is this other one"]`},
		{"pair", arrow.FixedSizeListOf(2, i8), `[[1, 2], null, [3, null], [5, 6]]`},
		{"point", arrow.StructOf(arrow.Field{Name: "tags", Type: arrow.ListOf(text), Nullable: true}), `[{"tags": ["p"]}, null, {"tags": []}, {"tags": ["q", "r"]}]`},
		{"none", arrow.Null, `[null, null, null, null]`},
	}
}
