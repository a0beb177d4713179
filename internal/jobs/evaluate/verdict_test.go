package evaluate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// responses is corners, with the first feature before the drift as the number to predict.
func responses(seed uint64, drift ot.Map) minibatch.Rows {
	rows := corners(seed, turn(0, 0))
	for i := range rows.Labels {
		rows.Labels[i] = strconv.FormatFloat(rows.X.At(i, 0), 'f', -1, 64)
	}
	drift.ApplyTo(rows.X, rows.X)
	return rows
}

func TestGoodNewsNeedsEveryModel(t *testing.T) {
	model := func(gain, margin float64) Model {
		g := Gain{gain, margin}
		return Model{Comparison: Comparison{Scores: Scores{Unadapted: 10}, OverUnadapted: g, OverZScore: Gain{0.1, 0.01}}, beatsGuess: [...]bool{true, true, true}}
	}
	wins, loses, level := model(0.2, 0.02), model(-0.03, 0.02), model(0, 0.02)
	for _, c := range []struct {
		measure Measure
		models  []Model
		want    Outcome
	}{
		{Accuracy, []Model{wins, wins, wins}, Helps},
		{Accuracy, []Model{wins, wins, level}, Helps},
		{Accuracy, []Model{wins, wins, loses}, Disagree},
		{Accuracy, []Model{wins, wins, model(0.02, 0.1)}, Disagree},
		{Accuracy, []Model{wins, level, level}, Disagree},
		{Accuracy, []Model{level, level, loses}, Harms},
		{Accuracy, []Model{level, level, level}, NoGain},
		{RMSE, []Model{wins, wins, model(0, 0.3)}, Helps},
		{RMSE, []Model{wins, wins, model(0, 0.8)}, Disagree},
	} {
		if got := decide(c.measure, c.models); got != c.want {
			t.Errorf("%s, want %s: %+v", got, c.want, c.models)
		}
	}
}

func TestADisagreementIsTheVerdict(t *testing.T) {
	draw := func(seed uint64, shift float64) minibatch.Rows {
		rows := minibatch.Rows{X: normal(rand.New(rand.NewPCG(seed, 0)), 300, 2)}
		for i := range 300 {
			row := rows.X.RawRowView(i)
			rows.Labels = append(rows.Labels, strconv.FormatBool(row[0] > 0))
			row[1] += shift
		}
		return rows
	}
	// Only the first feature matters. The source's second is far off, which upsets distances and hardly the
	// forest. The map mends that, and shifts the first a little.
	m := must(ot.NewLinearMap(nil, mat.NewDense(2, 2, []float64{1, 0, 0, 1}), []float64{0.4, -40}))
	r := report(t, m, draw(1, 40), draw(2, 0), "x")
	if r.Outcome != Disagree || r.Tone != Mixed || !strings.Contains(r.Verdict, "the forest (harm)") || !strings.Contains(r.Verdict, "nearest neighbours (a gain)") {
		t.Error(r.Verdict)
	}
	if r.Accuracy.Comparison != r.Models[0].Comparison || r.Models[0].Name != neighbours || *r.Accuracy.OnTarget < 0.9 {
		t.Errorf("accuracy is not that of nearest neighbours: %+v", r.Accuracy)
	}
}

// Each feature alone tells the classes apart. Unadapted, half of them are swapped, so the seed decides the forest's vote.
func TestAForestsMarginCoversItsSeed(t *testing.T) {
	draw := func(seed uint64, swapped float64) minibatch.Rows {
		rows := minibatch.Rows{X: normal(rand.New(rand.NewPCG(seed, 0)), 400, 2)}
		for i := range 400 {
			row, at := rows.X.RawRowView(i), float64(i%2*20-10)
			row[0], row[1], rows.Labels = row[0]+at, row[1]+swapped*at, append(rows.Labels, strconv.Itoa(i%2))
		}
		return rows
	}
	m := must(ot.NewLinearMap(nil, mat.NewDense(2, 2, []float64{1, 0, 0, -1}), nil))
	if got := report(t, m, draw(1, -1), draw(2, 1), "x").Models[2]; got.OverUnadapted.Margin < 0.2 {
		t.Errorf("%+v", got)
	}
}

func TestVerdictsOnResponses(t *testing.T) {
	still, o := turn(0, 0), Options{Response: "y"}
	for want, maps := range map[Outcome][2]ot.Map{
		Helps: {turn(60, 0), turn(-60, 0)}, Harms: {still, turn(0, 3)}, NoGain: {still, turn(0, 0.001)}, TrailsZScore: {turn(0, 3), still},
	} {
		source := responses(1, maps[0])
		source.Labels[0], source.Labels[1], source.Labels[2] = "", "n/a", "1e200"
		r := reportWith(t, o, maps[1], source, responses(2, still), "x")
		if r.Outcome != want || r.Accuracy != nil || r.RMSE.Rows != 397 || !strings.HasPrefix(r.Warnings[0], "2 rows") {
			t.Errorf("want %s: %s %q", want, r.Verdict, r.Warnings)
		}
		if shifted := r.Models[1]; want == Harms && math.Abs(shifted.Mapped-3) > 0.05 {
			t.Errorf("a shift by 3 gives the linear model an RMSE of %v", shifted.Mapped)
		}
	}
}

func TestATinyRiseOfRMSEIsNoHarm(t *testing.T) {
	for rise, want := range map[float64]bool{1.005: false, 1.02: true} {
		before, after := slices.Repeat([]float64{4}, 100), slices.Repeat([]float64{4 * rise * rise}, 100)
		if got := (&task{measure: RMSE}).compare([...][]float64{before, before, after}); got.OverUnadapted.lost() != want {
			t.Errorf("%+v", got)
		}
	}
}

func TestNoiseIsNoBetterThanGuessing(t *testing.T) {
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 7))
		// The first class is the commonest. Unadapted, no row is taken for it; mapped, every row is.
		source := minibatch.Rows{X: normal(random, 200, 2)}
		for range 200 {
			source.Labels = append(source.Labels, strconv.Itoa(max(0, random.IntN(4+6*int(seed))-6*int(seed))))
		}
		turn(0, 30).ApplyTo(source.X, source.X)
		m := must(ot.NewLinearMap(nil, mat.NewDense(2, 2, []float64{1, 0, 0, 1}), []float64{-35, -5}))
		if r := report(t, m, source, corners(2, turn(0, 0)), "x"); r.Outcome != Guessing || r.Tone != Bad || !strings.HasPrefix(r.Verdict, "No better than guessing") {
			t.Error(r.Verdict)
		}
	}
	source := responses(1, turn(0, 50))
	slices.Sort(source.Labels)
	if r := reportWith(t, Options{Response: "y"}, turn(0, -50), source, responses(2, turn(0, 0)), "x"); r.Outcome != Guessing {
		t.Error(r.Verdict)
	}
}

func TestOneClassAloneCanBeatAGuess(t *testing.T) {
	source := corners(1, turn(0, 20))
	for i := range source.Labels {
		if i%4 != 0 {
			source.Labels[i] = ""
		}
	}
	if r := report(t, turn(0, -20), source, corners(2, turn(0, 0)), "x"); r.Outcome != TiesZScore {
		t.Error(r.Verdict)
	}
}

func TestAQuantityIsNoClass(t *testing.T) {
	relabel := func(seed uint64, label func(i int, y float64) float64) minibatch.Rows {
		rows := responses(seed, turn(0, 0))
		for i := range rows.Labels {
			rows.Labels[i] = strconv.FormatFloat(label(i, rows.X.At(i, 0)), 'f', -1, 64)
		}
		return rows
	}
	for name, c := range map[string]struct {
		label   func(int, float64) float64
		classes bool
	}{
		"fractions":            {func(_ int, y float64) float64 { return math.Round(4*y) / 4 }, false},
		"rounded and noisy":    {func(i int, y float64) float64 { return math.Round(3*y) + float64(i/4%5) }, false},
		"whole and unique":     {func(_ int, y float64) float64 { return math.Mod(math.Round(1e9*y), 1e6) }, false},
		"a few levels":         {func(_ int, y float64) float64 { return math.Round(y) / 2 }, true},
		"many zones":           {func(_ int, y float64) float64 { return math.Round(2.5 * y) }, true},
		"many classes, by lot": {func(i int, _ float64) float64 { return float64(i / 4 % 30) }, true},
	} {
		r := report(t, turn(0, 0), relabel(1, c.label), relabel(2, c.label), "x")
		if refused := r.Outcome == NotClasses && r.Accuracy == nil && strings.Contains(r.Verdict, "--response"); refused == c.classes {
			t.Errorf("%s: %s", name, r.Verdict)
		}
	}
}

func TestARareClassThatIsLostIsNamed(t *testing.T) {
	// The rare class lies far out. The map mends the others' shift, and puts it on one of them.
	withRare := func(rows minibatch.Rows, at float64) minibatch.Rows {
		for i := 0; i < 400; i += 25 {
			rows.X.SetRow(i, []float64{at + float64(i)/400, 5})
			rows.Labels[i] = `leak "A"`
		}
		return rows
	}
	r := report(t, turn(0, -10), withRare(corners(1, turn(0, 10)), 15), withRare(corners(2, turn(0, 0)), 18), "x")
	if c := r.Classes[0]; !c.Harmed || c.Rows != 16 || c.Recall[forest].Unadapted != 1 || c.Recall[forest].Mapped != 0 || r.Classes[1].Harmed {
		t.Errorf("%+v", r.Classes)
	}
	if !r.Accuracy.OverUnadapted.won() || r.Tone == Good || !strings.Contains(r.Verdict, `recall of 1 of the 5 classes: "leak "A"" (from 100.0% to 0.0%`) {
		t.Error(r.Verdict)
	}
}

func TestASmallLossOfRecallIsNotNamed(t *testing.T) {
	for lost, want := range map[int]bool{5: false, 15: true} {
		p := predictions{truth: make([]float64, 2000)}
		after := make([]float64, 2000)
		for i := range after {
			if i*37%100 < lost {
				after[i] = 1
			}
		}
		p.models = []answers{{name: forest, said: [...][]float64{p.truth, p.truth, after}}}
		if got := (&task{measure: Accuracy, classes: []string{"a", "b"}}).recalls(p); got[0].Harmed != want {
			t.Errorf("%+v", got)
		}
	}
}

func TestADrawKeepsRareClasses(t *testing.T) {
	labels := slices.Concat(slices.Repeat([]string{"common"}, 5000), slices.Repeat([]string{"rare"}, 300))
	drawn := groupByKey(labels, withRareClasses(labels, indices(len(labels)), 1000))
	if len(drawn["common"]) != 1000 || len(drawn["rare"]) != 100 {
		t.Errorf("%d and %d", len(drawn["common"]), len(drawn["rare"]))
	}
}

func TestThePageStressesTheBestFigureAndBadNews(t *testing.T) {
	source, target := corners(1, turn(0, 0)), corners(2, turn(0, 0))
	page := string(must(report(t, turn(0, 20), source, target, "x").HTML()))
	if !strings.Contains(page, "<td><b>100.0%</b></td><td><b>100.0%</b></td><td>50.0%</td>") || strings.Count(page, " mapped</b>") > 1 {
		t.Error("the bold figures are not the best")
	}
	source.Labels = nil
	if page := string(must(report(t, turn(0, 20), source, target, "x").HTML())); !strings.Contains(page, `"banner bad">The map moves the source further`) {
		t.Error("the banner is not bad")
	}
}

func TestNamesAreShownAsTyped(t *testing.T) {
	for name, want := range map[string]string{`温度 & "湿度"`: `"温度 & "湿度""`, `a\b`: `"a\b"`, "a\u3000b": "\"a\u3000b\"", "a\nb": `"a\nb"`, "a\xffb": `"a\xffb"`} {
		r := new(Report)
		if r.warn("in %q and %[1]q", name); r.Warnings[0] != "in "+want+" and "+want {
			t.Error(r.Warnings[0])
		}
	}
}
