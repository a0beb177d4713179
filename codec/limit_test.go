package codec

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
)

func TestALimitHoldsEachFeatureAndLeavesSmallMoves(t *testing.T) {
	m := mixer(scalars("a", "b"))
	m.Deviations, m.MaxMove = []float64{1, 4}, 0.5
	for _, last := range []string{"0", "null"} { // in blocks, and row by row
		b := batchOf(col{"a", f64, "[1, 10, -10, 0]"}, col{"b", f64, "[0.25, 10, -10, " + last + "]"})
		wantBatch(t, must(b.Apply(m, "", MissingDead)).Output.Slice(0, 3), col{"a", f64, "[1.25, 10.5, -10.5]"}, col{"b", f64, "[1.5, 12, -12]"})
	}
}

func TestALimitHoldsAfterRounding(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 0)), make([]float64, 300)
	for i := range values {
		values[i] = 1000 * (random.Float64() - 0.5)
	}
	m, text := mixer(scalars("a", "b")), string(must(json.Marshal(values)))
	m.Deviations, m.MaxMove = []float64{0.7, 0.7}, 1
	for _, types := range [][2]arrow.DataType{{f64, f64}, {f32, f32}, {f32, f64}, {f16, f32}} {
		b := batchOf(col{"a", types[0], text}, col{"b", types[1], text})
		moves := must(must(b.Apply(m, "", MissingDead)).Output.Extract(m.Features, "", MissingDead, nil)).X
		moves.Sub(moves, must(b.Extract(m.Features, "", MissingDead, nil)).X)
		var sum float64
		for _, move := range moves.RawMatrix().Data {
			if sum += math.Abs(move); math.Abs(move) > 0.7 {
				t.Fatalf("%v: a value moved by %v", types, move)
			}
		}
		if mean := sum / 600; mean < 0.6 {
			t.Errorf("%v: values moved by only %v", types, mean)
		}
	}
}
