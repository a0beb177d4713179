package response

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/internal/testkit/seasons"
)

func trained(t *testing.T, w *seasons.World) *Target {
	t.Helper()
	x, labels := w.Draw(4000)
	target := NewTarget(x, Numbers(labels), nil)
	if target == nil {
		t.Fatal("no target")
	}
	return target
}

func inRuns(x *mat.Dense) Window { return Window{x, float64(count(x)) / 100} }

func rmse(t *Target, x *mat.Dense, y []float64) float64 {
	return math.Sqrt(stat.Mean(t.Losses(x, y), nil))
}

func TestTheRehearsalAsksForCautionOnlyWhereTheWorldWanders(t *testing.T) {
	for seed := range uint64(3) {
		w := seasons.New(seed)
		if r := trained(t, w).Rehearsal(); !r.Cautious {
			t.Errorf("with seasons: %v", r)
		}
		if w.Season = 0; trained(t, w).Rehearsal().Cautious {
			t.Error("a steady target asks for caution")
		}
	}
}

func TestASeasonIsLeftAloneAndAFaultIsNamed(t *testing.T) {
	for seed := range uint64(4) {
		w := seasons.New(seed)
		target := trained(t, w)
		w.Shift = 0.7
		x, _ := w.Draw(512)
		if d := target.Diagnose(inRuns(x)); !d.Sound() {
			t.Errorf("seed %d: a season is taken for faults %v, drift %v", seed, d.Faults, d.Drifted)
		}
		for _, faulty := range [][]int{{2}, {1, 5}} {
			read := seasons.Read(x, 1, float64(1+len(faulty)), faulty...)
			d := target.Diagnose(inRuns(read))
			if off := seasons.Off(d.Correction.apply(read), x, 0); !slices.Equal(d.Faults, faulty) || off > 0.1 {
				t.Errorf("seed %d: faults %v are found as %v, and leave the rows %.2f off", seed, faulty, d.Faults, off)
			}
			if !target.SensorsChanged(inRuns(x), inRuns(read)) {
				t.Errorf("seed %d: faults %v are no change", seed, faulty)
			}
		}
	}
}

func TestAChangeOfUnitsIsUndone(t *testing.T) {
	w := seasons.New(1)
	target := trained(t, w)
	x, _ := w.Draw(2048)
	read := seasons.Read(x, 1000, 273)
	d := target.Diagnose(inRuns(read))
	if off := seasons.Off(d.Correction.apply(read), x, 0); !d.Drifted || off > 0.6 {
		t.Errorf("drifted %v, and the rows are %.2f off", d.Drifted, off)
	}
}

func TestAShuffledTargetStillAllowsForSeasons(t *testing.T) {
	w := seasons.New(2)
	w.Season = 0
	target := trained(t, w)
	x, _ := w.Draw(1024)
	if target.Unrepresentative(Window{x, 1024}) || !target.Unrepresentative(inRuns(x)) {
		t.Error("only rows in runs should be unrepresentative")
	}
	w.Shift = 0.7
	if x, _ = w.Draw(1024); !target.Unrepresentative(Window{x, 1024}) {
		t.Error("a world that has moved is taken for a sample")
	}
	if read := seasons.Read(x, 1, 0.15, 3); !target.Diagnose(Window{read, 200}).Sound() {
		t.Error("a season's small departure from the relations is corrected")
	}
}

// A gain that all the sensors share looks like a wilder season, so only a reference can show it.
func TestResponsesRemoveAnErrorThatTheFeaturesHide(t *testing.T) {
	w := seasons.New(3)
	target := trained(t, w)
	x, labels := w.Draw(128)
	y, rng := Numbers(labels), rand.New(rand.NewPCG(3, 0))
	for i := 0; i < len(y); i += 10 {
		y[i] = []float64{-9999, math.NaN(), 10 * rng.NormFloat64()}[i%3]
	}
	later, labels := w.Draw(1000)
	truth, read := Numbers(labels), seasons.Read(later, 1.6, 0)
	s, found := target.Steer(seasons.Read(x, 1.6, 0), y, false)
	if !found {
		t.Fatal("no steering")
	}
	if best, before, after := rmse(target, later, truth), rmse(target, read, truth), rmse(target, s.Correction.apply(read), truth); after > best+(before-best)/4 {
		t.Errorf("RMSE goes from %.2f to %.2f, and is %.2f with sound sensors", before, after, best)
	}
}

func TestManyResponsesSetEachFeature(t *testing.T) {
	w := seasons.New(4)
	w.Season = 0
	target := trained(t, w)
	x, labels := w.Draw(200)
	read := seasons.Read(seasons.Read(x, 2, 1.5, 0, 2, 4), 0.5, -1.5, 1, 3, 5)
	s, found := target.Steer(read, Numbers(labels), false)
	if off := seasons.Off(s.Correction.apply(read), x, 0); !found || !s.Coupled || off > 0.2 {
		t.Errorf("found %v, coupled %v, and the rows are %.2f off", found, s.Coupled, off)
	}
}

func TestResponsesLeaveSoundSensorsAlone(t *testing.T) {
	for seed := range uint64(4) {
		w := seasons.New(seed)
		w.Season = 0
		target := trained(t, w)
		x, labels := w.Draw(100)
		if s, found := target.Steer(x, Numbers(labels), false); found && seasons.Off(s.Correction.apply(x), x, 0) > 0.05 {
			t.Errorf("seed %d: rows move %.3f", seed, seasons.Off(s.Correction.apply(x), x, 0))
		}
	}
}

func TestALapsedReferenceKeepsOnlyWhatNoSeasonExplains(t *testing.T) {
	w := seasons.New(5)
	x, labels := w.Draw(4000)
	y := Numbers(labels)
	for i := range y {
		y[i] += 0.3 * math.Sin(2*math.Pi*float64(i)/1000) // which no sensor reads
	}
	target := NewTarget(x, y, nil)
	x, labels = w.Draw(100)
	for _, c := range []struct {
		bias         float64
		lapsed, kept bool
	}{{0.2, false, true}, {0.2, true, false}, {1, true, true}} {
		if _, kept := target.Steer(x, vec.Each(Numbers(labels), func(v float64) float64 { return v + c.bias }), c.lapsed); kept != c.kept {
			t.Errorf("%+v: kept %v", c, kept)
		}
	}
	if Lapsed(0, 5000, 6000) || Lapsed(10, 10, 100) || !Lapsed(0, 500, 1100) {
		t.Error("a reference lapses once it has been gone for longer than it stayed")
	}
}

func TestATargetWithoutUsableResponsesIsStillCautious(t *testing.T) {
	x, labels := seasons.New(6).Draw(2000)
	few := Numbers(slices.Concat(labels[:MinRows-1], slices.Repeat([]string{"21 ppm"}, 2001-MinRows)))
	for _, y := range [][]float64{few, make([]float64, 2000)} {
		target := NewTarget(x, y, nil)
		_, steers := target.Steer(x, Numbers(labels), false)
		if target.HasResponses() || !target.Rehearsal().Cautious || steers || !math.IsNaN(target.Losses(x, y)[0]) {
			t.Errorf("responses %v, steers %v, rehearsal %+v", target.HasResponses(), steers, target.Rehearsal())
		}
	}
}

func TestErrorCodesAmongTheResponsesAreIgnored(t *testing.T) {
	w := seasons.New(10)
	w.Season = 0
	coded := func(n, every int, code float64) (*mat.Dense, []float64) {
		x, labels := w.Draw(n)
		y := Numbers(labels)
		for i := 0; i < n; i += every {
			y[i] = code
		}
		return x, y
	}
	x, y := coded(2000, 10, -200)
	target := NewTarget(x, y, nil)
	if math.Abs(target.span-1) > 0.1 {
		t.Errorf("the response's deviation is %.2f", target.span)
	}
	x, y = coded(120, 3, -6)
	if s, found := target.Steer(x, y, false); found && seasons.Off(s.Correction.apply(x), x, 0) > 0.05 {
		t.Errorf("rows move %.2f", seasons.Off(s.Correction.apply(x), x, 0))
	}
}

func TestTiedNeighboursAreNotTheLowestResponses(t *testing.T) {
	rng, x, y := rand.New(rand.NewPCG(11, 0)), mat.NewDense(2000, 1, nil), make([]float64, 2000)
	for i := range y {
		x.Set(i, 0, float64(i%10))
		y[i] = x.At(i, 0) + 2*rng.NormFloat64()
	}
	if got := rmse(NewTarget(x, y, nil), x, y); got > 2.3 {
		t.Errorf("RMSE is %.2f, and the noise 2", got)
	}
}

func TestAWideTargetNamesAFault(t *testing.T) {
	const d = maxAxes + 44
	x, labels := seasons.New(7).Draw(160)
	rng, wide := rand.New(rand.NewPCG(7, 0)), mat.NewDense(160, d, nil)
	wide.Apply(func(i, f int, _ float64) float64 { return x.At(i, f%seasons.Features) + 0.05*rng.NormFloat64() }, wide)
	wide.SetCol(d-1, make([]float64, 160))
	target := NewTarget(vec.PickRows(wide, numbers(100)), Numbers(labels[:100]), nil)
	later := seasons.Read(vec.PickRows(wide, numbers(160)[100:]), 1, 3, 17)
	if found := target.Diagnose(Window{later, 4}); !slices.Contains(found.Faults, 17) {
		t.Errorf("faults %v", found.Faults)
	}
	if s, found := target.Steer(later, vec.Each(Numbers(labels[100:]), func(v float64) float64 { return v + 1 }), false); !found || !s.Correction.Diagonal() {
		t.Errorf("found %v, diagonal %v", found, s.Correction.Diagonal())
	}
}

func TestAReferenceOfOneSeasonLeavesAnUnrelatedFeatureAlone(t *testing.T) {
	w := seasons.New(8)
	draw := func(n int, weather func(i int) float64) (*mat.Dense, []float64) {
		x, labels := w.Draw(n)
		for i := range n {
			x.Set(i, 7, weather(i))
		}
		return x, Numbers(labels)
	}
	x, y := draw(4000, func(i int) float64 { return math.Sin(float64(i) / 640) })
	target := NewTarget(x, y, nil)
	x, y = draw(100, func(i int) float64 { return 0.5 + 0.2*math.Sin(float64(i)) })
	c := target.couple(target.standardise(seasons.Read(x, 1, 4, 0, 1, 2)), target.standardResponses(y))
	if moved := vec.Minus(c.Offset, c.Centre); moved[7] != 0 || moved[0] > -2 {
		t.Errorf("the features move by %.2f", moved)
	}
}

func TestDevicesThatMatchingHelpsAskForNoCaution(t *testing.T) {
	w := seasons.New(9)
	w.Season = 0
	x, labels := w.Draw(1200)
	keys, rng := make([]string, 1200), rand.New(rand.NewPCG(9, 0))
	offsets := vec.Each(make([]float64, 24*seasons.Features), func(float64) float64 { return 0.5 * rng.NormFloat64() })
	x.Apply(func(i, f int, v float64) float64 {
		keys[i] = string(rune('a' + i%24))
		return v + offsets[i%24*seasons.Features+f]
	}, x)
	if r := NewTarget(x, Numbers(labels), keys).Rehearsal(); r.Cautious || r.groups != "24 devices" {
		t.Errorf("cautious, although %v", r)
	}
}

// In one part of a curve's range a linear model is always off to one side, and the sensors are not the cause.
func TestACurveIsNoErrorOfTheSensors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(n int, low, high float64) (*mat.Dense, []float64) {
		x, y := mat.NewDense(n, 2, nil), make([]float64, n)
		for i := range y {
			v := low + (high-low)*random.Float64()
			x.SetRow(i, []float64{v, random.NormFloat64()})
			y[i] = v + v*v + 0.05*random.NormFloat64()
		}
		return x, y
	}
	x, y := draw(4000, -1, 1)
	target := NewTarget(x, y, nil)
	for _, low := range []float64{-1, -0.2, 0.6} {
		x, y := draw(200, low, low+0.4)
		if s, found := target.Steer(x, y, false); found && seasons.Off(s.Correction.apply(x), x, 0) > 0.03 {
			t.Errorf("rows from %v move %.3f", low, seasons.Off(s.Correction.apply(x), x, 0))
		}
	}
}

func TestAShortStayMustShowMoreThanAnyAsShortInTheTarget(t *testing.T) {
	w := seasons.New(12)
	x, labels := w.Draw(4000)
	y := Numbers(labels)
	for i := 1000; i < 1030; i++ {
		y[i] += 1.5 // a spell that no sensor reads
	}
	target := NewTarget(x, y, nil)
	for rows, want := range map[int]bool{12: false, 256: true} {
		x, labels = w.Draw(rows)
		if _, kept := target.Steer(x, vec.Each(Numbers(labels), func(v float64) float64 { return v + 1 }), true); kept != want {
			t.Errorf("after a stay of %d rows: kept %v", rows, kept)
		}
	}
}

func TestALapsedReferenceTeachesNoRelationOfItsSeason(t *testing.T) {
	w := seasons.New(13)
	draw := func(n int) (*mat.Dense, []float64) {
		x, labels := w.Draw(n)
		for i := range n {
			x.Set(i, 7, math.Sin(float64(i))) // the response does not depend on it
		}
		return x, Numbers(labels)
	}
	x, y := draw(4000)
	target := NewTarget(x, y, nil)
	x, y = draw(200)
	y = vec.Plus(y, vec.Each(mat.Col(nil, 7, x), func(v float64) float64 { return 0.5 + v/2 }))
	for _, lapsed := range []bool{false, true} {
		s, found := target.Steer(x, y, lapsed)
		if !found {
			t.Fatalf("lapsed %v: no steering", lapsed)
		}
		step := s.Correction.linear(make([]float64, 8), []float64{7: 1})
		if leaks := floats.Norm(step[:7], 2) > 0.1; leaks == lapsed {
			t.Errorf("lapsed %v: that feature moves the others by %.2f", lapsed, step[:7])
		}
	}
}

// A forest reads the one feature that gives the response, while the other models lean on those that have drifted.
func TestASoundFeatureIsNotMovedToMakeUpForOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 0))
	draw := func(n int, drift float64) (*mat.Dense, []float64) {
		x, y := mat.NewDense(n, 6, nil), make([]float64, n)
		for i := range y {
			v := random.NormFloat64()
			for f := range 6 {
				x.Set(i, f, v+v*v*v/4+drift+0.5*random.NormFloat64())
			}
			x.Set(i, 0, v)
			y[i] = v + v*v*v/4
		}
		return x, y
	}
	x, y := draw(3000, 0)
	target := NewTarget(x, y, nil)
	x, y = draw(200, 0.6)
	s, found := target.Steer(x, y, false)
	if !found {
		t.Fatal("no steering")
	}
	later, _ := draw(500, 0.6)
	moves := vec.Minus(mat.Col(nil, 0, s.Correction.apply(later)), mat.Col(nil, 0, later))
	if moved := floats.Norm(moves, 2) / math.Sqrt(500); moved > 0.02 || !s.Coupled {
		t.Errorf("the sound feature moves by %.3f; coupled %v", moved, s.Coupled)
	}
}

// A regulated feature holds still for weeks, and then moves again.
func TestAQuietSpellIsNoFaultOfGain(t *testing.T) {
	w := seasons.New(15)
	draw := func(n int, quiet func(i int) bool) *mat.Dense {
		x, _ := w.Draw(n)
		for i := range n {
			if quiet(i) {
				x.Set(i, 7, 0.05*x.At(i, 7))
			}
		}
		return x
	}
	for wasQuiet, want := range map[bool]float64{true: 1.3, false: 18} {
		target := NewTarget(draw(4000, func(i int) bool { return wasQuiet && i/300 == 5 }), make([]float64, 4000), nil)
		if gain := target.Diagnose(inRuns(draw(512, func(int) bool { return true }))).Correction.Gains[7]; gain > 2*want || gain < want/2 {
			t.Errorf("quiet in the target %v: the gain is %.1f", wasQuiet, gain)
		}
	}
}

func TestADayOfResponsesSetsNoGain(t *testing.T) {
	w := seasons.New(16)
	target := trained(t, w)
	x, _ := w.Draw(1)
	day, y := mat.NewDense(24, seasons.Features, nil), make([]float64, 24)
	day.Apply(func(i, f int, _ float64) float64 { return x.At(0, f) + 0.1*math.Sin(float64(i+f)/4) }, day)
	for i := range y {
		y[i] = math.Sin(float64(i) / 4)
	}
	if gains := target.couple(day, y).Gains; slices.Max(gains) > 1 {
		t.Errorf("the gains are %.1f", gains)
	}
}
