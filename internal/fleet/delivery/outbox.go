package delivery

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// The headers that output gets beside those of its input.
const (
	HeaderModel  = "otstream-model"
	HeaderOrigin = "otstream-origin"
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
	DeadLetters     []DeadLetter

	mappedTopic, deadTopic kafkaio.Topic
	topic                  string
	partition              int
	// spent holds the batches whose memory is free once the records are published.
	spent []*codec.Batch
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

func (o *Outbox) origin(in kafkaio.Record) string {
	return o.topic + "/" + strconv.Itoa(o.partition) + "/" + strconv.FormatInt(in.Offset, 10)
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
		return fmt.Errorf("write to %s, whose max.message.bytes is %d: %w", o.mappedTopic.Name, o.mappedTopic.MaxMessageBytes, err)
	}
	o.Mapped = o.appendParts(o.Mapped, in, parts, HeaderModel, version)
	o.RowsOut += batch.Rows()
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
	f.Origin, f.Text = o.origin(in), strings.ToValidUTF8(f.Text[:min(len(f.Text), mostErrorBytes)], "")
	o.Dead = o.appendParts(o.Dead, in, parts, HeaderError, f.Text)
	o.DeadLetters = append(o.DeadLetters, f)
}

func (o *Outbox) appendParts(records []kafkaio.Record, in kafkaio.Record, parts [][]byte, key, value string) []kafkaio.Record {
	for i, part := range parts {
		headers := make([]kafkaio.Header, 0, len(in.Headers)+3)
		for _, h := range in.Headers {
			// An input that is another fleet's output would otherwise have two of each.
			if h.Key != HeaderModel && h.Key != HeaderOrigin && h.Key != HeaderPart && h.Key != HeaderError {
				headers = append(headers, h)
			}
		}
		headers = append(headers, kafkaio.Header{Key: key, Value: []byte(value)}, kafkaio.Header{Key: HeaderOrigin, Value: []byte(o.origin(in))})
		if len(parts) > 1 {
			headers = append(headers, kafkaio.Header{Key: HeaderPart, Value: fmt.Appendf(nil, "%d/%d", i+1, len(parts))})
		}
		records = append(records, kafkaio.Record{Time: in.Time, Key: in.Key, Value: part, Headers: headers})
	}
	return records
}

// Publish returns once the brokers have acknowledged every record.
func (o *Outbox) Publish(ctx context.Context, client *kafkaio.Client) error {
	if err := o.publishTo(ctx, client, o.mappedTopic, o.Mapped); err != nil {
		return err
	}
	for _, batch := range o.spent {
		batch.Release()
	}
	return o.publishTo(ctx, client, o.deadTopic, o.Dead)
}

func (o *Outbox) publishTo(ctx context.Context, client *kafkaio.Client, topic kafkaio.Topic, records []kafkaio.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := client.Publish(ctx, topic.Name, o.partition%topic.Partitions, records); err != nil {
		return fmt.Errorf("publish to %s: %w", topic.Name, err)
	}
	return nil
}
