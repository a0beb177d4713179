package evaluate

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/minibatch"
)

const hostile = "<b>\x1b"

// fleet has five keys of 100 rows and one of 4. Four are shifted, and the model shifts them
// back. It does the same to the hostile one, which was right as it came.
func fleet() (*codec.Model, minibatch.Rows) {
	model := &codec.Model{Features: codec.Features{{Name: "v", Width: 2}}, Map: turn(0, 0), By: "device", Keys: map[string]codec.KeyMap{}}
	rows := minibatch.Rows{X: normal(rand.New(rand.NewPCG(5, 0)), 504, 2)}
	for i := range 504 {
		key, shift := []string{"a", "b", "c", "d", hostile, ""}[i/100], []float64{20, -20, 30, -30, 0, 0}[i/100]
		floats.Add(rows.X.RawRowView(i), []float64{float64(i%2*10-5) + shift, float64(i/2%2*10 - 5)})
		rows.Labels, rows.Keys = append(rows.Labels, strconv.Itoa(i%4)), append(rows.Keys, key)
		if key == hostile {
			shift = 20
		}
		if key != "" {
			model.Keys[key] = codec.KeyMap{Map: &keymap.Map{Recipe: keymap.Offsets, Centre: []float64{shift, 0}, Gains: []float64{1, 1}, Offset: []float64{0, 0}}}
		}
	}
	return model, rows
}

func reportByKey(t *testing.T, model *codec.Model, rows minibatch.Rows) *Report {
	t.Helper()
	r := new(Report)
	if err := r.measure(t.Context(), model, rows, rows, corners(2, turn(0, 0)), Options{}); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAHarmedKeyIsNamedThoughTheMeanGains(t *testing.T) {
	model, rows := fleet()
	r := reportByKey(t, model, rows)
	if a := r.Accuracy; !a.OverUnadapted.won() || a.ZScore < 0.99 || !strings.Contains(r.Verdict, `It harms 1 of the 6 keys: "<b>\x1b".`) {
		t.Errorf("%s", r.Verdict)
	}
	if keys := r.Keys.Keys; keys[0].Outcome != Harms || keys[1].Outcome != TiesZScore || keys[5].Outcome != TooFewRows || keys[5].Rows != 4 {
		t.Errorf("%s", must(json.Marshal(keys)))
	}
	if page := string(must(r.HTML())); strings.Contains(page, "<b>\\x1b") || !strings.Contains(page, "<td>&#34;&lt;b&gt;") || !strings.Contains(page, "1 of the 6 keys have too few rows") {
		t.Error(page)
	}
	rows.Labels = nil
	if r := reportByKey(t, model, rows); !strings.Contains(r.Verdict, "It moves 1 of the 6 keys further") {
		t.Error(r.Verdict)
	}
	model.Deviations, model.MaxMove = []float64{1, 1}, 0.01
	if r := reportByKey(t, model, rows); r.Keys.Further > 0 {
		t.Errorf("with a limit: %s", r.Verdict)
	}
}

func TestKeysAreJudgedOnWithheldRows(t *testing.T) {
	model, rows := fleet()
	fitted, note, err := holdout.Withhold(dataset.Sample{Rows: rows, Numbers: make([]int64, 504)}, 0.4)
	model.Notes = map[string]string{holdout.NoteKey: must(note, err)}
	judged := 0
	for _, k := range reportByKey(t, model, rows).Keys.Keys {
		judged += k.Rows
	}
	if want := 504 - len(fitted.Keys); judged != want {
		t.Errorf("%d rows are judged, and %d were withheld", judged, want)
	}
}

func TestManyKeysAreNotHarmedByChanceAndTheTextStaysShort(t *testing.T) {
	random, keys := rand.New(rand.NewPCG(1, 1)), new(Keys)
	for k := range 1000 {
		var wrong [treatments][]float64
		for i := range 3 * 400 {
			wrong[i%3] = append(wrong[i%3], float64(random.IntN(2)))
		}
		accuracy := Model{Comparison: (&task{measure: Accuracy}).compare(wrong)}
		keys.Keys = append(keys.Keys, Key{Key: fmt.Sprint(k, strings.Repeat("k", 200)), Models: []Model{accuracy}, Distance: new(Comparison)})
	}
	keys.conclude(Accuracy)
	var text strings.Builder
	if err := (&Report{Measure: Accuracy, Keys: keys}).WriteText(&text); err != nil || keys.Harmed > 0 || text.Len() > 3000 || !strings.Contains(text.String(), "10 of 1000") {
		t.Errorf("%v, %d harmed: %s", err, keys.Harmed, &text)
	}
}

func TestKeysAreJudgedOnResponses(t *testing.T) {
	model, rows := fleet()
	for i := range rows.Labels {
		rows.Labels[i] = strconv.Itoa(i%2*10 - 5)
	}
	r := new(Report)
	if err := r.measure(t.Context(), model, rows, rows, responses(2, turn(0, 0)), Options{Response: "y"}); err != nil {
		t.Fatal(err)
	}
	if worst := r.Keys.Keys[0]; r.Keys.Harmed != 1 || worst.Key != hostile || worst.Accuracy != nil || worst.RMSE.Mapped < 5 || len(worst.Models) != 3 {
		t.Errorf("%s %+v", r.Verdict, worst)
	}
}
