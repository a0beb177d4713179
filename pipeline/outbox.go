package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/web/live"
)

const (
	headerModel  = "otstream-model"
	headerOrigin = "otstream-origin"
	headerPart   = "otstream-part"
	headerError  = "otstream-error"

	// mostErrorBytes bounds the error header, which may quote a column's name.
	mostErrorBytes = 1000
	// headerRoom is set aside for our headers. It is a constant so that cuts
	// depend only on the input and the topic's limit.
	headerRoom = 2 << 10
	// leastRoom is the smallest record that a topic must be able to take.
	leastRoom = 2 * headerRoom
)

// The causes of a dead letter, as metrics name them.
const (
	causeUndecodable = "undecodable"
	causeSchema      = "schema"
	causeValue       = "value"
	causeTooLarge    = "too_large"
)

// An outbox collects the records that some messages of one partition give.
type outbox struct {
	topics       topics
	topic        string
	partition    int
	mapped, dead []kafkaio.Record
	// spent holds the batches whose memory is free once the records are published.
	spent []*codec.Batch

	rowsIn, rowsOut int
	faults          []fault
}

// A fault is one dead letter, however many parts it has.
type fault struct {
	origin, cause, text string
	rows                int
}

func (f fault) log(log *zap.Logger) {
	log.Warn("dead letter", zap.String("origin", f.origin), zap.Int("rows", f.rows), zap.String("cause", f.text))
}

func newOutbox(topics topics, topic string, partition int) *outbox {
	return &outbox{topics: topics, topic: topic, partition: partition}
}

func (o *outbox) origin(in kafkaio.Record) string {
	return o.topic + "/" + strconv.Itoa(o.partition) + "/" + strconv.FormatInt(in.Offset, 10)
}

// room returns the bytes of a topic's record that are left for the value.
func room(topic kafkaio.Topic, in kafkaio.Record) int {
	in.Value = nil
	return topic.Room() - in.Size() - headerRoom
}

// send queues a batch for the mapped topic. It fails if one row cannot fit.
func (o *outbox) send(in kafkaio.Record, version string, batch *codec.Batch) error {
	parts, err := batch.Encode(max(1, room(o.topics.mapped, in)))
	if err != nil {
		return fmt.Errorf("write to %s, whose max.message.bytes is %d: %w", o.topics.mapped.Name, o.topics.mapped.MaxMessageBytes, err)
	}
	o.mapped = o.appendParts(o.mapped, in, parts, headerModel, version)
	o.rowsOut += batch.Rows()
	return nil
}

// reject queues the bad rows of a good message for the dead topic.
func (o *outbox) reject(in kafkaio.Record, rows *codec.Batch, cause string) {
	parts, err := rows.Encode(max(1, room(o.topics.dead, in)))
	if err != nil {
		o.refuse(in, causeValue, rows.Rows(), fmt.Errorf("%s; this is the whole message, as its %d bad rows cannot be written alone: %w", cause, rows.Rows(), err))
		return
	}
	o.bury(in, parts, fault{cause: causeValue, text: cause, rows: rows.Rows()})
}

// refuse queues a message for the dead topic as it came. If it is too large it
// is cut at byte boundaries, and the parts joined in order give it back.
func (o *outbox) refuse(in kafkaio.Record, cause string, rows int, err error) {
	text := err.Error()
	if room(o.topics.dead, in) < min(len(in.Value), headerRoom) {
		in.Key, in.Headers = nil, nil
		text = "key and headers left out, being too large for the dead topic; " + text
	}
	parts := [][]byte{in.Value}
	if size := room(o.topics.dead, in); len(in.Value) > size {
		parts = slices.Collect(slices.Chunk(in.Value, size))
	}
	o.bury(in, parts, fault{cause: cause, text: text, rows: rows})
}

func (o *outbox) bury(in kafkaio.Record, parts [][]byte, f fault) {
	f.origin, f.text = o.origin(in), strings.ToValidUTF8(f.text[:min(len(f.text), mostErrorBytes)], "")
	o.dead = o.appendParts(o.dead, in, parts, headerError, f.text)
	o.faults = append(o.faults, f)
}

func (o *outbox) appendParts(records []kafkaio.Record, in kafkaio.Record, parts [][]byte, key, value string) []kafkaio.Record {
	for i, part := range parts {
		headers := make([]kafkaio.Header, 0, len(in.Headers)+3)
		for _, h := range in.Headers {
			// An input that is another fleet's output would otherwise have two of each.
			if h.Key != headerModel && h.Key != headerOrigin && h.Key != headerPart && h.Key != headerError {
				headers = append(headers, h)
			}
		}
		headers = append(headers, kafkaio.Header{Key: key, Value: []byte(value)}, kafkaio.Header{Key: headerOrigin, Value: []byte(o.origin(in))})
		if len(parts) > 1 {
			headers = append(headers, kafkaio.Header{Key: headerPart, Value: fmt.Appendf(nil, "%d/%d", i+1, len(parts))})
		}
		records = append(records, kafkaio.Record{Time: in.Time, Key: in.Key, Value: part, Headers: headers})
	}
	return records
}

// publish returns once the brokers have acknowledged every record.
func (o *outbox) publish(ctx context.Context, client *kafkaio.Client) error {
	if err := o.publishTo(ctx, client, o.topics.mapped, o.mapped); err != nil {
		return err
	}
	for _, batch := range o.spent {
		batch.Release()
	}
	return o.publishTo(ctx, client, o.topics.dead, o.dead)
}

func (o *outbox) publishTo(ctx context.Context, client *kafkaio.Client, topic kafkaio.Topic, records []kafkaio.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := client.Publish(ctx, topic.Name, o.partition%topic.Partitions, records); err != nil {
		return fmt.Errorf("publish to %s: %w", topic.Name, err)
	}
	return nil
}

// count records what was published.
func (o *outbox) count(m *metrics, log *zap.Logger) {
	m.rowsIn.Add(float64(o.rowsIn))
	m.rowsOut.Add(float64(o.rowsOut))
	for _, f := range o.faults {
		m.history.Buried(live.DeadLetter{Time: time.Now(), Origin: f.origin, Cause: f.text, Rows: f.rows})
		m.deadLetters.WithLabelValues(f.cause).Inc()
		m.rowsDead.WithLabelValues(f.cause).Add(float64(f.rows))
		f.log(log)
	}
}
