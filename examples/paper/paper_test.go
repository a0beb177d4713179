package main

import (
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/otstream/otstream/ot"
)

func TestMoonsAtFiftyDegrees(t *testing.T) {
	if testing.Short() {
		t.Skip("fits at the paper's size")
	}
	small := grid{[]float64{0.01}, []float64{0.01}, []float64{0.001}, []float64{4}, []float64{0.1}, []float64{1}, 12}
	var out strings.Builder
	e := experiment{trials: 1, seed: 1, out: &out, progress: io.Discard}
	if err := e.table(t.Context(), "Moons", []task{{"50°", func(rng *rand.Rand) trial { return moonsTrial(rng, 50) }}}, small); err != nil {
		t.Fatal(err)
	}
	_, best, _ := strings.Cut(out.String(), "50°")
	cells := strings.Fields(best)[1:]
	for c, column := range columns {
		got, err := strconv.ParseFloat(cells[c], 64)
		switch want := published["50°"][c]; {
		case column == "GFK" || column == "SA":
			if err == nil {
				t.Errorf("%s is only quoted, but shows %v", column, got)
			}
		case column == "OT" && math.Abs(got-want) > 3, strings.Contains(column, " ") && got < want-1.5:
			t.Errorf("%s scores %v, and the paper has %v\n%s", column, got, want, &out)
		}
	}
}

func TestSummaryTellsTheBestPointFromTheChosenOne(t *testing.T) {
	const column = "OTLinB T"
	trialWith := func(chosen float64, accuracies ...float64) outcome {
		return outcome{map[string][]float64{column: accuracies}, map[string]float64{column: chosen}}
	}
	l, c := summarise([]outcome{trialWith(60, 100, 60), trialWith(20, 20, 80)}, published["10°"]), slices.Index(columns, column)
	if l[0][c] != 70 || l[1][c] != 40 || !math.IsNaN(l[0][0]) {
		t.Errorf("got %v", l)
	}
}

func TestOfficeSaysWhatItSkips(t *testing.T) {
	for data, want := range map[string]string{"": "OTSTREAM_DATA", t.TempDir(): "amazon.parquet"} {
		var out strings.Builder
		if err := (experiment{out: &out}).office(t.Context(), data); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("printed %q, error %v", &out, err)
		}
	}
}

func TestPicture(t *testing.T) {
	if testing.Short() {
		t.Skip("fits at the paper's size")
	}
	path := filepath.Join(t.TempDir(), "maps.png")
	if err := drawMaps(t.Context(), path, io.Discard); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := png.Decode(file); err != nil {
		t.Error(err)
	}
}

// eachOfficeTask calls run with a trial of D→W and one of W→D.
func eachOfficeTask(tb testing.TB, run func(name string, drawn trial)) {
	data := os.Getenv("OTSTREAM_DATA")
	if data == "" {
		tb.Skip("OTSTREAM_DATA is not set")
	}
	read := func(name string) domain {
		d, err := readDomain(filepath.Join(data, "office-decaf6", name+".parquet"))
		if err != nil {
			tb.Fatal(err)
		}
		return d
	}
	dslr, webcam, rng := read("dslr"), read("webcam"), rand.New(rand.NewPCG(1, 1))
	run("D→W", officeTrial(rng, dslr, webcam))
	run("W→D", officeTrial(rng, webcam, dslr))
}

var officeJoint = ot.Joint{LambdaGamma: 1e-3, LambdaMap: 1e5}

func TestOfficeInTheDual(t *testing.T) {
	if testing.Short() {
		t.Skip("fits at the paper's size")
	}
	eachOfficeTask(t, func(name string, drawn trial) {
		fit, err := officeJoint.Fit(t.Context(), ot.Samples{Source: drawn.source.rows, Target: drawn.train.rows})
		if err != nil {
			t.Fatal(err)
		}
		// One trial has under 150 test rows, so it strays further than the mean of ten.
		got, want := drawn.accuracy(apply(fit.Map, drawn.source.rows)), published[name][slices.Index(columns, "OTLinB T")]
		if got < want-3 {
			t.Errorf("%s scores %v, and the paper has %v", name, got, want)
		}
	})
}

func BenchmarkOfficeFit(b *testing.B) {
	eachOfficeTask(b, func(name string, drawn trial) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if fit, err := officeJoint.Fit(b.Context(), ot.Samples{Source: drawn.source.rows, Target: drawn.train.rows}); err != nil || fit.Status != ot.Converged {
					b.Fatal(fit.Status, err)
				}
			}
		})
	})
}
