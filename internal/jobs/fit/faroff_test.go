package fit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/config"
)

func TestFarOffValuesAreSpikesAndCodesButNoTailOrMode(t *testing.T) {
	source := rand.NewPCG(4, 0)
	rng := rand.New(source)
	gaussian := func(mean float64) func() float64 { return func() float64 { return mean + rng.NormFloat64() } }
	always := func(v float64) func() float64 { return func() float64 { return v } }
	levels := func(n int) func() float64 { return func() float64 { return float64(rng.IntN(n)) } }
	sparse := func() float64 { return max(0, rng.NormFloat64()-0.5) }
	// Each column has 400 rows, of which the first are odd.
	for name, c := range map[string]struct {
		usual, odd    func() float64
		rows          int
		far, keepZero bool
	}{
		"one spike":                      {usual: gaussian(30), odd: always(2147483647), rows: 1, far: true},
		"a spike of 25 deviations":       {usual: gaussian(30), odd: always(55), rows: 1, far: true},
		"a reading at 8 deviations":      {usual: gaussian(30), odd: always(38), rows: 1},
		"a code in most rows":            {usual: gaussian(30), odd: always(-127), rows: 320, far: true},
		"two codes":                      {usual: gaussian(30), odd: func() float64 { return -998 - levels(2)() }, rows: 100, far: true},
		"a few spikes alike":             {usual: gaussian(30), odd: gaussian(500), rows: 8, far: true},
		"garbage in a fifth":             {usual: gaussian(30), odd: func() float64 { return 1e9 * rng.Float64() }, rows: 80, far: true},
		"a spike in a sparse column":     {usual: sparse, odd: always(65535), rows: 1, far: true},
		"a code in a flag":               {usual: levels(2), odd: always(-9999), rows: 40, far: true},
		"a code in a coarse column":      {usual: levels(10), odd: always(-127), rows: 40, far: true},
		"a code in a constant column":    {usual: always(5), odd: always(-9999), rows: 300, far: true},
		"a dropout to zero":              {usual: gaussian(1013), odd: always(0), rows: 40, far: true},
		"off, as the other side is too":  {usual: gaussian(1013), odd: always(0), rows: 40, keepZero: true},
		"a pixel that is dark or bright": {usual: always(0), odd: always(255), rows: 4},
		"a distant class":                {usual: gaussian(30), odd: gaussian(500), rows: 40},
		"a heavy tail":                   {usual: func() float64 { return math.Exp(2 * rng.NormFloat64()) }},
	} {
		source.Seed(4, 0) // the cases come in any order
		column := make([]float64, 400)
		for i := range column {
			if column[i] = c.usual(); i < c.rows {
				column[i] = c.odd()
			}
		}
		far := farOffValues(column, c.keepZero)
		for i, v := range column {
			if far[v] != (c.far && i < c.rows) {
				t.Errorf("%s: %v in row %d is far off: %v", name, v, i, far[v])
				break
			}
		}
	}
}

// wander is a smooth path through three sensors, which both a coupling and an alignment can follow.
func wander(offset float64) *mat.Dense {
	x := mat.NewDense(150, 3, nil)
	x.Apply(func(i, j int, _ float64) float64 {
		return offset + 3*math.Sin(float64(i*(j+2))/37+float64(j)) + float64(i*j)/100
	}, x)
	return x
}

func TestAFitToAllRowsLeavesOutBadValuesAndNamesThem(t *testing.T) {
	for method, o := range map[string]Options{"joint": {Joint: true}, "aligned": {Aligned: true}} {
		for _, c := range []struct {
			inTarget bool
			value    float64
			every    int
			want     string
		}{
			{false, 2147483647, 1000, `rows:1 row 7, column "f1": 2147483647`},
			{true, 2147483647, 1000, `rows:1 row 7, column "f1": 2147483647`},
			{false, -9999, 8, `rows:18 row 7, column "f1": -9999`},
			{true, -9999, 8, `rows:18 row 7, column "f1": -9999`},
		} {
			sides := map[bool]*mat.Dense{false: wander(25), true: wander(20)}
			for i := 7; i < 150; i += c.every {
				sides[c.inTarget].Set(i, 1, c.value)
			}
			o.Source, o.Target, o.Out = saveRows(t, sides[false]), saveRows(t, sides[true]), filepath.Join(t.TempDir(), "model.arrow")
			core, logs := observer.New(zap.WarnLevel)
			file := must(Run(t.Context(), config.Default(), o, zap.New(core)))
			miss := wander(25)
			file.Model.Map.ApplyTo(miss, miss)
			if miss.Sub(miss, wander(20)); mat.Norm(miss, 2)/math.Sqrt(450) > 0.2 {
				t.Errorf("%s, %+v: the map is off by %v", method, c, mat.Norm(miss, 2)/math.Sqrt(450))
			}
			warnings := logs.FilterMessageSnippet("far from").All()
			if len(warnings) != 1 {
				t.Fatalf("%s, %+v: warnings %v", method, c, warnings)
			}
			said := warnings[0].ContextMap()
			if fmt.Sprint("rows:", said["rows"], " ", said["first"]) != c.want || (said["file"] == o.Target) != c.inTarget {
				t.Errorf("%s, %+v: the warning has %v", method, c, said)
			}
		}
	}
}

func TestAFitIsRefusedWhenEveryRowHasABadValue(t *testing.T) {
	source := wander(25)
	for i := range 150 {
		source.Set(i, i%3, -9999)
	}
	o := Options{Joint: true, Source: saveRows(t, source), Target: saveRows(t, wander(20)), Out: filepath.Join(t.TempDir(), "model.arrow")}
	if _, err := Run(t.Context(), config.Default(), o, zap.NewNop()); err == nil || !strings.Contains(err.Error(), `row 0, column "f0": -9999`) {
		t.Errorf("got %v", err)
	}
}
