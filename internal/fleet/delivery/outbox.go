package delivery

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	pool "github.com/libp2p/go-buffer-pool"
	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/format/registry"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// The headers that output gets beside those of its input.
const (
	HeaderModel  = "otstream-model"
	HeaderOrigin = "otstream-origin"
	HeaderEpoch  = "otstream-origin-epoch"
	HeaderPart   = "otstream-part"
	HeaderError  = "otstream-error"
)

const (
	// mostErrorBytes bounds the error header, which may quote a column's name.
	mostErrorBytes = 1000
	// headerRoom is set aside for our headers. It is a constant so that cuts
	// depend only on the input and the topic's limit.
	headerRoom = 2 << 10
	// LeastRoom is the smallest record that a topic must be able to take.
	LeastRoom = 2 * headerRoom
)

// The causes of a dead letter, as metrics name them.
const (
	CauseUndecodable = "undecodable"
	CauseSchema      = "schema"
	CauseValue       = "value"
	CauseTooLarge    = "too_large"
)

// An Outbox collects the records that some messages of one partition give.
type Outbox struct {
	Mapped, Dead    []kafkaio.Record
	RowsIn, RowsOut int
	// These are for the caller to set, as status.Outcomes defines them.
	Messages, Keyless, KeyRuns int
	DeadLetters                []DeadLetter
	// Passed counts those of RowsOut that a model left unmapped for a gap, and Taken the good rows of a topic that is not mapped.
	Passed, Taken int

	mappedTopic, deadTopic kafkaio.Topic
	topic                  string
	partition              int
	// spent holds the batches whose memory is free once the records are published.
	spent   []*codec.Batch
	buffers [][]byte // likewise
	// unregistered holds the mapped values whose frames do not name their schemas yet.
	unregistered map[*extension][][]byte
	// The records' headers, and their values, are parts of these.
	headers []kafkaio.Header
	texts   []byte
	space   *recordSpace // that these came from, or nil
}

// A DeadLetter is one message that was bad in whole or part, however many records it takes.
type DeadLetter struct {
	Origin, Cause, Text string
	Rows                int
}

// Log warns of the letter.
func (d DeadLetter) Log(log *zap.Logger) {
	log.Warn("dead letter", zap.String("origin", d.Origin), zap.Int("rows", d.Rows), zap.String("cause", d.Text))
}

// NewOutbox starts the output of messages from a topic's partition.
func NewOutbox(mapped, dead kafkaio.Topic, topic string, partition int) *Outbox {
	return &Outbox{mappedTopic: mapped, deadTopic: dead, topic: topic, partition: partition}
}

// Topic is the one that the messages came from.
func (o *Outbox) Topic() string { return o.topic }

func (o *Outbox) appendOrigin(dst []byte, offset int64) []byte {
	dst = strconv.AppendInt(append(append(dst, o.topic...), '/'), int64(o.partition), 10)
	return strconv.AppendInt(append(dst, '/'), offset, 10)
}

// recordSpace is the empty slices of an outbox that was published.
type recordSpace struct {
	mapped  []kafkaio.Record
	headers []kafkaio.Header
	texts   []byte
}

var recordSpaces = sync.Pool{New: func() any { return new(recordSpace) }}

// reserve readies the outbox for many records, which take more memory than small values do.
func (o *Outbox) reserve() {
	if o.space == nil {
		o.space = recordSpaces.Get().(*recordSpace)
		o.Mapped, o.headers, o.texts = append(o.space.mapped, o.Mapped...), o.space.headers, o.space.texts
	}
}

// release gives back the memory of the records of events.
func (o *Outbox) release() {
	for _, buffer := range o.buffers {
		pool.Put(buffer)
	}
	if o.buffers = nil; o.space != nil {
		clear(o.Mapped)
		clear(o.headers)
		*o.space = recordSpace{o.Mapped[:0], o.headers[:0], o.texts[:0]}
		recordSpaces.Put(o.space)
		o.Mapped, o.Dead, o.headers, o.texts, o.space = nil, nil, nil, nil, nil
	}
}

// Room returns the bytes of a topic's record that are left for the value.
func Room(topic kafkaio.Topic, in kafkaio.Record) int {
	in.Value = nil
	return topic.Room() - in.Size() - headerRoom
}

// sendRows queues a batch for the mapped topic. It fails if one row cannot fit.
func (o *Outbox) sendRows(in kafkaio.Record, version string, batch *codec.Batch) error {
	parts, err := batch.Encode(max(1, Room(o.mappedTopic, in)))
	if err != nil {
		return o.tooLarge(err)
	}
	o.Mapped = o.appendParts(o.Mapped, &in, parts, HeaderModel, version)
	o.RowsOut += batch.Rows()
	return nil
}

func (o *Outbox) tooLarge(err error) error {
	return fmt.Errorf("write to %s, whose %s: %w", o.mappedTopic.Name, o.mappedTopic.Limit(), err)
}

// sendEvents is sendRows for values that are encoded already, in the input's schema unless that was extended.
func (o *Outbox) sendEvents(in *kafkaio.Record, version string, parts [][]byte, room int, schema *extension) error {
	if size := longest(parts); size > room {
		return o.tooLarge(fmt.Errorf("a row takes %d bytes, which is %w of %d", size, codec.ErrTooLarge, room))
	}
	if o.Mapped = o.appendParts(o.Mapped, in, parts, HeaderModel, version); schema != nil {
		if o.unregistered == nil {
			o.unregistered = map[*extension][][]byte{}
		}
		o.unregistered[schema] = append(o.unregistered[schema], parts...)
	}
	return nil
}

// deadRows queues the bad rows of a good message for the dead topic.
func (o *Outbox) deadRows(in kafkaio.Record, rows *codec.Batch, cause string) {
	parts, err := rows.Encode(max(1, Room(o.deadTopic, in)))
	if err != nil {
		o.deadMessage(in, CauseValue, rows.Rows(), fmt.Errorf("%s; this is the whole message, as its %d bad rows cannot be written alone: %w", cause, rows.Rows(), err))
		return
	}
	o.addDeadLetter(in, parts, DeadLetter{Cause: CauseValue, Text: cause, Rows: rows.Rows()})
}

// deadMessage queues a message for the dead topic as it came. If it is too large it
// is cut at byte boundaries, and the parts joined in order give it back.
func (o *Outbox) deadMessage(in kafkaio.Record, cause string, rows int, err error) {
	text := err.Error()
	if Room(o.deadTopic, in) < min(len(in.Value), headerRoom) {
		in.Key, in.Headers = nil, nil
		text = "key and headers left out, being too large for the dead topic; " + text
	}
	parts := [][]byte{in.Value}
	if size := Room(o.deadTopic, in); len(in.Value) > size {
		parts = slices.Collect(slices.Chunk(in.Value, size))
	}
	o.addDeadLetter(in, parts, DeadLetter{Cause: cause, Text: text, Rows: rows})
}

func (o *Outbox) addDeadLetter(in kafkaio.Record, parts [][]byte, f DeadLetter) {
	f.Origin, f.Text = string(o.appendOrigin(nil, in.Offset)), strings.ToValidUTF8(f.Text[:min(len(f.Text), mostErrorBytes)], "")
	o.Dead = o.appendParts(o.Dead, &in, parts, HeaderError, f.Text)
	o.DeadLetters = append(o.DeadLetters, f)
}

func (o *Outbox) appendParts(records []kafkaio.Record, in *kafkaio.Record, parts [][]byte, key, value string) []kafkaio.Record {
	for i, part := range parts {
		headers, first := o.headers, len(o.headers)
		for _, h := range in.Headers {
			// An input that is another fleet's output would otherwise have two of each.
			if h.Key != HeaderModel && h.Key != HeaderOrigin && h.Key != HeaderEpoch && h.Key != HeaderPart && h.Key != HeaderError {
				headers = append(headers, h)
			}
		}
		from, to := len(o.texts), len(o.texts)+len(value)
		o.texts = o.appendOrigin(append(o.texts, value...), in.Offset)
		headers = append(headers, kafkaio.Header{Key: key, Value: o.texts[from:to:to]}, kafkaio.Header{Key: HeaderOrigin, Value: slices.Clip(o.texts[to:])})
		if from := len(o.texts); in.Epoch > 0 {
			o.texts = strconv.AppendInt(o.texts, int64(in.Epoch), 10)
			headers = append(headers, kafkaio.Header{Key: HeaderEpoch, Value: slices.Clip(o.texts[from:])})
		}
		if len(parts) > 1 {
			headers = append(headers, kafkaio.Header{Key: HeaderPart, Value: fmt.Appendf(nil, "%d/%d", i+1, len(parts))})
		}
		o.headers = headers
		records = append(records, kafkaio.Record{Time: in.Time, Key: in.Key, Value: part, Headers: slices.Clip(headers[first:])})
	}
	return records
}

// register gives the values whose schemas were extended the ids of those.
func (o *Outbox) register(ctx context.Context) error {
	for e, values := range o.unregistered {
		id, err := e.schemas.register(ctx, o.mappedTopic.Name, e.schema)
		if err != nil {
			return fmt.Errorf("register the schema of %s: %w", o.mappedTopic.Name, err)
		}
		for _, value := range values {
			registry.SetID(value, id)
		}
	}
	return nil
}

// A Publisher is a client, or a partition's transactions.
type Publisher interface {
	Publish(ctx context.Context, topic string, partition int, records []kafkaio.Record) error
}

// Publish returns once the brokers have acknowledged every record. It first waits for the registry, if it needs a new schema.
// After a success the records may not be used, and the counts and dead letters stay.
func (o *Outbox) Publish(ctx context.Context, client Publisher) error {
	if err := o.register(ctx); err != nil {
		return err
	}
	if err := o.publishTo(ctx, client, o.mappedTopic, o.Mapped); err != nil {
		return err
	}
	for _, batch := range o.spent {
		batch.Release()
	}
	if err := o.publishTo(ctx, client, o.deadTopic, o.Dead); err != nil {
		return err
	}
	o.release()
	return nil
}

func (o *Outbox) publishTo(ctx context.Context, client Publisher, topic kafkaio.Topic, records []kafkaio.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := client.Publish(ctx, topic.Name, o.partition%topic.Partitions, records); err != nil {
		return fmt.Errorf("publish to %s: %w", topic.Name, err)
	}
	return nil
}
