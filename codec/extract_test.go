package codec

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/otstream/otstream/ot"
)

func TestOutputKeepsOrderWidthsAndOtherColumns(t *testing.T) {
	b := batchOf(
		col{"id", i64, `[7, 8]`}, col{" B ", f32, `[1.5, 2]`}, col{"n", i8, `[-3, 100]`}, col{"h", f16, `[0.5, 1]`},
		col{"v", arrow.FixedSizeListOf(2, f32), `[[1, 2], [3, 4]]`}, col{"w", arrow.LargeListOf(i64), `[[5], [6]]`},
	)
	features := Features{{Name: "v", Width: 2}, {Name: "n"}, {Name: "w", Width: 1}, {Name: "b"}, {Name: "h"}}
	e := must(b.Extract(features, "absent", MissingDead, nil))
	x, labels := e.Complete()
	wantEqual(t, x.RawMatrix().Data, []float64{1, 2, -3, 5, 1.5, 0.5, 3, 4, 100, 6, 2, 1})
	wantEqual(t, labels, []string(nil))
	out, rejected := doubled(e)
	wantEqual(t, rejected, (*Batch)(nil))
	wantBatch(t, out,
		col{"id", i64, `[7, 8]`}, col{" B ", f32, `[3, 4]`}, col{"n", f64, `[-6, 200]`}, col{"h", f16, `[1, 2]`},
		col{"v", arrow.FixedSizeListOf(2, f32), `[[2, 4], [6, 8]]`}, col{"w", arrow.LargeListOf(f64), `[[10], [12]]`},
	)
	wantEqual(t, viaLibrary(out).Schema().Metadata().Keys(), []string{"site"})
}

func TestAnyShapeIsTransposedAndBack(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rows, single := rapid.IntRange(1, 300).Draw(r, "rows"), rapid.SliceOfN(rapid.Bool(), 1, 35).Draw(r, "float32")
		build := func(scale float64) *Batch {
			var columns []Values
			for k, narrow := range single {
				wide, short := make([]float64, rows), make([]float32, rows)
				for i := range wide {
					wide[i] = scale * float64(100*i+k)
					short[i] = float32(wide[i])
				}
				if columns = append(columns, Values{fmt.Sprint(k), wide}); narrow {
					columns[k].Data = short
				}
			}
			return must(NewBatch(columns...))
		}
		value := must(build(1).Encode(math.MaxInt))[0]
		before := string(value)
		b := must(DecodeMessage(value, Limits{}))
		e := must(b.Extract(b.Columns(), "", MissingDead, nil))
		for i, v := range e.X.RawMatrix().Data {
			if want := 100*(i/len(single)) + i%len(single); v != float64(want) {
				r.Fatalf("element %d is %v, not %d", i, v, want)
			}
		}
		out, _ := doubled(e)
		if string(must(out.Encode(math.MaxInt))[0]) != string(must(build(2).Encode(math.MaxInt))[0]) {
			r.Fatal("the output differs")
		}
		if string(value) != before {
			r.Fatal("the input was changed")
		}
	})
}

func TestMissingValues(t *testing.T) {
	vectors := arrow.ListOf(f64)
	b := batchOf(
		col{"id", i64, `[0, 1, 2, 3, 4, 5, 6]`},
		col{"a", f32, `[1, null, "Inf", 4, 5, null, 7]`},
		col{"v", vectors, `[[1, 1], [2, 2], [3, 3], null, [5, null], [6], [7, 7]]`},
	)
	for missing, want := range map[Missing][3]string{
		MissingDead:   {`[0, 6]`, `[2, 14]`, `[[2, 2], [14, 14]]`},
		MissingImpute: {`[0, 1, 2, 3, 4, 6]`, `[2, 20, 20, 8, 10, 14]`, `[[2, 2], [4, 4], [6, 6], [40, 60], [10, 60], [14, 14]]`},
		MissingPass:   {`[0, 1, 2, 3, 4, 6]`, `[2, null, "Inf", 4, 5, 14]`, `[[2, 2], [2, 2], [3, 3], null, [5, null], [14, 14]]`},
	} {
		t.Run(string(missing), func(t *testing.T) {
			e := must(b.Extract(Features{{Name: "a"}, {Name: "v", Width: 2}}, "id", missing, []float64{10, 20, 30}))
			x, labels := e.Complete()
			wantEqual(t, x.RawMatrix().Data, []float64{1, 1, 1, 7, 7, 7})
			wantEqual(t, labels, []string{"0", "6"})
			wantEqual(t, e.Rows(), []int{0, 6})
			out, rejected := doubled(e)
			wantBatch(t, out, col{"id", i64, want[0]}, col{"a", f32, want[1]}, col{"v", vectors, want[2]})
			wantEqual(t, asText(t, "a.csv", must(e.Rejected())), asText(t, "a.csv", rejected))
			causes := []string{`5,,[6.0],"column ""v"": the vector has 1 values, not 2`}
			if missing == MissingDead {
				causes = append([]string{`""a"": the value is null`, `+Inf is not a finite`, `""v"": the value is null`, `""v"", element 1: the value is null`}, causes...)
				wantError(t, fmt.Errorf("%s", e.Cause()), `row 1, column "a": the value is null`)
			}
			wantEqual(t, rejected.Rows(), len(causes))
			for i, line := range strings.Split(asText(t, "a.csv", rejected), "\n")[1:][:len(causes)] {
				wantError(t, fmt.Errorf("%s", line), causes[i])
			}
		})
	}
}

func TestAMappedValueMustFitItsColumn(t *testing.T) {
	b := batchOf(col{"wide", f64, `[3e38, 1, 1e308, 1]`}, col{"narrow", f32, `[1, 3e38, 1, 2]`}, col{errorColumn, text, `["old", "old", "old", "old"]`})
	e := must(b.Extract(scalars("wide", "narrow"), "", MissingDead, nil))
	out, rejected := doubled(e)
	wantBatch(t, out, col{"wide", f64, `[6e38, 2]`}, col{"narrow", f32, `[2, 4]`}, col{errorColumn, text, `["old", "old"]`})
	wantEqual(t, rejected.Names(), b.Names())
	wantEqual(t, rejected.Rows(), 2)
	wantError(t, fmt.Errorf("%s", e.Cause()), "is not a finite float32; 2 rows")
}

func TestColumnsOfOnlyNulls(t *testing.T) {
	e := must(batchOf(col{"a", arrow.Null, `[null]`}, col{"v", arrow.Null, `[null]`}).
		Extract(Features{{Name: "a"}, {Name: "v", Width: 2}}, "", MissingImpute, []float64{1, 2, 3}))
	x, _ := e.Complete()
	wantEqual(t, x, (*mat.Dense)(nil))
	out, _ := doubled(e)
	wantBatch(t, out, col{"a", f64, `[2]`}, col{"v", arrow.ListOf(f64), `[[4, 6]]`})
}

func TestLabelsOfEveryTypeAgree(t *testing.T) {
	for typ, values := range map[arrow.DataType]string{
		text: `["1", " False", null]`, category: `["1.0", "0", null]`, i8: `[1, 0, null]`, i64: `[1, 0, null]`,
		f32: `[1, -0.0, "NaN"]`, arrow.FixedWidthTypes.Boolean: `[true, false, null]`,
	} {
		_, labels := must(batchOf(col{"x", f64, `[1, 2, 3]`}, col{"Y", typ, values}).Extract(scalars("x"), "y", "", nil)).Complete()
		wantEqual(t, labels, []string{"1", "0", ""})
	}
}

func TestFaultsOfAWholeBatch(t *testing.T) {
	b := batchOf(append(mixed(), col{"twice", f64, `[1, 2, 3, 4]`}, col{"twice", f64, `[1, 2, 3, 4]`})...)
	for cause, features := range map[string]Features{
		`missing column "y", "z" (the batch has x, v,`: scalars("x", "y", "z"),
		`missing column "X"`:                           scalars("x", "X"),
		`"note" has the type large_utf8`:               scalars("note"),
		`"v" has the type list`:                        scalars("v"),
		`should hold vectors of 3`:                     {{Name: "pair", Width: 3}},
		`2 columns answer to the name "twice"`:         scalars("twice"),
		`no features`:                                  nil,
	} {
		_, err := b.Extract(features, "", MissingDead, nil)
		wantError(t, err, cause)
	}
	_, err := b.Extract(scalars("x"), "point", MissingDead, nil)
	wantError(t, err, `label column "point"`)
	_, _, err = must(b.Extract(scalars("x"), "", MissingDead, nil)).Output(mat.NewDense(4, 1, nil))
	wantError(t, err, "4 by 1, not 3 by 1")
}

func TestAPatchedMessageIsABatchLikeAnyOther(t *testing.T) {
	columns := func(x, v string) []col {
		return []col{{"x", f16, x}, {"label", category, `["a", "b"]`}, {"v", arrow.LargeListOf(f64), v}}
	}
	b := batchOf(columns(`[1, 2]`, `[[3, 4], [5, 6]]`)...)
	double := must(ot.NewLinearMap(nil, mat.NewDense(3, 3, []float64{2, 0, 0, 0, 2, 0, 0, 0, 2}), nil))
	model := &Model{Features: b.Columns(), Map: double}
	out := must(b.Apply(model, "", "")).Output
	wantEqual(t, out.patched != nil, true)
	wantBatch(t, out, columns(`[2, 4]`, `[[6, 8], [10, 12]]`)...)
	wantEqual(t, asText(t, "a.csv", out.Slice(1, 2), must(out.Take([]int{0}))), "x,label,v\n4.0,b,\"[10.0,12.0]\"\n2.0,a,\"[6.0,8.0]\"\n")
	wantBatch(t, must(out.Apply(model, "", "")).Output, columns(`[4, 8]`, `[[12, 16], [20, 24]]`)...)
}
