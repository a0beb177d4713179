package delivery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/format/events"
	"github.com/otstream/otstream/internal/format/jsonevent"
	"github.com/otstream/otstream/internal/format/registry"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A Decoder turns the records of any topic into messages, in the format that the
// settings name. It is safe for concurrent use.
type Decoder struct {
	cfg     *config.Config
	plain   *format
	schemas *schemas // nil without a registry
}

// NewDecoder returns the decoder for some settings, without asking the registry.
func NewDecoder(cfg *config.Config, log *zap.Logger) (*Decoder, error) {
	d := &Decoder{cfg: cfg, plain: &format{syntax: new(jsonevent.Syntax), cfg: cfg}}
	if cfg.Registry.URL != "" && cfg.Messages.Format != "arrow" {
		client, err := registry.New(registry.Options(cfg.Registry))
		if err != nil {
			return nil, fmt.Errorf("%w: %w", config.ErrInvalid, err)
		}
		d.schemas = &schemas{client: client, cfg: cfg, log: log}
	}
	return d, nil
}

// NewCommandDecoder is NewDecoder for a command that someone waits for. Where the registry refuses it, it fails and does not wait.
func NewCommandDecoder(cfg *config.Config, log *zap.Logger) (*Decoder, error) {
	d, err := NewDecoder(cfg, log)
	if err == nil && d.schemas != nil {
		d.schemas.givesUp = true
	}
	return d, err
}

// Messages returns a message for each of a partition's records. Bad input is a fault of its
// own message, which Err returns. It waits out any fault of the registry, and so fails only if ctx ends, or as NewCommandDecoder says.
//
// The messages of one call are decoded together, and must be used by one goroutine at a time.
func (d *Decoder) Messages(ctx context.Context, records []kafkaio.Record) ([]*Message, error) {
	return d.MessagesIn(ctx, records, nil)
}

// Memory is what events are decoded into.
type Memory = events.Memory

// MessagesIn is Messages that are decoded into memory, and so may be used only until that is reused.
func (d *Decoder) MessagesIn(ctx context.Context, records []kafkaio.Record, memory *Memory) ([]*Message, error) {
	messages, lookUp := make([]*Message, len(records)), d.schemas.lookUp()
	var group []Message
	for i := range records {
		record := &records[i]
		if !d.isEvents(record) {
			messages[i], group = &Message{record: record, limits: &d.cfg.Limits}, nil
			continue
		}
		if len(group) == 0 {
			group = make([]Message, d.groupSize(records[i:]))
		}
		m := &group[0]
		messages[i], m.record, m.limits, m.parts, group = m, record, &d.cfg.Limits, group[:1], group[1:]
		m.memory = memory
		switch id, framed := registry.ID(record.Value); {
		case len(record.Value) > m.limits.MessageBytes:
			m.err = fmt.Errorf("a message of %d bytes is %w of %d", len(record.Value), codec.ErrLimit, m.limits.MessageBytes)
		case framed && d.schemas == nil:
			m.err = errors.New("the message is in Confluent's framing, which needs registry.url")
		case framed:
			if m.format, m.err = lookUp(ctx, id, record.Time); m.err != nil && ctx.Err() != nil {
				return nil, ctx.Err()
			} else if m.err != nil && registry.Refused(m.err) {
				return nil, m.err
			}
		case d.cfg.Messages.Format == "json":
			m.format = d.plain
		case jsonevent.Resembles(record.Value):
			m.err = errors.New("the message looks like JSON, and not Avro (set messages.format to json)")
		default:
			m.err = errors.New("the message is neither Arrow nor in Confluent's framing, which starts with a zero byte and the schema's id")
		}
	}
	return messages, nil
}

// groupBytes bounds the events that may be decoded together. Any one of them keeps all in memory.
const groupBytes = 1 << 20

// groupSize counts the first records that make a group.
func (d *Decoder) groupSize(records []kafkaio.Record) (n int) {
	for bytes := 0; n < len(records) && bytes < groupBytes && d.isEvents(&records[n]); n++ {
		bytes += len(records[n].Value) + Overhead
	}
	return n
}

// isEvents reports whether a record is for the settings' format to read. Arrow's decoder names the fault of one that has no value.
func (d *Decoder) isEvents(r *kafkaio.Record) bool {
	return d.cfg.Messages.Format != "arrow" && len(r.Value) > 0 && r.Unreadable == nil && !isArrow(r.Value)
}

func isArrow(value []byte) bool {
	return bytes.HasPrefix(value, []byte("\xff\xff\xff\xff")) || bytes.HasPrefix(value, []byte("ARROW1"))
}

// Decode reads the rows of a record that should hold Arrow.
func Decode(r kafkaio.Record, limits codec.Limits) (*codec.Batch, error) {
	if r.Unreadable != nil {
		return nil, r.Unreadable
	}
	batch, err := codec.DecodeMessage(r.Value, limits)
	if err == nil {
		return batch, nil
	}
	if _, framed := registry.ID(r.Value); framed {
		return nil, fmt.Errorf("%w; it may be in Confluent's framing (set messages.format to avro or json, and registry.url)", err)
	}
	if jsonevent.Resembles(r.Value) {
		return nil, fmt.Errorf("%w; it looks like JSON (set messages.format to json)", err)
	}
	return nil, err
}

// Each is Messages for a sequence of records, each of which need be valid only until the next. An error is yielded last.
func (d *Decoder) Each(ctx context.Context, records iter.Seq2[kafkaio.Record, error]) iter.Seq2[*Message, error] {
	return d.readAhead(ctx, records, 0)
}

// Joined is Messages and then Join, for a sequence of records that stay valid, such as Client.ReadToEnd.
func (d *Decoder) Joined(ctx context.Context, records iter.Seq2[kafkaio.Record, error]) iter.Seq2[*Message, error] {
	return d.readAhead(ctx, records, groupBytes)
}

func (d *Decoder) readAhead(ctx context.Context, records iter.Seq2[kafkaio.Record, error], bytes int) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		var waiting []kafkaio.Record
		size := 0
		flush := func(last error) bool {
			messages, err := d.Messages(ctx, waiting)
			waiting, size = nil, 0
			messages = Join(messages)
			for i, m := range messages {
				if messages[i] = nil; !yield(m, nil) { // or all would be held decoded
					return false
				}
			}
			if err = errors.Join(last, err); err != nil {
				yield(nil, err)
			}
			return err == nil
		}
		for record, err := range records {
			if err == nil {
				waiting, size = append(waiting, record), size+len(record.Value)+Overhead
			}
			if (err != nil || size >= bytes) && !flush(err) {
				return
			}
		}
		flush(nil)
	}
}

// Waiting says why some messages wait for the registry, or nothing if none does.
func (d *Decoder) Waiting() string {
	if d.schemas == nil {
		return ""
	}
	return d.schemas.waiting()
}

// CheckRegistry makes one request, and reports false if the settings have no use for a registry.
func (d *Decoder) CheckRegistry(ctx context.Context) (used bool, _ error) {
	if d.schemas == nil {
		return false, nil
	}
	return true, d.schemas.client.Check(ctx)
}
