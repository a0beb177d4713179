package mapfiles

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/fit"
	"github.com/otstream/otstream/internal/testkit/samples"
)

const labelledFileRows = 100

// classesOf labels a row by its first feature.
func classesOf(x *mat.Dense) (labels []string) {
	middle := slices.Sorted(slices.Values(mat.Col(nil, 0, x)))[x.RawMatrix().Rows/2]
	for _, v := range mat.Col(nil, 0, x) {
		labels = append(labels, fmt.Sprint("high ", v > middle))
	}
	return labels
}

// newLabelled is a workspace whose first sensor is reversed, which only labels show. It returns the history's labels.
func newLabelled(t *testing.T, by string) (*workspace, []string) {
	d := newWorkspace(t, 3*labelledFileRows)
	d.cfg.Label, d.cfg.ID, d.cfg.By, d.cfg.Features.Missing = "class", "id", by, "impute"
	d.cfg.Learn.Pull, d.cfg.WarmupRows, d.cfg.MaxStaleness = 0, 128, labelledFileRows
	target := samples.Clean(d.random, 150)
	d.write("target.arrows", samples.Message(target, codec.Values{Name: "class", Data: classesOf(target)}))
	d.history.Apply(func(_, j int, v float64) float64 { return math.Copysign(1, float64(j)-0.5) * v }, d.before)
	return d, classesOf(d.before)
}

// cutLabelled writes the history in files that have ids, one device and a gap.
func (d *workspace) cutLabelled(folder string, labels []string) {
	for from := 0; from < len(labels); from += labelledFileRows {
		part, ids := mat.DenseCopyOf(d.history.Slice(from, from+labelledFileRows, 0, 3)), make([]int64, labelledFileRows)
		part.Set(1, 1, math.NaN())
		for i := range ids {
			ids[i] = int64(from + i)
		}
		d.write(fmt.Sprintf("%s/%d.arrows", folder, from), samples.Message(part, codec.Values{Name: "id", Data: ids},
			codec.Values{Name: "class", Data: labels[from : from+labelledFileRows]}, codec.Values{Name: "device", Data: slices.Repeat([]string{"a"}, labelledFileRows)}))
	}
}

func TestLabelsByIDAreAsGoodAsInline(t *testing.T) {
	for _, by := range []string{"", "device"} {
		t.Run("by "+by, func(t *testing.T) {
			d, labels := newLabelled(t, by)
			// The source's first rows have wrong labels, and each label is first sent wrong.
			text, stale := "id,class\nnowhere,x\n", make([]string, len(labels))
			for i, label := range labels {
				text += fmt.Sprintf("%d,wrong\n%[1]d,%s\n%[1]d,%s\n%[1]d,\n", i, label, label)
			}
			copy(stale, slices.Repeat([]string{"wrong"}, 50))
			d.write("labels.csv", []byte(text))
			d.cutLabelled("inline", labels)
			d.cutLabelled("stale", stale)
			o := Options{Target: d.at("target.arrows")}
			must(d.run(o, "inline", "inline.arrow"))
			must(d.run(o, "stale", "stale.arrow"))
			o.Labels = d.at("labels.csv")
			must(d.run(o, "stale", "joined.arrow"))
			if got := d.values("joined.arrow"); !mat.Equal(got, d.values("inline.arrow")) || mat.Equal(got, d.values("stale.arrow")) {
				t.Error("the rows are not mapped as with the labels inline")
			}
			reader := must(codec.OpenFile(d.at("joined.arrow")))
			defer reader.Close()
			if out := must(must(reader.Next()).Labels("class")); !slices.Equal(out, stale[:len(out)]) {
				t.Errorf("the output has the labels %q", out)
			}
		})
	}
}

func TestLabelledRowsOfTheirOwnAreLearnedAndResumed(t *testing.T) {
	for _, by := range []string{"", "device"} {
		t.Run("by "+by, func(t *testing.T) {
			d, labels := newLabelled(t, by)
			const n = 80
			d.write("labels.arrows", samples.Message(mat.DenseCopyOf(d.history.Slice(0, n, 0, 3)),
				codec.Values{Name: "class", Data: labels[:n]}, codec.Values{Name: "device", Data: slices.Repeat([]string{"a"}, n)}))
			d.cutLabelled("in", make([]string, len(labels)))
			o := Options{Target: d.at("target.arrows"), Labels: d.at("labels.arrows")}
			must(fit.Run(d.Context(), d.cfg, fit.Options{Source: d.at("in"), Target: o.Target, Labels: o.Labels, Out: d.at("model.arrow")}, zap.NewNop()))
			must(d.run(Options{Model: d.at("model.arrow")}, "in", "fitted"))
			must(d.run(o, "in", "clean/out"))
			for _, name := range []string{"fitted", "clean/out"} {
				got, right := classesOf(d.values(name)), 0
				for i, label := range got {
					if label == labels[i] {
						right++
					}
				}
				if len(got) != len(labels) || right < len(labels)*8/10 {
					t.Errorf("%s: %d of %d rows are in their class", name, right, len(got))
				}
			}
			if by == "" {
				return
			}
			// The last file has no keys, so the run stops there.
			last := d.tree("in")["200.arrows"]
			d.write("in/200.arrows", samples.Message(d.history))
			if _, err := d.run(o, "in", "resumed/out"); err == nil {
				t.Fatal("the run was not stopped")
			}
			d.write("in/200.arrows", []byte(last))
			if must(d.run(o, "in", "resumed/out")).Resumed == 0 || !maps.Equal(d.tree("resumed"), d.tree("clean")) {
				t.Error("nothing was resumed, or the outputs differ")
			}
		})
	}
}
