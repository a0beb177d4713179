package pipeline

import (
	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// messageOverhead stands for the memory that a message costs beside its
	// bytes, so that bounds in bytes also bound a flood of tiny ones.
	messageOverhead = 1 << 10
	// unmappedVersion marks a record that warm-up sent on as it came.
	unmappedVersion = "none"
)

// A message is an input record, decoded at most once.
type message struct {
	kafkaio.Record
	// Once it is decoded, one of these is set.
	batch *codec.Batch
	err   error
	// bytes is the memory that it takes, once it is decoded.
	bytes int
}

// decode reports whether this call gave the message its batch.
func (m *message) decode(limits codec.Limits) bool {
	if m.batch != nil || m.err != nil {
		return false
	}
	m.bytes = len(m.Value) + messageOverhead
	if m.batch, m.err = decodeRecord(m.Record, limits); m.err == nil {
		m.bytes = max(m.bytes, m.batch.Size()+messageOverhead)
	}
	return m.err == nil
}

func decodeRecord(r kafkaio.Record, limits codec.Limits) (*codec.Batch, error) {
	if r.Unreadable != nil {
		return nil, r.Unreadable
	}
	return codec.DecodeMessage(r.Value, limits)
}

// rows counts a decoded message's rows, and at least one, so that every message
// uses up some of a grant.
func (m *message) rows() int {
	if m.batch == nil {
		return 1
	}
	return max(1, m.batch.Rows())
}

// mapTo queues a decoded message's output, and returns how many of its rows are
// dead. Without a model, as during a warm-up, it goes out as it came.
func (m *message) mapTo(out *outbox, model *versioned, cfg *config.Config) (dead int) {
	if m.err != nil {
		out.refuse(m.Record, causeUndecodable, 0, m.err)
		return 0
	}
	rows, version, mapped := m.batch.Rows(), unmappedVersion, codec.Mapped{Output: m.batch}
	out.rowsIn += rows
	if model != nil {
		label := cfg.Label
		if cfg.MapOnly {
			label = "" // only the learner reads it
		}
		var err error
		if mapped, err = m.batch.Apply(model.model, label, codec.Missing(cfg.Features.Missing)); err != nil {
			out.refuse(m.Record, causeSchema, rows, err)
			return rows
		}
		version, out.spent = model.version, append(out.spent, mapped.Output)
	}
	if mapped.Output.Rows() > 0 || mapped.Rejected == nil {
		if err := out.send(m.Record, version, mapped.Output); err != nil {
			out.refuse(m.Record, causeTooLarge, rows, err)
			return rows
		}
	}
	if mapped.Rejected != nil {
		out.reject(m.Record, mapped.Rejected, mapped.Cause)
	}
	return rows - mapped.Output.Rows()
}
