package recent

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/testkit/samples"
	"github.com/otstream/otstream/ot"
)

var onlyX = samples.Features[:1]

func scaling(t *testing.T, gain float64) *models.File {
	linear, err := ot.NewLinearMap(nil, mat.NewDense(1, 1, []float64{gain}), nil)
	if err != nil {
		t.Fatal(err)
	}
	return &models.File{Model: &codec.Model{Features: onlyX, Map: linear, Fill: []float64{7}}}
}

func column(values ...float64) []byte { return samples.Message(mat.NewDense(len(values), 1, values)) }

func counting(from, to int) (values []float64) {
	for v := from; v < to; v++ {
		values = append(values, float64(v))
	}
	return values
}

// deliver maps messages as a partition does, and then overwrites them as its next fetch would.
func deliver(w *Window, cfg *config.Config, model *models.File, values ...[]byte) {
	topic := kafkaio.Topic{MaxMessageBytes: 1 << 30}
	var messages []protocol.Message
	for _, value := range values {
		m := delivery.NewMessage(kafkaio.Record{Value: value}, &cfg.Limits)
		m.MapTo(delivery.NewOutbox(topic, topic, "s", 0), model, cfg)
		messages = append(messages, m)
	}
	w.Add(messages, model)
	for _, value := range values {
		clear(value)
	}
}

func pairs(w *Window, cfg *config.Config) (raw, published []float64) {
	if x, y := w.Pairs(onlyX, cfg); x != nil {
		return x.RawMatrix().Data, y.RawMatrix().Data
	}
	return nil, nil
}

func TestEachRowIsPairedWithWhatItsOwnModelPublished(t *testing.T) {
	for _, missing := range []string{"dead", "impute", "pass"} {
		var w Window
		cfg := config.Default()
		cfg.Features.Missing = missing
		deliver(&w, &cfg, nil, column(1))
		deliver(&w, &cfg, scaling(t, 10), column(math.NaN(), 2, math.MaxFloat64, 3), []byte("not Arrow"))
		deliver(&w, &cfg, scaling(t, 100), column(4), column(5))
		if raw, published := pairs(&w, &cfg); !slices.Equal(raw, counting(1, 6)) || !slices.Equal(published, []float64{1, 20, 30, 400, 500}) {
			t.Errorf("%s: %v became %v", missing, raw, published)
		}
		if x, _ := w.Pairs(samples.Features, &cfg); x != nil {
			t.Errorf("%s: there are pairs of columns that no message has", missing)
		}
		w.Clear()
		if raw, _ := pairs(&w, &cfg); raw != nil {
			t.Errorf("%s: %v outlived Clear", missing, raw)
		}
	}
}

func TestRowsThatKeysMappedArePairedWithWhatWasPublished(t *testing.T) {
	var w Window
	cfg, model, topic := config.Default(), scaling(t, 10), kafkaio.Topic{MaxMessageBytes: 1 << 30}
	cfg.By, cfg.HTTP = delivery.RecordKey, "0"
	add := func(value []byte, mapTo func(*delivery.Message, *delivery.Outbox)) {
		m := delivery.NewMessage(kafkaio.Record{Key: []byte("a"), Value: value}, &cfg.Limits)
		mapTo(m, delivery.NewOutbox(topic, topic, "s", 0))
		w.Add([]protocol.Message{m}, model)
	}
	add(column(append(counting(0, 600), math.NaN())...), func(m *delivery.Message, out *delivery.Outbox) {
		m.MapByKeys(out, model, &cfg, func(rows codec.KeyedRows, _ int64) { rows.Mapped.Scale(-1, rows.Raw) })
	})
	model = scaling(t, 10)
	negate := &keymap.Map{Recipe: keymap.Gains, Centre: []float64{0}, Offset: []float64{0}, Gains: []float64{-1}}
	model.Model.By, model.Model.Keys = "device", map[string]codec.KeyMap{"a": {Map: negate}}
	add(column(600), func(m *delivery.Message, out *delivery.Outbox) { m.MapTo(out, model, &cfg) })
	raw, published := pairs(&w, &cfg)
	if !slices.Equal(raw, counting(89, 601)) || !slices.EqualFunc(raw, published, func(x, y float64) bool { return y == -x }) {
		t.Errorf("%v became %v", raw, published)
	}
}

func TestTheWindowHoldsTheNewestRowsHoweverTheyCome(t *testing.T) {
	const total = 6000
	for _, c := range []struct{ messageRows, deliveryRows int }{{1, 1}, {50, 50}, {50, 3000}, {500, 1000}, {total, total}} {
		var w Window
		cfg := config.Default()
		for rows := range slices.Chunk(counting(0, total), c.deliveryRows) {
			var values [][]byte
			for part := range slices.Chunk(rows, c.messageRows) {
				values = append(values, column(part...))
			}
			deliver(&w, &cfg, nil, values...)
		}
		if raw, _ := pairs(&w, &cfg); len(raw) < 400 || len(raw) > 1024 || !slices.Equal(raw, counting(total-len(raw), total)) {
			t.Errorf("%+v: it holds %d rows: %v", c, len(raw), raw)
		}
	}
}

func TestWideRowsShortenTheWindow(t *testing.T) {
	var w Window
	cfg := config.Default()
	for _, rows := range []int{200, 10, 10, 10, 10} {
		pictures := codec.Values{Name: "picture", Data: slices.Repeat([]string{strings.Repeat("x", 100_000)}, rows)}
		deliver(&w, &cfg, nil, samples.Message(mat.NewDense(rows, 1, nil), pictures))
		if raw, _ := pairs(&w, &cfg); len(raw) < 30 || len(raw) > 84 {
			t.Errorf("it holds %d rows of 100 kB", len(raw))
		}
	}
}

func TestLentRowsOutliveTheirPlaceInTheWindow(t *testing.T) {
	var w Window
	cfg := config.Default()
	deliver(&w, &cfg, nil, column(counting(0, windowRows)...))
	lent := w.lend()[0].value
	before := slices.Clone(lent)
	for k := range 20 {
		deliver(&w, &cfg, nil, column(counting(k+1, k+1+windowRows)...))
	}
	if !slices.Equal(lent, before) {
		t.Error("a later delivery took their memory")
	}
}

func TestAMarkerIsNoLabelToScore(t *testing.T) {
	var w Window
	cfg := config.Default()
	cfg.Response, cfg.Features.MissingValues = "dose", []string{"-999"}
	batch, _ := codec.NewBatch(codec.Values{Name: onlyX[0].Name, Data: []float64{1, 2}}, codec.Values{Name: "dose", Data: []float64{-999, 5}})
	parts, _ := batch.Encode(math.MaxInt)
	deliver(&w, &cfg, scaling(t, 10), parts[0])
	if got := w.lend()[0].pairs(onlyX, &cfg, "dose"); len(got) != 2 || got[0].Label != "" || got[1].Label != "5" {
		t.Errorf("got %v", got)
	}
}
