package codec

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/otstream/otstream/ot"
)

// featureColumn returns a column of random quarters and a last row that is given.
func featureColumn(rng *rand.Rand, name string, typ arrow.DataType, rows int, last string) col {
	values := make([]string, rows, rows+1)
	for i := range values {
		if values[i] = fmt.Sprint(rng.IntN(99)); arrow.IsFloating(typ.ID()) {
			values[i] += ".25"
		} else if _, list := typ.(arrow.ListLikeType); list {
			values[i] = fmt.Sprintf("[%s, 1.5, %d]", values[i], i)
		}
	}
	if last != "" {
		values = append(values, last)
	}
	return col{name, typ, "[" + strings.Join(values, ",") + "]"}
}

// A batch with no bad row is mapped in blocks, and any other through an extraction.
func TestABadRowChangesNoBitOfTheOthers(t *testing.T) {
	single := []arrow.DataType{f32, arrow.FixedSizeListOf(3, f32), arrow.ListOf(f32)}
	every := append([]arrow.DataType{f64, f16, i8, arrow.LargeListOf(f64)}, single...)
	rapid.Check(t, func(r *rapid.T) {
		choices := rapid.SampledFrom([][]arrow.DataType{single, every}).Draw(r, "choices")
		types := rapid.SliceOfN(rapid.SampledFrom(choices), 1, 11).Draw(r, "types")
		rows, seed := rapid.IntRange(1, 2*blockRows+9).Draw(r, "rows"), rapid.Uint64().Draw(r, "seed")
		build := func(last string) *Batch {
			rng := rand.New(rand.NewPCG(seed, 0))
			columns := []col{featureColumn(rng, "id", i64, rows, last)}
			for k, typ := range types {
				columns = append(columns, featureColumn(rng, fmt.Sprint("f", k), typ, rows, last))
			}
			return batchOf(append(columns, featureColumn(rng, "more", i64, rows, last))...)
		}
		clean := build("")
		features := Features(rapid.Permutation(clean.Columns()[1:1+len(types)]).Draw(r, "order"))
		d, rng := features.Dims(), rand.New(rand.NewPCG(seed, 1))
		l := mat.NewDense(d, d, nil)
		l.Apply(func(int, int, float64) float64 { return rng.Float64() / 7 }, l)
		model := &Model{Features: features, Map: must(ot.NewLinearMap(l.RawRowView(0), l, nil))}

		want, got := must(clean.Apply(model, "", MissingDead)), must(build("null").Apply(model, "", MissingDead))
		if want.Rejected != nil || got.Rejected.Rows() != 1 || asText(t, "a.jsonl", got.Output) != asText(t, "a.jsonl", want.Output) {
			r.Fatal("the outputs differ")
		}
		exact := must(clean.Extract(features, "", "", nil)).X
		model.Map.ApplyTo(exact, exact)
		tolerance := 1e-6
		if slices.Contains(types, arrow.DataType(f16)) {
			tolerance = 1e-3
		}
		if !mat.EqualApprox(must(want.Output.Extract(features, "", "", nil)).X, exact, tolerance) {
			r.Fatal("the output is not the map's image")
		}
		// The next batches get this memory, with these values still in it.
		want.Output.Release()
		got.Output.Release()
	})
}

func TestAKernelMapRejectsAnInfinityThatItWouldMapToItsBias(t *testing.T) {
	one := mat.NewDense(1, 1, []float64{1})
	model := &Model{Features: scalars("x"), Map: must(ot.NewKernelMap(nil, must(ot.NewKernel(one, []float64{1})), one, nil))}
	m := must(batchOf(col{"x", f64, `[1, "Inf"]`}).Apply(model, "", MissingDead))
	wantBatch(t, m.Output, col{"x", f64, `[1]`})
	wantEqual(t, m.Rejected.Rows(), 1)
}

func TestALateFaultIsFoundAndTheInputKept(t *testing.T) {
	for _, typ := range []arrow.DataType{f32, f64} {
		for last, cause := range map[string]string{`"NaN"`: "NaN is not a finite number", `1e38`: "is not a finite float"} {
			value := message(featureColumn(rand.New(rand.NewPCG(1, 2)), "x", typ, 3*blockRows, last))
			before, gain := string(value), map[arrow.DataType]float64{f32: 10, f64: 1e290}[typ]
			model := &Model{Features: scalars("x"), Map: must(ot.NewLinearMap(nil, mat.NewDense(1, 1, []float64{gain}), nil))}
			m := must(must(DecodeMessage(value, Limits{})).Apply(model, "", MissingDead))
			wantEqual(t, []int{m.Output.Rows(), m.Rejected.Rows()}, []int{3 * blockRows, 1})
			wantError(t, fmt.Errorf("%s", m.Cause), cause)
			wantEqual(t, string(value), before)
			wantEqual(t, must(DecodeMessage(must(m.Output.Encode(math.MaxInt))[0], Limits{})).Rows(), 3*blockRows)
		}
	}
}
