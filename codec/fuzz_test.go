package codec

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime/metrics"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"gonum.org/v1/gonum/mat"
)

// capMemory fails once the process holds 1 GB. Go keeps freed memory mapped
// for some time, so a peak during the call still shows after it.
func capMemory(t *testing.T) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	if held := samples[0].Value.Uint64(); held > 1e9 {
		t.Fatalf("the process has mapped %d bytes", held)
	}
}

func FuzzMessage(f *testing.F) {
	one := []arrow.Record{record(mixed()...)}
	f.Add(stream(one))
	f.Add(stream(one, ipc.WithZstd()))
	f.Add(stream(one, ipc.WithLZ4()))
	f.Add(stream([]arrow.Record{record(col{"label", category, `["a"]`}), record(col{"label", category, `["a", "b"]`})}, ipc.WithDictionaryDeltas(true)))
	f.Add([]byte(asText(f, "a.arrow", batchOf(mixed()[:3]...))))
	f.Add(must(must(readAll(tempFile(f, "a.csv", "x,label\n1,a\n2,b\nq,c\n3,4,5\n"), FileOptions{}))[0].Encode(math.MaxInt))[0])
	for _, c := range mixed() {
		f.Add(message(mixed()[0], c))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		exercise(t, value)
		capMemory(t)
	})
}

func FuzzModel(f *testing.F) {
	for name := range fixtureModels() {
		f.Add(must(os.ReadFile(filepath.Join("testdata", name))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		defer capMemory(t)
		m, _, err := DecodeModel(data)
		if err != nil {
			return
		}
		x := mat.NewDense(1, m.Features.Dims(), nil)
		m.Map.ApplyTo(x, x)
		for _, k := range m.Keys {
			k.Map.Apply(x.RawRowView(0), x.RawRowView(0))
		}
		again, _, err := EncodeModel(m)
		if _, _, err := DecodeModel(must(again, err)); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzFile covers the parsers of CSV, JSON Lines and .npy.
func FuzzFile(f *testing.F) {
	extensions := []string{"csv", "jsonl", "npy"}
	f.Add(uint8(0), []byte("Title\nid;x;v;label\n007;1,5;[1, 2];a\n8;1.234,5;[3, NaN];\"b\"\"\"\n"))
	f.Add(uint8(1), []byte(`{"x": 1e3, "v": [1, null], "label": "\u00e9", "o": {"a": [true]}}`+"\n{\"x\": NaN}\n"))
	f.Add(uint8(1), []byte(`{"o": {"x": 1.5, "p": {"v": [1, 2], "s": "a"}}}`+"\n"+`{"o": {"x": -200, "p": null}}`+"\n"+`{"o": 3}`))
	f.Add(uint8(2), []byte(asText(f, "a.npy", batchOf(mixed()[:2]...))))
	options := must(FileOptions{Missing: []string{"-200"}}.parse())
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		defer capMemory(t)
		file := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
		source, err := formats[extensions[int(kind)%len(extensions)]].open(file, options)
		if err != nil {
			return
		}
		record, err := source.Next()
		if err != nil {
			return
		}
		b := &Batch{record: record}
		if e, err := b.Extract(b.Columns(), "label", MissingPass, nil); err == nil {
			e.Complete()
			b, _ = doubled(e)
		}
		for _, format := range extensions[:2] {
			must(0, must(NewWriter("-", io.Discard, format)).Write(b))
		}
		exercise(t, must(b.Encode(math.MaxInt))[0])
	})
}
