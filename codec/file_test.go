package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
)

var typedFormats = []string{"a.parquet", "a.arrow", "a.arrows"}

func TestFilesRoundTrip(t *testing.T) {
	b := batchOf(mixed()...)
	for _, name := range typedFormats {
		for _, batches := range [][]*Batch{{b, b.Slice(1, 3)}, {b.Slice(0, 0)}} {
			got := must(readAll(tempFile(t, name, asText(t, name, batches...)), FileOptions{}))
			wantEqual(t, asText(t, "a.jsonl", got...), asText(t, "a.jsonl", batches...))
			wantEqual(t, got[0].Names(), b.Names())
			wantEqual(t, viaLibrary(got[0]).Schema().Metadata().ToMap(), map[string]string{"site": "north"})
		}
	}
}

func TestBatchesMayDifferInOrderAndDictionaries(t *testing.T) {
	wider := &arrow.DictionaryType{IndexType: i64, ValueType: text}
	batches := []*Batch{
		batchOf(col{"x", f64, `[1, 2]`}, col{"d", category, `["p", "q"]`}),
		batchOf(col{"d", wider, `["r", "p"]`}, col{"x", f64, `[3, 4]`}),
		batchOf(col{"d", arrow.Null, `[null]`}, col{"x", f64, `[5]`}),
	}
	for _, name := range append(typedFormats, "a.csv", "a.jsonl") {
		got := must(readAll(tempFile(t, name, asText(t, name, batches...)), FileOptions{}))
		wantEqual(t, asText(t, "a.csv", got...), "x,d\n1.0,p\n2.0,q\n3.0,r\n4.0,p\n5.0,\n")
	}
}

func TestAFailedFileLeavesTheOldOne(t *testing.T) {
	x := col{"x", f64, `[1]`}
	for cause, second := range map[string]*Batch{
		`lacks the column "x"`:      batchOf(col{"y", f64, `[1]`}),
		`has the column "y"`:        batchOf(x, col{"y", f64, `[1]`}),
		`type for it: utf8 is not `: batchOf(col{"x", text, `["1"]`}),
	} {
		path := tempFile(t, "a.parquet", "old")
		wantError(t, writeAll(path, batchOf(x), second), cause)
		wantEqual(t, string(must(os.ReadFile(path))), "old")
		wantEqual(t, len(must(os.ReadDir(filepath.Dir(path)))), 1)
	}
}

func TestAFileWithoutBatchesCanBeCommitted(t *testing.T) {
	for _, name := range typedFormats {
		wantEqual(t, must(readAll(tempFile(t, name, asText(t, name)), FileOptions{}))[0].Rows(), 0)
	}
}

func TestLargeFilesComeInPieces(t *testing.T) {
	values := make([]float64, 3*batchRows)
	for i := range values {
		values[i] = float64(i)
	}
	for _, name := range append(typedFormats, "a.csv", "a.jsonl", "a.npy") {
		var got []float64
		batches := must(readAll(tempFile(t, name, asText(t, name, must(NewBatch(Values{"x", values})))), FileOptions{}))
		for _, b := range batches {
			got = append(got, must(b.Extract(b.Columns(), "", "", nil)).X.RawMatrix().Data...)
		}
		if len(batches) != 3 || !slices.Equal(got, values) {
			t.Errorf("%s: %d values in %d batches", name, len(got), len(batches))
		}
	}
}

func TestBadFilesNameTheirCause(t *testing.T) {
	half := func(name string) string {
		whole := asText(t, name, must(NewBatch(Values{"x", make([]float64, 100)})))
		return whole[:len(whole)/2]
	}
	for _, c := range [][3]string{
		{"a.xlsx", "x", "names no known format"},
		{"a.parquet", "", "the file is empty"},
		{"a.parquet", half("a.parquet"), "not a whole Parquet file"},
		{"a.arrow", half("a.arrow"), "lacks the footer"},
		{"a.arrows", half("a.arrows"), "cut short"},
		{"a.npy", half("a.npy"), "promises 100 rows"},
		{"a.npy", strings.Replace(half("a.npy"), "<f8", "<c8", 1), "only floats or integers"},
		{"a.csv", "1.5,2\n3,4\n", "--header-line"},
		{"a.csv", "a,b\n1,\"open\n2,3\n", `line 2`},
		{"a.csv", "a,b\n1,caf\xe9\n", "--encoding"},
		{"a.csv", "a,b\n1,2,3\n4,5,6\n", "more cells than the 2"},
		{"a.csv", "u,v,w\n1.5,2,3\nv,u,w\n4.5,5,6\n", "line 3 is a header that has the columns of line 1 in other places"},
		{"a.csv", "u,v\n1.5,2\n2.5,3\nu,new,v\n4.5,5,6\n", "line 4 is a header"},
		{"a.tsv", "u\tv\n1\t2.5\t3\n2\t4.5\t6\n", "every column has a name"},
		{"a.dat", "LOGGER,7\nu,v\n", `first line is "LOGGER,7" (if it is separated text, pass --format csv)`},
		{"a.dat", "3 1:0.5 2:-7\n", "LIBSVM"},
		{"a.csv", "3;9 1:0.5 2:-7\n4;9 1:0.5 2:-7\n", "LIBSVM"},
		{"a.csv.gz", gzipped("u\n1\n2\n")[:20], "gzip data is damaged or cut short"},
		{"a.arrows", "\x0c\x00\x00\x00\x04\x00\x00\x00 and the rest", "before Arrow 0.15"},
		{"a.jsonl", "[\n{\"a\": 1},\n{\"a\": 2}\n]", "jq -c"},
	} {
		_, err := readAll(tempFile(t, c[0], c[1]), FileOptions{})
		wantError(t, err, c[2])
	}
	wantError(t, writeAll(filepath.Join(t.TempDir(), "a.npy"), batchOf(mixed()...)), `"label" has the type dictionary`)
	wantError(t, FileOptions{Decimal: ";"}.Validate(), "decimal mark")
}

func TestMarkersApplyToTypedFiles(t *testing.T) {
	b := batchOf(col{"n", i64, `[-200, 1, 2]`}, col{"v", arrow.ListOf(f32), `[[1], [-99.9], [2]]`})
	got := must(readAll(tempFile(t, "a.parquet", asText(t, "a.parquet", b)), FileOptions{Missing: []string{"-200", "-99,9"}}))
	wantEqual(t, must(got[0].Extract(got[0].Columns(), "", "", nil)).Rows(), []int{2})
}

func TestOpenFilesNeedNoExtension(t *testing.T) {
	const content = "x\n1.5\n2,3\n2.5\n"
	r := must(NewReader("-", strings.NewReader(content), int64(len(content)), FileOptions{Format: "csv", Separator: ","}))
	b := must(must(r.Next()).Append(Values{"day", []string{"a", "b", "c"}}))
	out, _ := doubled(must(b.Extract(scalars("x"), "", "", nil)))
	var written strings.Builder
	w := must(NewWriter("-", &written, "jsonl"))
	must(0, errors.Join(w.Write(out), w.Flush(), r.Close()))
	wantEqual(t, written.String(), `{"x":3.0,"day":"a"}`+"\n"+`{"x":5.0,"day":"c"}`+"\n")
	must(0, w.Commit())
	_, err := NewWriter("-", &written, "npy")
	wantError(t, err, "only to a file")
}

func TestDamagedParquetDoesNotCrash(t *testing.T) {
	good := asText(t, "a.parquet", batchOf(mixed()...))
	pages := len(good) - 8 - int(binary.LittleEndian.Uint32([]byte(good[len(good)-8:])))
	refused := 0
	for i := range pages {
		data := []byte(good)
		data[i] ^= 1
		b, err := must(NewReader("a.parquet", bytes.NewReader(data), int64(len(data)), FileOptions{})).Next()
		if err != nil {
			refused++
			continue
		}
		exercise(t, must(b.Encode(math.MaxInt))[0])
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
