package codec

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/ot"
)

// fixtureModels are what testdata holds, as each was first written.
func fixtureModels() map[string]*Model {
	centre, offset := []float64{1, 2, 3}, []float64{0.5, 0, -1}
	tall, wide := mat.NewDense(3, 2, []float64{1, 0, 0.5, 2, -1, 0.25}), mat.NewDense(2, 3, []float64{0.1, 0.2, 0.3, -1, 0, 1})
	linear := must(ot.NewLinearMap(centre, mat.NewDense(3, 3, []float64{2, 0, 1, 0, 1, 0, -1, 0.5, 3}), offset))
	kernel := must(ot.NewKernel(mat.NewDense(2, 3, []float64{0, 0, 0, 1, -1, 0.5}), []float64{1, 2, 0.5}))
	features, notes := scalars("a", "b", "c"), map[string]string{"method": "joint", "rows": "12"}
	sample := &TargetSample{Rows: wide, Units: []float64{1, 1, 2}}
	matrix := []float64{2, 0, 1, 0, 1, 0, -1, 0.5, 3}
	classes := &keymap.Classes{Whiten: matrix, Means: []float64{0, 0, 0, 9, 9, 9}, Anchors: []float64{1, 1, 1, 2, 2, 2}, LogShares: []float64{-1, -0.5}, Reach: 16}
	return map[string]*Model{
		"keyed-2.arrow": {Features: features, Map: linear, Notes: notes, By: "device", Keys: map[string]KeyMap{
			"pump-1": {&keymap.Map{Recipe: keymap.Gains, Centre: centre, Offset: offset, Gains: []float64{2, 1, 0.5}}, 300, 1.5},
			"pump-2": {&keymap.Map{Recipe: keymap.Transport, Centre: centre, Offset: offset, Matrix: matrix}, 4000, 2},
			"\xff":   {&keymap.Map{Recipe: keymap.Barycentric, Centre: centre, Offset: offset, Matrix: matrix, Classes: classes}, 1, 0},
		}},
		"limited-1.arrow": {
			Features: features, Map: linear, Fill: centre, Notes: notes,
			Markers: []string{"-200", "n.a."}, Deviations: []float64{1, 0, 4}, MaxMove: 0.5, Target: sample,
		},
		"diagonal-3.arrow": {Features: features, Map: must(ot.NewCompactMap(centre, []float64{2, 1, 0.5}, nil, nil, offset)), Notes: notes, Target: &TargetSample{
			Rows: mat.NewDense(3, 3, []float64{0, 7, -255, 255, 7, 255, 3, 7, 1}), Units: sample.Units,
		}},
		"low-rank-3.arrow": {Features: features, Map: must(ot.NewCompactMap(centre, []float64{2, 1, 0.5}, tall, wide, offset)), Notes: notes, By: "device", Keys: map[string]KeyMap{
			"pump-1": {&keymap.Map{Recipe: keymap.Gains, Centre: centre, Offset: offset, Gains: []float64{2, 1, 0.5}}, 300, 1.5},
		}},
		"linear-1.arrow":      {Features: features, Map: linear, Fill: centre, Notes: notes},
		"factored-1.arrow":    {Features: features, Map: must(ot.NewFactoredMap(centre, tall, wide, offset)), Notes: notes},
		"kernel-1.arrow":      {Features: features, Map: must(ot.NewKernelMap(linear, kernel, wide, offset)), Notes: notes},
		"bare-kernel-1.arrow": {Features: features, Map: must(ot.NewKernelMap(nil, kernel, wide, nil)), Notes: notes},
	}
}

func image(m *Model) []float64 {
	x := mat.NewDense(2, 3, []float64{0.3, -0.7, 0.1, 5, 6, 7})
	m.ApplyTo(x, x)
	return x.RawMatrix().Data
}

func TestStoredModelsStillOpenAndEncodeAlike(t *testing.T) {
	versions := map[string]bool{}
	for name, want := range fixtureModels() {
		stored := must(os.ReadFile(filepath.Join("testdata", name)))
		got, version, err := DecodeModel(stored)
		wantEqual(t, image(must(got, err)), image(want))
		wantEqual(t, []any{got.Features, got.Fill, got.Notes}, []any{want.Features, want.Fill, want.Notes})
		wantEqual(t, []any{got.Markers, got.Deviations, got.MaxMove, got.Target}, []any{want.Markers, want.Deviations, want.MaxMove, want.Target})
		wantEqual(t, []any{got.By, got.Keys}, []any{want.By, want.Keys})
		for _, m := range []*Model{got, want} {
			data, again, err := EncodeModel(m)
			wantEqual(t, bytes.Equal(must(data, err), stored), true)
			wantEqual(t, again, version)
		}
		versions[version] = true
	}
	wantEqual(t, len(versions), len(fixtureModels()))
}

func TestACompactMapHasTheEffectsOfItsMatrix(t *testing.T) {
	for _, name := range []string{"diagonal-3.arrow", "low-rank-3.arrow"} {
		m := fixtureModels()[name]
		compact, got := m.Map.(*ot.LinearMap), m.Effects()
		m.Map = must(ot.NewLinearMap(compact.Centre(), compact.Matrix(), compact.Offset()))
		wantEqual(t, fmt.Sprintf("%.9v", got), fmt.Sprintf("%.9v", m.Effects()))
	}
}

func TestAWideDiagonalModelIsSmallWithItsSample(t *testing.T) {
	const n, d = 128, 4096
	ones, rows := slices.Repeat([]float64{1}, d), mat.NewDense(n, d, nil)
	rows.Apply(func(i, j int, _ float64) float64 { return math.Sin(float64(i*d + j)) }, rows)
	data, _, err := EncodeModel(&Model{
		Features: Features{{Name: "v", Width: d}}, Map: must(ot.NewCompactMap(ones, ones, nil, nil, ones)),
		Fill: ones, Deviations: ones, Target: &TargetSample{Rows: rows, Units: ones},
	})
	wantEqual(t, len(must(data, err)) < 1e6, true)
	read, _, err := DecodeModel(data)
	wantEqual(t, mat.EqualApprox(must(read, err).Target.Rows, rows, 1.0/255), true)
}

func TestBadModelsNameTheirCause(t *testing.T) {
	good := must(os.ReadFile("testdata/kernel-1.arrow"))
	swap := func(from, to string) []byte { return bytes.ReplaceAll(good, []byte(from), []byte(to)) }
	for cause, data := range map[string][]byte{
		"empty":                               nil,
		"not Arrow":                           []byte("hello world"),
		"cut short":                           good[:len(good)-1],
		"without otstream.format":             message(mixed()...),
		`its format is "model/4"`:             swap("model/1", "model/4"),
		"part of its compact map is missing":  swap("model/1", "model/3"),
		"part of its kernel map is missing":   swap("bias", "bogs"),
		"has 2 features, but a map from 3 to": swap(`,{"name":"c"}`, `             `),
	} {
		_, _, err := DecodeModel(data)
		wantError(t, err, cause)
	}
	m := fixtureModels()["linear-1.arrow"]
	m.Fill = []float64{1, math.NaN(), 3}
	_, _, err := EncodeModel(m)
	wantError(t, err, "3 finite values")
	_, _, err = EncodeModel(&Model{})
	wantError(t, err, "no map")
}

func TestBadOptionalPartsNameTheirCause(t *testing.T) {
	for cause, spoil := range map[string]func(*Model){
		"3 finite deviations":           func(m *Model) { m.Deviations = []float64{1, -1, 1} },
		"lacks the target's deviations": func(m *Model) { m.Deviations = nil },
		"not a finite number above 0":   func(m *Model) { m.MaxMove = -1 },
		"3 finite units above 0":        func(m *Model) { m.Target.Units = []float64{1, 0, 1} },
		"rows and units of 3 features":  func(m *Model) { m.Target.Units = []float64{1} },
		"65 markers":                    func(m *Model) { m.Markers = make([]string, 65) },
	} {
		m := fixtureModels()["limited-1.arrow"]
		spoil(m)
		_, _, err := EncodeModel(m)
		wantError(t, err, cause)
	}
	_, _, err := DecodeModel(bytes.ReplaceAll(must(os.ReadFile("testdata/limited-1.arrow")), []byte("target_units"), []byte("target_other")))
	wantError(t, err, "part of its sample of the target is missing")
}
