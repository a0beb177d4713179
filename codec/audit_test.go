package codec

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"
)

func TestAnAuditFollowsTheRowsThatGoOut(t *testing.T) {
	sample := &TargetSample{Rows: mat.NewDense(3, 2, []float64{7, 11, 0, 0, 1, 1}), Units: []float64{1, 1}}
	audit, m := Audit{KeepRaw: true, Annotate: true, Version: "v1", Target: sample}, mixer(scalars("a", "b"), "-200")
	far := sample.Novelty(mat.NewDense(1, 2, []float64{30, 50}))[0]
	b := batchOf(col{"otstream_model", text, `["old", "old", "old"]`}, col{"B", f32, "[5, 20, 4]"}, col{"a", i64, "[-200, 10, 3]"})
	wantBatch(t, must(audit.Apply(b, m, "", MissingDead)).Output,
		col{"B", f32, "[50, 11]"}, col{"a", f64, "[30, 7]"}, col{"raw_B", f32, "[20, 4]"}, col{"raw_a", i64, "[10, 3]"},
		col{"otstream_model", text, `["v1", "v1"]`}, col{"otstream_novelty", f64, fmt.Sprintf("[%v, 0]", far)})
	wantBatch(t, must(audit.Apply(b, m, "", MissingPass)).Output,
		col{"B", f32, "[5, 50, 11]"}, col{"a", f64, "[null, 30, 7]"}, col{"raw_B", f32, "[5, 20, 4]"}, col{"raw_a", i64, "[-200, 10, 3]"},
		col{"otstream_model", text, `["none", "v1", "v1"]`}, col{"otstream_novelty", f64, fmt.Sprintf("[null, %v, 0]", far)})
	passed := must(audit.Pass(b.Slice(2, 3), m.Features))
	wantBatch(t, passed, col{"B", f32, "[4]"}, col{"a", i64, "[3]"}, col{"raw_B", f32, "[4]"}, col{"raw_a", i64, "[3]"},
		col{"otstream_model", text, `["none"]`}, col{"otstream_novelty", f64, "[null]"})
	for _, none := range []*Batch{b.Slice(0, 0), b.Slice(0, 1)} {
		wantEqual(t, must(audit.Apply(none, m, "", MissingDead)).Output.Names(), passed.Names())
	}
}

func TestRawVectorsKeepTheirTypeAndGoIntoAnArray(t *testing.T) {
	pair := arrow.FixedSizeListOf(2, f32)
	out := must(Audit{KeepRaw: true}.Apply(batchOf(col{"v", pair, "[[3, 4]]"}), mixer(Features{{Name: "v", Width: 2}}), "", MissingDead)).Output
	wantBatch(t, out, col{"v", pair, "[[7, 11]]"}, col{"raw_v", pair, "[[3, 4]]"})
	path := filepath.Join(t.TempDir(), "out.npy")
	must(0, writeAll(path, out))
	wantBatch(t, must(readAll(path, FileOptions{}))[0], col{"features", arrow.FixedSizeListOf(4, f32), "[[7, 11, 3, 4]]"})
}

func TestRawTextIsVerbatimInTextAndFloatsElsewhere(t *testing.T) {
	b := must(readAll(tempFile(t, "in.csv", "a;b\n3;4,00\noops;1,5\n1;2;3\n-200;5,0\n"), FileOptions{Missing: []string{"-200"}}))[0]
	out := must(Audit{KeepRaw: true}.Apply(b, mixer(scalars("a", "b")), "", MissingImpute)).Output
	wantEqual(t, asText(t, "out.csv", out), "a;b;raw_a;raw_b\n7,0;11,0;3;4,00\n;11,0;-200;5,0\n")
	wantBatch(t, out, col{"a", f64, "[7, null]"}, col{"b", f64, "[11, 11]"}, col{"raw_a", f64, "[3, -200]"}, col{"raw_b", f64, "[4, 5]"})
}

func TestAnAuditOverwritesNoData(t *testing.T) {
	b := batchOf(col{"a", f64, "[1]"}, col{"otstream_novelty", f64, "[1]"}, col{"raw_a", f64, "[1]"})
	m := mixer(scalars("a", "otstream_novelty"))
	_, err := Audit{KeepRaw: true}.Apply(b, m, "", MissingDead)
	wantError(t, err, `cannot add the column "raw_a"`)
	_, err = Audit{Annotate: true}.Apply(b, m, "", MissingDead)
	wantError(t, err, `"otstream_novelty", since it is a feature`)
}

func TestAnAuditWritesNoMoreColumnsThanCanBeRead(t *testing.T) {
	columns := []Values{{"a", []float64{1}}, {"b", []float64{1}}}
	for len(columns) < fileLimits.Columns-1 {
		columns = append(columns, Values{fmt.Sprint(len(columns)), []int64{1}})
	}
	_, err := Audit{KeepRaw: true}.Apply(must(NewBatch(columns...)), mixer(scalars("a", "b")), "", MissingDead)
	wantError(t, err, "16385 columns")
}
