package recent

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// placeColumn carries each row's place through mapping, which may reject some rows.
const placeColumn = "otstream_place_in_sample"

// Pairs returns the given features of the window's rows as they came and as they were
// published, row for row. It leaves out the rows that lack one on either side, and
// returns nil if that is all of them.
func (w *Window) Pairs(features codec.Features, cfg *config.Config) (raw, published *mat.Dense) {
	var before, after []float64
	for _, e := range w.lend() {
		for _, p := range e.pairs(features, cfg, "") {
			before, after = append(before, p.Raw...), append(after, p.Mapped...)
		}
	}
	if len(before) == 0 {
		return nil, nil
	}
	d := features.Dims()
	return mat.NewDense(len(before)/d, d, before), mat.NewDense(len(after)/d, d, after)
}

// A Pair is a row as it came and as it is mapped, with its label or "".
type Pair struct {
	Raw, Mapped []float64
	Label       string
}

// pairs returns those of the entry's rows that have every feature on both sides. The column of labels may be "".
func (e entry) pairs(features codec.Features, cfg *config.Config, column string) (pairs []Pair) {
	input, outputs := e.mapAgain(cfg)
	if input == nil {
		return nil
	}
	came, labels := completeRows(input, features), make([]string, input.Rows())
	if masked, err := input.MaskMarkers(nil, cfg.Features.MissingValues); err == nil && column != "" {
		found, _ := masked.Labels(column) // mapping has reported a column that cannot hold them
		copy(labels, found)
	}
	for _, output := range outputs {
		places := completeRows(output, codec.Features{{Name: placeColumn}})
		for i, y := range completeRows(output, features) {
			if y == nil || places[i] == nil {
				continue
			}
			if place := int(places[i][0]); came[place] != nil {
				pairs = append(pairs, Pair{came[place], y, labels[place]})
			}
		}
	}
	return pairs
}

// mapAgain returns the entry's rows, and the batches that the mapped topic got of them, with
// a placeColumn. It returns nil for a message that cannot take one more column.
func (e entry) mapAgain(cfg *config.Config) (input *codec.Batch, outputs []*codec.Batch) {
	batch, err := delivery.Decode(kafkaio.Record{Value: e.value}, cfg.Limits)
	if err != nil {
		return nil, nil
	}
	if slices.Contains(batch.Names(), delivery.KeyColumn) { // the rows came in several records
		own := *cfg
		own.By, cfg = delivery.KeyColumn, &own
	}
	places := make([]int64, batch.Rows())
	for i := range places {
		places[i] = int64(i)
	}
	if input, err = batch.Append(codec.Values{Name: placeColumn, Data: places}); err != nil {
		return nil, nil
	}
	parts, err := input.Encode(math.MaxInt)
	if err != nil {
		return nil, nil
	}
	// The message has passed the worker's limits, and what is added here must not fail them.
	limits := cfg.Limits
	limits.MessageBytes, limits.DecodedBytes, limits.Columns = math.MaxInt32, math.MaxInt32, math.MaxInt32
	unbounded := kafkaio.Topic{MaxMessageBytes: math.MaxInt32}
	out := delivery.NewOutbox(unbounded, unbounded, "", 0)
	if m := delivery.NewMessage(kafkaio.Record{Key: e.key, Value: parts[0]}, &limits); e.byKeys == nil {
		m.MapTo(out, e.model, cfg)
	} else {
		m.MapByKeys(out, e.model, cfg, func(rows codec.KeyedRows, _ int64) {
			mapped := rows.Mapped.RawMatrix().Data
			copy(mapped, e.byKeys[len(e.byKeys)-len(mapped):])
		})
	}
	for _, record := range out.Mapped {
		if output, err := delivery.Decode(record, limits); err == nil {
			outputs = append(outputs, output)
		}
	}
	return input, outputs
}

// completeRows returns each row's features, or nil for a row that lacks one.
func completeRows(batch *codec.Batch, features codec.Features) [][]float64 {
	rows := make([][]float64, batch.Rows())
	e, err := batch.Extract(features, "", codec.MissingDead, nil)
	if err != nil {
		return rows
	}
	x, _ := e.Complete()
	for i, place := range e.Rows() {
		rows[place] = x.RawRowView(i)
	}
	return rows
}
