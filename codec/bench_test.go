package codec

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

func randomBatch(rows, features int) *Batch {
	random := rand.New(rand.NewPCG(1, 2))
	columns := []Values{{"id", make([]int64, rows)}}
	for k := range features {
		values := make([]float64, rows)
		for i := range values {
			values[i] = random.NormFloat64()
		}
		columns = append(columns, Values{fmt.Sprintf("f%03d", k), values})
	}
	return must(NewBatch(columns...))
}

// BenchmarkMessage is all that the worker does to a message.
func BenchmarkMessage(b *testing.B) {
	for _, rows := range []int{1, 2048} {
		for _, d := range []int{16, 128} {
			b.Run(fmt.Sprintf("rows=%d/features=%d", rows, d), func(b *testing.B) {
				source := randomBatch(rows, d)
				value := must(source.Encode(math.MaxInt))[0]
				model := &Model{Features: source.Columns()[1:], Map: must(ot.NewLinearMap(nil, mat.NewDense(d, d, slices.Repeat([]float64{0.5}, d*d)), nil))}
				b.SetBytes(int64(len(value)))
				b.ReportAllocs()
				for b.Loop() {
					out := must(must(DecodeMessage(value, Limits{})).Apply(model, "", MissingDead)).Output
					must(out.Encode(math.MaxInt))
					out.Release()
				}
			})
		}
	}
}

func BenchmarkFile(b *testing.B) {
	source := randomBatch(1<<17, 16)
	for _, extension := range []string{"parquet", "arrow", "csv", "jsonl"} {
		path := filepath.Join(b.TempDir(), "a."+extension)
		must(0, writeAll(path, source))
		b.Run(extension+"/write", func(b *testing.B) {
			for b.Loop() {
				must(0, writeAll(path, source))
			}
		})
		b.Run(extension+"/read", func(b *testing.B) {
			for b.Loop() {
				for _, batch := range must(readAll(path, FileOptions{})) {
					must(batch.Extract(source.Columns()[1:], "", MissingDead, nil))
				}
			}
		})
	}
}
