package pipeline

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

var (
	rawFeatures = codec.Features{{Name: "raw_x"}, {Name: "raw_y"}, {Name: "raw_z"}}
	novelty     = codec.Features{{Name: "otstream_novelty"}}
)

// marked puts -200 in the first feature of every fourth row.
func marked(x *mat.Dense) *mat.Dense {
	for i := 0; i < x.RawMatrix().Rows; i += 4 {
		x.Set(i, 0, -200)
	}
	return x
}

// shiftingModel writes a model that takes 10 from each feature and knows nothing of the target.
func (r *rig) shiftingModel(markers ...string) string {
	linear := must(ot.NewLinearMap([]float64{10, 10, 10}, mat.NewDense(3, 3, []float64{1, 0, 0, 0, 1, 0, 0, 0, 1}), make([]float64, 3)))
	path := filepath.Join(r.TempDir(), "model.arrow")
	r.check(os.WriteFile(path, must(models.Encode(&codec.Model{Features: samples.Features, Map: linear, Markers: markers})).Data, 0o600))
	return path
}

func (r *rig) currentModel() *codec.Model {
	path := filepath.Join(r.TempDir(), "current.arrow")
	must(r.fleet().Save(r.Context(), "current", path))
	return must(models.Read(path)).Model
}

// largestMove returns that of a record's rows, in the given deviations.
func largestMove(record placed, deviations []float64) (largest float64) {
	moves := values(record.Value, samples.Features)
	moves.Sub(moves, values(record.Value, rawFeatures))
	for i, move := range moves.RawMatrix().Data {
		largest = max(largest, math.Abs(move)/deviations[i%3])
	}
	return largest
}

func TestAFleetLearnsNoMarkerAndKeepsThemInItsModels(t *testing.T) {
	for name, declare := range map[string]func(*rig){
		"setting":    func(r *rig) { r.cfg.Features.MissingValues = []string{"-200"} },
		"model file": func(r *rig) { r.cfg.Model = r.shiftingModel("-200") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *config.Config) { c.Features.Missing = "pass" })
			declare(r)
			r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: samples.Message(marked(r.clean(800)))})
			x, ids := r.drifted(800)
			r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: samples.Message(marked(x), codec.Values{Name: "id", Data: ids})})
			r.start()
			if got := values(r.awaitRows(0)[0].Value, samples.Features).RawMatrix().Rows; got != 600 {
				t.Errorf("%d rows came out with every feature, not 600", got)
			}
			r.eventually("a model is learned", func() bool { return r.view().Guide().Found() })
			if source, target := r.admitted(), must(state.Payload[minibatch.Reference](r.view().Reference())).Rows(); source != 600 || target != 600 {
				t.Errorf("%d source rows and %d target rows were learned, not 600 of each", source, target)
			}
			if m := r.currentModel(); m.Notes["fitted_by"] != "minibatch" || !slices.Equal(m.Markers, []string{"-200"}) {
				t.Errorf("the model has the markers %q and the notes %v", m.Markers, m.Notes)
			}
		})
	}
}

func TestAWorkerAnnotatesFromTheReferenceAndCutsWhatGrows(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.KeepRaw, c.Annotate, c.Topics.MaxMessageBytes = true, true, 32<<10 })
	r.warm()
	if m := r.currentModel(); m.Target != nil || len(m.Deviations) != 3 {
		t.Errorf("the fleet's model has the sample %v and the deviations %v", m.Target, m.Deviations)
	}
	from := len(r.truth)
	x, numbers := r.drifted(700)
	x.SetRow(0, []float64{40, 10, 30})
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: samples.Message(x, codec.Values{Name: "id", Data: numbers})})
	var scores, raw []float64
	parts := slices.DeleteFunc(r.awaitRows(from), func(record placed) bool { return ids(record.Value)[0] < from })
	for _, record := range parts {
		scores = append(scores, values(record.Value, novelty).RawMatrix().Data...)
		raw = append(raw, values(record.Value, rawFeatures).RawMatrix().Data...)
		e := must(must(codec.DecodeMessage(record.Value, codec.Limits{})).Extract(novelty, "otstream_model", codec.MissingDead, nil))
		if _, versions := e.Complete(); versions[0] != record.Header(delivery.HeaderModel) {
			t.Errorf("a row names model %s, and its record %s", versions[0], record.Header(delivery.HeaderModel))
		}
	}
	if len(parts) < 2 || !slices.Equal(raw, x.RawMatrix().Data) {
		t.Errorf("%d parts hold %d raw values, which are not those sent", len(parts), len(raw))
	}
	if strange, usual := scores[0], slices.Sorted(slices.Values(scores))[350]; !(strange > 0.95 && usual < 0.5) {
		t.Errorf("a strange row scores %v, and a usual one %v", strange, usual)
	}
}

func TestALimitHoldsAlsoForAModelWithoutDeviations(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.KeepRaw, c.MaxMove = true, 0.5 })
	stop := r.warm()
	learned := r.currentModel()
	stop()
	if learned.MaxMove != 0.5 {
		t.Errorf("the fleet's model has the limit %v", learned.MaxMove)
	}
	from, old := len(r.truth), r.shiftingModel()
	r.start(func(c *config.Config) { c.Model, c.MapOnly, c.MaxMove = old, true, 2 })
	r.eventually("the file is in service", func() bool { return r.view().InService().Version == must(models.Read(old)).Version })
	r.sendSource(4, 32)
	for _, record := range r.awaitRows(0) {
		want := 0.5
		if ids(record.Value)[0] >= from {
			want = 2
		}
		if got := largestMove(record, learned.Deviations); math.Abs(got-want) > 1e-9 {
			t.Errorf("rows moved by %v deviations, not %v", got, want)
		}
	}
}

func TestAWorkerRefusesAModelFileThatLacksWhatItsSettingsNeed(t *testing.T) {
	r := newRig(t)
	for words, change := range map[string]func(*config.Config){
		"--max-move needs": func(c *config.Config) { c.MaxMove = 1 },
		"--annotate needs": func(c *config.Config) { c.Annotate, c.MapOnly = true, true },
	} {
		cfg := r.cfg
		cfg.Model = r.shiftingModel()
		change(&cfg)
		if err := Run(t.Context(), cfg, r.log); !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
	if version := r.view().InService().Version; version != "" {
		t.Errorf("model %s was put in service", version)
	}
}

func TestRowsOfTheWarmUpHaveTheColumnsOfMappedOnes(t *testing.T) {
	r := newRig(t, func(c *config.Config) {
		c.Warmup, c.KeepRaw, c.Annotate, c.Features.Ignore = "passthrough", true, true, []string{"id"}
	})
	r.sendSource(1, 8)
	r.start()
	got := must(codec.DecodeMessage(r.awaitRows(0)[0].Value, codec.Limits{})).Names()
	if want := "id x y z raw_x raw_y raw_z otstream_model otstream_novelty"; strings.Join(got, " ") != want {
		t.Errorf("got the columns %v", got)
	}
}

func TestAWorkerWarnsThatItsRefitsWillDropMarkers(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Features.MissingValues, c.MaxMove = []string{"-200"}, 50 })
	r.warm()()
	if early := r.logs.FilterMessageSnippet("give every worker").All(); len(early) > 0 {
		t.Fatalf("a worker that has the settings warned: %v", early)
	}
	r.start(func(c *config.Config) { c.Features.MissingValues, c.MaxMove = nil, 0 })
	r.awaitLog("give every worker --missing-value", 1)
	r.awaitLog("give every worker --max-move", 1)
}
