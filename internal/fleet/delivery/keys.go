package delivery

import (
	"slices"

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

// Bytes returns the length of the record's value.
func (m *Message) Bytes() int { return len(m.record.Value) }

// HasColumn reports whether the message has a column that answers to a name, be it one that cannot hold keys.
func (m *Message) HasColumn(name string) bool {
	batch, err := m.Batch()
	return err == nil && batch.Has(name)
}

func (m *Message) keying(by string, mapRows func(codec.KeyedRows)) *codec.Keying {
	if by == RecordKey {
		return &codec.Keying{Key: string(m.record.Key), Map: mapRows}
	}
	return &codec.Keying{Column: by, Map: mapRows}
}

// MapByKeys is MapTo where mapRows maps the rows by the settings' keys, in place of any that the model has.
func (m *Message) MapByKeys(out *Outbox, model *models.File, cfg *config.Config, mapRows func(codec.KeyedRows)) {
	m.mapTo(out, model, cfg, m.keying(cfg.By, func(rows codec.KeyedRows) {
		if mapRows(rows); cfg.HTTP != "" { // or nobody can ask for figures
			mapped := rows.Mapped.RawMatrix()
			m.byKeys = slices.Clone(mapped.Data[max(0, mapped.Rows-KeptRows)*mapped.Cols:])
		}
	}))
}

// ByKeys returns what mapRows made of the last rows, one after another, or nil.
func (m *Message) ByKeys() []float64 { return m.byKeys }

// VisitKeyedRows gives visit the rows that MapByKeys would give mapRows, and has no output.
func (m *Message) VisitKeyedRows(model *codec.Model, cfg *config.Config, visit func(codec.KeyedRows)) {
	batch, err := m.Batch()
	if err != nil {
		return
	}
	audit := codec.Audit{Keying: m.keying(cfg.By, visit)}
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
		if len(m.record.Key) == 0 {
			return nil, nil
		}
		return slices.Repeat([]string{string(m.record.Key)}, len(e.Rows())), nil
	}
	return e.Keys(by)
}
