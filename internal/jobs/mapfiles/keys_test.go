package mapfiles

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/testkit/samples"
)

// newDevices is a workspace whose rows come from devices in turn, each with a large offset of its own.
func newDevices(t *testing.T, rows, devices int) *workspace {
	d := newWorkspace(t, rows)
	d.cfg.By, d.cfg.MaxStaleness = "device", 256
	for i := range rows {
		d.keys = append(d.keys, fmt.Sprint(i%devices))
	}
	d.history.Apply(func(i, j int, v float64) float64 { return v + float64(10*((i%devices+j)%3-1)) }, d.before)
	return d
}

// miss returns the root mean square error of an output, from a row on.
func (d *workspace) miss(name string, from int) float64 {
	got, want := d.values(name).RawMatrix().Data[3*from:], d.before.RawMatrix().Data[3*from:]
	return floats.Distance(got, want, 2) / math.Sqrt(float64(len(want)))
}

func TestLearningByKeySeesNeitherFileBoundariesNorTheFuture(t *testing.T) {
	d := newDevices(t, 1200, 3)
	o := Options{Target: d.at("target.arrows")}
	d.cut("whole", 1200, false)
	d.cut("days", 70, false)
	must(d.run(o, "whole", "whole.arrow"))
	if miss := d.miss("whole.arrow", 900); miss > 1 {
		t.Errorf("offsets of 10 are corrected to within %.2f", miss)
	}
	must(d.run(o, "days", "days-mapped"))
	want := d.values("whole.arrow")
	if !mat.Equal(d.values("days-mapped"), want) {
		t.Error("the same rows in other files are mapped differently")
	}
	d.history = d.history.Slice(0, 601, 0, 3).(*mat.Dense)
	d.cut("prefix", 601, false)
	must(d.run(o, "prefix", "prefix.arrow"))
	if !mat.Equal(d.values("prefix.arrow"), want.Slice(0, 601, 0, 3)) {
		t.Error("later rows changed how earlier ones are mapped")
	}
}

func TestAResumedRunHasItsKeys(t *testing.T) {
	d := newDevices(t, 800, 3)
	d.cut("in", 80, true)
	o := Options{Target: d.at("target.arrows")}
	must(d.run(o, "in", "clean/out"))
	d.interrupt(o, "in", "resumed/out")
	if must(d.run(o, "in", "resumed/out")).Resumed == 0 || !maps.Equal(d.tree("resumed"), d.tree("clean")) {
		t.Error("nothing was resumed, or the outputs differ")
	}
}

func TestKeysPastALimitAreNamedOnce(t *testing.T) {
	for cause, change := range map[string]func(*workspace){
		"keys.max, 2":           func(d *workspace) { d.cfg.Keys.Max = 2 },
		"keys.max_bytes, 1":     func(d *workspace) { d.cfg.Keys.MaxBytes = 1 },
		"over the limit of 256": func(d *workspace) { d.keys[7], d.keys[150] = strings.Repeat("k", 300), strings.Repeat("k", 3000) },
	} {
		t.Run(cause, func(t *testing.T) {
			d := newDevices(t, 200, 3)
			change(d)
			d.cut("in", 100, false)
			core, logs := observer.New(zap.InfoLevel)
			must(Run(d.Context(), d.cfg, Options{Target: d.at("target.arrows"), In: d.at("in"), Out: d.at("out")}, zap.New(core)))
			warnings := logs.FilterMessageSnippet("shared map").All()
			if len(warnings) != 1 || !strings.Contains(fmt.Sprint(warnings[0].ContextMap()), cause) || logs.FilterMessageSnippet("recipes").Len() != 1 {
				t.Errorf("got %v", logs.All())
			}
		})
	}
}

func TestAFittedModelFindsKeysInAColumnOrAFolder(t *testing.T) {
	d := newDevices(t, 1200, 3)
	d.cut("in", 1200, false)
	o := Options{Model: d.fit("in", "model.arrow")}
	d.cfg.By = ""
	must(d.run(o, "in", "out.arrow"))
	if miss := d.miss("out.arrow", 0); miss > 1 {
		t.Errorf("offsets of 10 are corrected to within %.2f", miss)
	}
	d.write("folders/unit=1.0/part.arrows", samples.Message(mat.DenseCopyOf(d.history.Slice(1, 2, 0, 3))))
	d.cfg.By = "unit"
	for _, out := range []string{"one.arrow", "many"} {
		if must(d.run(o, "folders", out)); !mat.Equal(d.values(out), d.values("out.arrow").Slice(1, 2, 0, 3)) {
			t.Errorf("%s: the folder's key was not used", out)
		}
	}
}

func TestTheInverseGoesByKey(t *testing.T) {
	d := newDevices(t, 40, 4)
	d.cut("in", 40, false)
	file := must(models.Read("../../../codec/testdata/linear-1.arrow"))
	m, centre, offset := file.Model, []float64{1, 2, 3}, []float64{-4, 0, 9}
	m.Features, m.By, m.Keys = samples.Features, "device", map[string]codec.KeyMap{
		"0": {Map: &keymap.Map{Centre: centre, Offset: offset, Gains: []float64{2, -1, 0.5}}},
		"1": {Map: &keymap.Map{Centre: centre, Offset: offset, Matrix: []float64{1, 2, 0, 0, 1, 3, 1, 0, 1}}},
		"2": {Map: &keymap.Map{Recipe: keymap.Identity, Centre: centre, Offset: offset, Gains: make([]float64, 3)}},
	}
	d.write("model.arrow", must(models.Encode(m)).Data)
	must(d.run(Options{Model: d.at("model.arrow")}, "in", "out"))
	must(d.run(Options{Model: d.at("model.arrow"), Inverse: true}, "out", "back"))
	if !mat.EqualApprox(d.values("back"), d.history, 1e-12) {
		t.Error("the rows did not come back")
	}
	for cause, spoil := range map[string]*keymap.Map{"gain of 0": {Gains: make([]float64, 3)}, "flattens": {Centre: centre, Matrix: make([]float64, 9)}, "barycentric": {Classes: new(keymap.Classes)}} {
		m.Keys["3"] = codec.KeyMap{Map: spoil}
		if _, err := inverse(m); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), `key "3"`) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
