// Package delivery turns a source partition's records into those of the mapped
// and the dead topic. The worker and a backfill share it.
package delivery

import (
	"cmp"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/format/events"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// Overhead stands for the memory that a message costs beside its bytes, so
	// that bounds in bytes also bound a flood of tiny ones.
	Overhead = 1 << 10
	// Unmapped is the version of a record that warm-up sent on as it came.
	Unmapped = "none"
)

// A Message is an input record, decoded when its rows are first needed, or some
// records that Join has made one. It is a protocol.Message.
type Message struct {
	record *kafkaio.Record
	limits *codec.Limits
	// parts is the message itself, or those that it joins. Its capacity reaches the end of their group. It is nil for Arrow.
	parts []Message
	// format is nil for Arrow. Other messages are called events.
	format *format
	memory *events.Memory // may be nil

	// Once it is decoded, one of these is set: batch for Arrow, and span for events.
	batch *codec.Batch
	span  events.Span
	err   error
	bytes int
	dead  int // rows that mapping sent to the dead topic
	// byKeys is what MapByKeys made of the last rows, one after another.
	byKeys []float64

	// These are the last that were made of the events, and that started with them.
	projection *projection
	joined     *Message
}

// NewMessage wraps a record that should hold Arrow.
func NewMessage(record kafkaio.Record, limits *codec.Limits) *Message {
	return &Message{record: &record, limits: limits}
}

// Err returns why the message cannot be decoded, or nil.
func (m *Message) Err() error {
	switch {
	case m.err != nil || m.batch != nil || !m.span.Empty():
	case m.format != nil:
		m.scan()
	default:
		if m.batch, m.err = Decode(*m.record, *m.limits); m.err == nil {
			m.bytes = m.batch.Size()
		}
	}
	return m.err
}

// Batch returns the message's rows with all their columns, or why it has none.
// Those of events are gathered anew at each call, which costs far more than mapping them.
func (m *Message) Batch() (*codec.Batch, error) { return new(Layout).Batch(m) }

// batchFor returns the message's rows, with at least some features and the columns that the settings give a role.
func (m *Message) batchFor(features codec.Features, cfg *config.Config) (*codec.Batch, error) {
	if m.Err() != nil || m.format == nil {
		return m.batch, m.err
	}
	p, err := m.project(features, cfg, cfg.By)
	return p.batch, err
}

// Offset returns the record's offset.
func (m *Message) Offset() int64 { return m.record.Offset }

// Timestamp returns the record's time, in Unix milliseconds.
func (m *Message) Timestamp() int64 { return m.record.Time.UnixMilli() }

// Size returns the message's rows, none if it cannot be decoded, and the memory that it takes.
func (m *Message) Size() (rows, bytes int) {
	switch {
	case m.Err() != nil:
	case m.format != nil:
		rows, bytes = m.span.Size()
	default:
		rows, bytes = m.batch.Rows(), m.bytes
	}
	return rows, max(bytes, m.Bytes()) + Overhead
}

// Survey adds the message's columns to a set, if it has rows.
func (m *Message) Survey(set *protocol.ColumnSet) {
	switch rows, _ := m.Size(); {
	case rows == 0:
	case m.format != nil:
		m.surveyEvents(set)
	default:
		set.Add(m.batch.Columns(), rows)
	}
}

// Columns returns the numeric columns of a message that has rows.
func (m *Message) Columns() []codec.Column {
	var set protocol.ColumnSet
	m.Survey(&set)
	return set.Columns()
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
	var keys keying
	if model != nil && model.Model.By != "" {
		keys.by = cmp.Or(cfg.By, model.Model.By)
	}
	m.mapTo(out, model, cfg, keys)
}

func (m *Message) mapTo(out *Outbox, model *models.File, cfg *config.Config, keys keying) {
	err := m.Err()
	if err != nil {
		out.deadMessage(*m.record, CauseUndecodable, 0, err)
		return
	}
	if m.format != nil {
		m.mapEvents(out, model, cfg, keys)
		return
	}
	batch := m.batch
	rows, version, mapped := batch.Rows(), Unmapped, codec.Mapped{Output: batch}
	out.RowsIn, m.dead = out.RowsIn+rows, rows
	if model != nil {
		audit := model.Audit
		audit.Keying = keys.of(m)
		if mapped, err = audit.Apply(batch, model.Model, outcome(cfg), codec.Missing(cfg.Features.Missing)); err == nil {
			version, out.spent = model.Version, append(out.spent, mapped.Output)
		}
	} else {
		mapped.Output, err = passOn(batch, cfg)
	}
	if err != nil {
		out.deadMessage(*m.record, CauseSchema, rows, err)
		return
	}
	if mapped.Output.Rows() > 0 || mapped.Rejected == nil {
		if err := out.sendRows(*m.record, version, mapped.Output); err != nil {
			out.deadMessage(*m.record, CauseTooLarge, rows, err)
			return
		}
	}
	if mapped.Rejected != nil {
		out.deadRows(*m.record, mapped.Rejected, mapped.Cause)
	}
	m.dead = rows - mapped.Output.Rows()
	out.Passed += m.passed(mapped.Output.Rows(), model, cfg)
}

// passed counts those of the message's published rows that features.missing let through unmapped.
func (m *Message) passed(published int, model *models.File, cfg *config.Config) int {
	if model == nil || codec.Missing(cfg.Features.Missing) != codec.MissingPass {
		return 0
	}
	features := model.Model.Features
	batch, err := m.batchFor(features, cfg)
	if err == nil {
		batch, err = batch.MaskMarkers(features, model.Model.Markers)
	}
	if err != nil {
		return 0 // mapping has reported it
	}
	complete, err := batch.Extract(features, outcome(cfg), codec.MissingPass, nil)
	if err != nil {
		return 0
	}
	return max(0, published-len(complete.Rows()))
}

// outcome is the column that mapping checks. Only the learner reads it.
func outcome(cfg *config.Config) string {
	if cfg.MapOnly {
		return ""
	}
	return cfg.Outcome()
}

// ownFeatures are those that get copies while the fleet has chosen none. If a message's columns cannot decide them, there are none.
func ownFeatures(columns []codec.Column, cfg *config.Config) codec.Features {
	features, _ := codec.ChooseFeatures(columns, columns, cfg.Selection())
	return features
}

// passOn gives rows that no model maps the columns that mapped ones will have.
func passOn(batch *codec.Batch, cfg *config.Config) (*codec.Batch, error) {
	var features codec.Features
	if cfg.KeepRaw {
		features = ownFeatures(batch.Columns(), cfg)
	}
	return codec.Audit{KeepRaw: cfg.KeepRaw, Annotate: cfg.Annotate}.Pass(batch, features)
}

// Learnable returns the features of a message, in which a marker is a gap.
func (m *Message) Learnable(features codec.Features, cfg *config.Config) (*codec.Extraction, error) {
	batch, err := m.batchFor(features, cfg)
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
	if err := m.Err(); err != nil {
		out.deadMessage(*m.record, CauseUndecodable, 0, err)
		return nil
	}
	input, err := m.Learnable(features, cfg)
	var rejected *codec.Batch
	if err == nil {
		rejected, err = input.Rejected()
	}
	if err == nil && m.format != nil {
		err = m.rejectExtracted(out, rejected)
	}
	if err != nil {
		for part := range m.Parts() {
			rows, _ := part.Size()
			out.deadMessage(*part.record, CauseSchema, rows, cmp.Or(part.err, err))
		}
		return nil
	}
	if rejected != nil && m.format == nil {
		out.deadRows(*m.record, rejected, input.Cause())
	}
	return input
}
