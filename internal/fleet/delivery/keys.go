package delivery

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
)

// RecordKey is the value of by that stands for the Kafka record's key.
const RecordKey = "_key"

// KeptRows is how many of its last rows a message keeps for ByKeys.
const KeptRows = 512

// Key returns the record's key.
func (m *Message) Key() []byte { return m.record.Key }

// Bytes returns the length of its records' values.
func (m *Message) Bytes() (bytes int) {
	if len(m.parts) <= 1 {
		return len(m.record.Value)
	}
	for i := range m.parts {
		bytes += len(m.parts[i].record.Value)
	}
	return bytes
}

// HasColumn reports whether the message has a column that answers to a name, be it one that cannot hold keys.
func (m *Message) HasColumn(name string) bool {
	batch, err := m.Batch()
	return err == nil && batch.Has(name)
}

// A KeyedFunc takes the rows to map of the record at an offset.
type KeyedFunc func(rows codec.KeyedRows, offset int64)

// keying says where the rows' keys are, if they have any. Without mapRows, the model's keys map them.
type keying struct {
	by      string
	mapRows KeyedFunc
	// keep asks for ByKeys.
	keep bool
}

func (k keying) of(m *Message) *codec.Keying {
	own := &codec.Keying{Column: k.by}
	switch {
	case k.by == "":
		return nil
	case k.by == RecordKey && m.format != nil:
		own.Column = KeyColumn
	case k.by == RecordKey:
		own = &codec.Keying{Key: string(m.record.Key)}
	}
	if k.mapRows != nil {
		own.Map = func(rows codec.KeyedRows) {
			if m.byRecord(rows, k.mapRows); k.keep {
				mapped := rows.Mapped.RawMatrix()
				m.byKeys = slices.Clone(mapped.Data[max(0, mapped.Rows-KeptRows)*mapped.Cols:])
			}
		}
	}
	return own
}

// byRecord hands over each record's rows apart, since a key knows by the offset which it has learned from.
func (m *Message) byRecord(all codec.KeyedRows, visit KeyedFunc) {
	if len(m.parts) <= 1 {
		visit(all, m.Offset())
		return
	}
	from, end := 0, 0
	for part := range m.Parts() {
		count, _ := part.Size()
		end += count
		to := from
		for to < len(all.Places) && all.Places[to] < end {
			to++
		}
		if from < to {
			_, d := all.Raw.Dims()
			visit(codec.KeyedRows{
				Raw: all.Raw.Slice(from, to, 0, d).(*mat.Dense), Mapped: all.Mapped.Slice(from, to, 0, d).(*mat.Dense),
				Places: all.Places[from:to], Keys: all.Keys[from:to], Labels: within(all.Labels, from, to), Imputed: within(all.Imputed, from, to),
			}, part.Offset())
		}
		from = to
	}
}

func within[T any](values []T, from, to int) []T {
	if values == nil {
		return nil
	}
	return values[from:to]
}

// MapByKeys is MapTo where mapRows maps the rows by the settings' keys, in place of any that the model has.
func (m *Message) MapByKeys(out *Outbox, model *models.File, cfg *config.Config, mapRows KeyedFunc) {
	m.mapTo(out, model, cfg, keying{by: cfg.By, mapRows: mapRows, keep: cfg.HTTP != ""}) // or nobody can ask for figures
}

// ByKeys returns what mapRows made of the last rows, one after another, or nil.
func (m *Message) ByKeys() []float64 { return m.byKeys }

// VisitKeyedRows gives visit the rows that MapByKeys would give mapRows, and has no output.
func (m *Message) VisitKeyedRows(model *codec.Model, cfg *config.Config, visit KeyedFunc) {
	batch, err := m.batchFor(model.Features, cfg)
	if err != nil {
		return
	}
	audit := codec.Audit{Keying: keying{by: cfg.By, mapRows: visit}.of(m)}
	if mapped, err := audit.Apply(batch, model, cfg.Outcome(), codec.Missing(cfg.Features.Missing)); err == nil {
		mapped.Output.Release()
	}
}

// KeysOf returns the key of each complete row of the message's extraction, or nil if they have none.
func (m *Message) KeysOf(e *codec.Extraction, by string) ([]string, error) {
	switch by {
	case "":
		return nil, nil
	case RecordKey:
		if m.format != nil {
			return e.Keys(KeyColumn)
		}
		if len(m.record.Key) == 0 {
			return nil, nil
		}
		return slices.Repeat([]string{string(m.record.Key)}, len(e.Rows())), nil
	}
	return e.Keys(by)
}
