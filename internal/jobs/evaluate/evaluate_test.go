package evaluate

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/testkit/browsertest"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func normal(random *rand.Rand, n, d int) *mat.Dense {
	x := mat.NewDense(n, d, nil)
	x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
	return x
}

// corners draws a class at each corner of a square, then applies a map.
func corners(seed uint64, drift ot.Map) minibatch.Rows {
	rows := minibatch.Rows{X: normal(rand.New(rand.NewPCG(seed, 0)), 400, 2)}
	for i := range 400 {
		floats.Add(rows.X.RawRowView(i), []float64{float64(i%2*10 - 5), float64(i/2%2*10 - 5)})
		rows.Labels = append(rows.Labels, strconv.Itoa(i%4))
	}
	drift.ApplyTo(rows.X, rows.X)
	return rows
}

func turn(degrees, shift float64) *ot.LinearMap {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	return must(ot.NewLinearMap(nil, mat.NewDense(2, 2, []float64{cos, sin, -sin, cos}), []float64{shift, 0}))
}

func report(t *testing.T, m ot.Map, source, target minibatch.Rows, name string) *Report {
	t.Helper()
	return reportWith(t, Options{}, m, source, target, name)
}

func reportWith(t *testing.T, o Options, m ot.Map, source, target minibatch.Rows, name string) *Report {
	t.Helper()
	features := codec.Features{{Name: name}}
	if d, _ := m.Dims(); d > 1 {
		features = append(features, codec.Column{Name: "rest", Width: d - 1})
	}
	r := &Report{Source: Side{Name: name}}
	if err := r.measure(t.Context(), &codec.Model{Features: features, Map: m}, source, minibatch.Rows{}, target, o); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestVerdicts(t *testing.T) {
	still := turn(0, 0)
	for _, c := range []struct {
		name           string
		drift, model   ot.Map
		labelled, bare Outcome
	}{
		{"a turn undone", turn(45, 0), turn(-45, 0), Helps, Closer},
		{"a shift undone", turn(0, 20), turn(0, -20), TiesZScore, Closer},
		{"a shift left alone", turn(0, 20), still, TrailsZScore, NotCloser},
		{"no drift", still, still, NoGain, NotCloser},
		{"a needless shift", still, turn(0, 20), Harms, NotCloser},
		{"classes swapped, at no distance", turn(35, 0), turn(55, 0), Harms, Closer},
	} {
		source, target := corners(1, c.drift), corners(2, still)
		if r := report(t, c.model, source, target, "x"); r.Outcome != c.labelled {
			t.Errorf("%s: %s", c.name, r.Verdict)
		}
		source.Labels = nil
		if r := report(t, c.model, source, target, "x"); r.Outcome != c.bare || !strings.Contains(r.Verdict, "no evidence") || len(r.Warnings) != 1 {
			t.Errorf("%s, without labels: %s %q", c.name, r.Verdict, r.Warnings)
		}
	}
}

func TestEqualClassifiersSeldomDiffer(t *testing.T) {
	const trials = 400
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct{ rows, run int }{{10, 1}, {40, 1}, {1000, 1}, {1000, 10}} {
		decided := 0
		for range trials {
			var wrong [treatments][]float64
			for k := range wrong {
				for range c.rows / c.run {
					wrong[k] = append(wrong[k], slices.Repeat([]float64{float64(random.IntN(5) / 4)}, c.run)...)
				}
			}
			if g := (&task{measure: Accuracy}).compare(wrong).OverZScore; g.won() || g.lost() {
				decided++
			}
		}
		if t.Logf("%+v: %d of %d", c, decided, trials); decided > trials*8/100 {
			t.Error("noise decided too often")
		}
	}
}

func TestMatchingMomentsWithoutDriftSeldomCountsAsCloser(t *testing.T) {
	const trials = 60
	random := rand.New(rand.NewPCG(1, 2))
	for _, d := range []int{1, 32} {
		closer := 0
		for range trials {
			source, target := normal(random, 50, d), normal(random, 50, d)
			if report(t, must(ot.FitGaussianMap(source, target, 1)), minibatch.Rows{X: source}, minibatch.Rows{X: target}, "x").Outcome == Closer {
				closer++
			}
		}
		if closer > trials/20 {
			t.Errorf("%d features: closer in %d of %d", d, closer, trials)
		}
	}
}

func TestDistancesAgainstClosedForms(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 3))
	target, same := normal(random, 1500, 1), normal(random, 1000, 1)
	var shifted, shrunk mat.Dense
	shifted.Apply(func(_, _ int, v float64) float64 { return v + 1 }, same)
	shrunk.Scale(0, same)
	source := [treatments]*mat.Dense{unadapted: &shifted, zScored: &shrunk, mapped: same}
	// E|N(1, 2)| is 1.399, E|N(0, 1)| is 0.798, and E|N(0, 2)| is 1.128.
	energy, each := newEnergy(target).compare(source), compareFeatures([]string{"x"}, source, target)[0]
	got := []float64{energy.Unadapted, energy.ZScore, energy.Mapped, each.Unadapted, each.ZScore, each.Mapped}
	if want := []float64{2*1.399/1.128 - 2, 2*0.798/1.128 - 1, 0, 1, 0.798, 0}; !floats.EqualApprox(got, want, 0.07) {
		t.Errorf("got %.3f, want %.3f", got, want)
	}
	if got := wasserstein([]float64{0, 6}, []float64{0, 3, 9}); got != 2 {
		t.Errorf("got %v, want 2", got)
	}
}

func TestThePlaneHoldsTheWidestDirections(t *testing.T) {
	x := normal(rand.New(rand.NewPCG(1, 4)), 500, 6)
	x.Apply(func(_, j int, v float64) float64 { return v * []float64{1, 4, 1, 1, 9, 1}[j] }, x)
	if axes := plane(x); math.Abs(axes.At(0, 4)) < 0.99 || math.Abs(axes.At(1, 1)) < 0.99 {
		t.Errorf("got %.2f", mat.Formatted(axes))
	}
}

func TestAwkwardRowsGiveFiniteReports(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 5))
	for _, d := range []int{1, 2, 3, 300} {
		constant, line, spike := mat.NewDense(12, d, nil), normal(random, 12, d), normal(random, 12, d)
		line.Apply(func(i, _ int, _ float64) float64 { return 1e9 + float64(i) }, line)
		spike.Set(3, 0, 1e150)
		identity := must(ot.NewFactoredMap(nil, mat.NewDense(d, 1, nil), mat.NewDense(1, d, nil), nil))
		for _, source := range []*mat.Dense{constant, line, spike} {
			for _, target := range []*mat.Dense{constant, line, spike} {
				r := report(t, identity, minibatch.Rows{X: source, Labels: slices.Repeat([]string{"a"}, 12)}, minibatch.Rows{X: target, Labels: slices.Repeat([]string{"b"}, 12)}, "x")
				all := string(must(json.Marshal(r))) + string(must(r.HTML()))
				if strings.Contains(all, "NaN") || strings.Contains(all, "Inf") || !strings.Contains(all, "never saw") {
					t.Fatalf("%d features: %s", d, all)
				}
			}
		}
	}
}

func TestANameStaysTextInATerminal(t *testing.T) {
	var out strings.Builder
	rows := corners(1, turn(0, 0))
	if err := report(t, turn(0, 0), rows, rows, "a\x1b[2J\nb").WriteText(&out); err != nil || !strings.Contains(out.String(), "\na\uFFFD[2J\uFFFDb ") {
		t.Errorf("%v: %q", err, &out)
	}
}

func TestANameStaysTextInABrowser(t *testing.T) {
	rows := corners(1, turn(0, 0))
	file := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(file, must(report(t, turn(0, 0), rows, rows, browsertest.Script).HTML()), 0o600); err != nil {
		t.Fatal(err)
	}
	browsertest.RequireText(t, "file://"+file)
}
