// Package delivery turns a source partition's records into those of the mapped
// and the dead topic. The worker and a backfill share it.
package delivery

import (
	"cmp"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// Overhead stands for the memory that a message costs beside its bytes, so
	// that bounds in bytes also bound a flood of tiny ones.
	Overhead = 1 << 10
	// Unmapped is the version of a record that warm-up sent on as it came.
	Unmapped = "none"
)

// Decode reads the rows of a record. Every message's bytes become a batch here.
func Decode(r kafkaio.Record, limits codec.Limits) (*codec.Batch, error) {
	if r.Unreadable != nil {
		return nil, r.Unreadable
	}
	return codec.DecodeMessage(r.Value, limits)
}

// A Message is an input record, decoded when its rows are first needed. It is a protocol.Message.
type Message struct {
	record kafkaio.Record
	limits *codec.Limits
	// Once it is decoded, one of these is set.
	batch *codec.Batch
	err   error
	bytes int
	dead  int // rows that mapping sent to the dead topic
	// byKeys is what MapByKeys made of the last rows, one after another.
	byKeys []float64
}

// NewMessage wraps a fetched record.
func NewMessage(record kafkaio.Record, limits *codec.Limits) *Message {
	return &Message{record: record, limits: limits}
}

// Batch returns the message's rows, or why it has none.
func (m *Message) Batch() (*codec.Batch, error) {
	if m.batch == nil && m.err == nil {
		m.bytes = len(m.record.Value) + Overhead
		if m.batch, m.err = Decode(m.record, *m.limits); m.err == nil {
			m.bytes = max(m.bytes, m.batch.Size()+Overhead)
		}
	}
	return m.batch, m.err
}

// Offset returns the record's offset.
func (m *Message) Offset() int64 { return m.record.Offset }

// Timestamp returns the record's time, in Unix milliseconds.
func (m *Message) Timestamp() int64 { return m.record.Time.UnixMilli() }

// Size returns the message's rows, none if it cannot be decoded, and the memory that it takes.
func (m *Message) Size() (rows, bytes int) {
	if batch, err := m.Batch(); err == nil {
		rows = batch.Rows()
	}
	return rows, m.bytes
}

// Columns returns the numeric columns of a message that has rows.
func (m *Message) Columns() []codec.Column {
	if rows, _ := m.Size(); rows == 0 {
		return nil
	}
	return m.batch.Columns()
}

// LiveRows counts the rows that mapping has not sent to the dead topic.
func (m *Message) LiveRows() int {
	rows, _ := m.Size()
	return rows - m.dead
}

// MapTo queues the message's output, by a model from File.Serve. Without one, as
// during a warm-up, its rows go out as they came. If the model has keys, the settings' by
// may say where the rows' are.
func (m *Message) MapTo(out *Outbox, model *models.File, cfg *config.Config) {
	var keying *codec.Keying
	if model != nil && model.Model.By != "" {
		keying = m.keying(cmp.Or(cfg.By, model.Model.By), nil)
	}
	m.mapTo(out, model, cfg, keying)
}

func (m *Message) mapTo(out *Outbox, model *models.File, cfg *config.Config, keying *codec.Keying) {
	batch, err := m.Batch()
	if err != nil {
		out.deadMessage(m.record, CauseUndecodable, 0, err)
		return
	}
	rows, version, mapped := batch.Rows(), Unmapped, codec.Mapped{Output: batch}
	out.RowsIn, m.dead = out.RowsIn+rows, rows
	if model != nil {
		label := cfg.Outcome()
		if cfg.MapOnly {
			label = "" // only the learner reads it
		}
		audit := model.Audit
		audit.Keying = keying
		if mapped, err = audit.Apply(batch, model.Model, label, codec.Missing(cfg.Features.Missing)); err == nil {
			version, out.spent = model.Version, append(out.spent, mapped.Output)
		}
	} else {
		mapped.Output, err = passOn(batch, cfg)
	}
	if err != nil {
		out.deadMessage(m.record, CauseSchema, rows, err)
		return
	}
	if mapped.Output.Rows() > 0 || mapped.Rejected == nil {
		if err := out.sendRows(m.record, version, mapped.Output); err != nil {
			out.deadMessage(m.record, CauseTooLarge, rows, err)
			return
		}
	}
	if mapped.Rejected != nil {
		out.deadRows(m.record, mapped.Rejected, mapped.Cause)
	}
	m.dead = rows - mapped.Output.Rows()
}

// passOn gives rows that no model maps the columns that mapped ones will have.
func passOn(batch *codec.Batch, cfg *config.Config) (*codec.Batch, error) {
	var features codec.Features
	if cfg.KeepRaw {
		// The fleet has chosen none yet. If the message alone cannot decide them, it gets no copies.
		columns, selection := batch.Columns(), cfg.Selection()
		features, _ = codec.ChooseFeatures(columns, columns, selection)
	}
	return codec.Audit{KeepRaw: cfg.KeepRaw, Annotate: cfg.Annotate}.Pass(batch, features)
}

// Learnable returns the features of a message, in which a marker is a gap.
func (m *Message) Learnable(features codec.Features, cfg *config.Config) (*codec.Extraction, error) {
	batch, err := m.Batch()
	if err == nil {
		batch, err = batch.MaskMarkers(features, cfg.Features.MissingValues)
	}
	if err != nil {
		return nil, err
	}
	return batch.Extract(features, cfg.Outcome(), codec.MissingDead, nil)
}

// Extract returns the features of a message that is not mapped, as the target's
// are not, and queues what is bad for the dead topic. It returns nil if all is.
func (m *Message) Extract(out *Outbox, features codec.Features, cfg *config.Config) *codec.Extraction {
	batch, err := m.Batch()
	if err != nil {
		out.deadMessage(m.record, CauseUndecodable, 0, err)
		return nil
	}
	input, err := m.Learnable(features, cfg)
	var rejected *codec.Batch
	if err == nil {
		rejected, err = input.Rejected()
	}
	if err != nil {
		out.deadMessage(m.record, CauseSchema, batch.Rows(), err)
		return nil
	}
	if rejected != nil {
		out.deadRows(m.record, rejected, input.Cause())
	}
	return input
}
