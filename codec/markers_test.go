package codec

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// mixer maps (a, b) to (a + b, a + 2b), and fills gaps with (1, 2).
func mixer(features Features, markers ...string) *Model {
	linear := must(ot.NewLinearMap([]float64{0, 0}, mat.NewDense(2, 2, []float64{1, 1, 1, 2}), []float64{0, 0}))
	return &Model{Features: features, Map: linear, Fill: []float64{1, 2}, Markers: markers}
}

func TestAMarkerNeverComesOutAsAReading(t *testing.T) {
	for _, c := range []struct {
		in, out arrow.DataType
		marker  string
	}{{f64, f64, "-999.9"}, {f32, f32, "-999.9"}, {f16, f16, "-999.6"}, {i64, f64, "-200"}, {arrow.PrimitiveTypes.Uint16, f64, "65535"}} {
		m, ids := mixer(scalars("a", "b"), c.marker), fmt.Sprintf("[%s, 1, 2]", c.marker)
		marked := fmt.Sprintf("[3, %s, null]", c.marker)
		b := batchOf(col{"id", f64, ids}, col{"a", c.in, marked}, col{"b", c.in, "[4, 5, 6]"})

		wantBatch(t, must(b.Apply(m, "", MissingImpute)).Output, col{"id", f64, ids}, col{"a", c.out, "[7, null, 7]"}, col{"b", c.out, "[11, 11, 13]"})
		wantBatch(t, must(b.Apply(m, "", MissingPass)).Output, col{"id", f64, ids}, col{"a", c.out, "[7, null, null]"}, col{"b", c.out, "[11, 5, 6]"})
		dead := must(b.Apply(m, "", MissingDead))
		wantEqual(t, dead.Output.Rows(), 1)
		wantEqual(t, strings.Contains(dead.Cause, `row 1, column "a": the value is a declared marker`), true)
		wantEqual(t, array.Equal(viaLibrary(dead.Rejected).Column(1), viaLibrary(b.Slice(1, 3)).Column(1)), true)
	}
}

func TestAMarkerInAVectorThatAllowsNoNulls(t *testing.T) {
	strict := arrow.FixedSizeListOfNonNullable(2, f32)
	b := batchOf(col{"v", strict, "[[3, 4], [3, -200]]"})
	out := must(b.Apply(mixer(Features{{Name: "v", Width: 2}}, "-200"), "", MissingImpute)).Output
	wantBatch(t, out, col{"v", arrow.FixedSizeListOf(2, f32), "[[7, 11], [5, null]]"})
	wantEqual(t, viaLibrary(out).Schema().Field(0).Type.(arrow.ListLikeType).ElemField().Nullable, true)
}

func TestAFilesMarkersAreAlikeFromTheReaderAndTheModel(t *testing.T) {
	markers := []string{"-200", "n.a."}
	typed := filepath.Join(t.TempDir(), "in.parquet")
	must(0, writeAll(typed, batchOf(col{"a", f64, "[0, 3, -200, -200, null]"}, col{"b", f64, "[0, 4, 5, 5, 6]"})))
	for _, path := range []string{typed, tempFile(t, "in.csv", "a,b\n0,0\n3,4\n-200.0,5\nn.a.,5\nNA,6\n")} {
		for _, c := range []struct{ reader, model []string }{{markers, nil}, {nil, markers}, {markers, markers}} {
			b := must(readAll(path, FileOptions{Missing: c.reader}))[0].Slice(1, 5)
			b = must(must(b.Take([]int{0, 2, 1, 3})).Append(Values{"n", []int64{1, 2, 3, 4}}))
			out := must(b.Apply(mixer(scalars("a", "b"), c.model...), "", MissingImpute)).Output
			wantEqual(t, asText(t, "out.csv", out), "a,b,n\n7.0,11.0,1\n,11.0,2\n,11.0,3\n7.0,13.0,4\n")
		}
	}
}
