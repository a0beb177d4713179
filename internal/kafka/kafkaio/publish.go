package kafkaio

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

// ErrTooLarge reports a record that does not fit its topic.
var ErrTooLarge = errors.New("record too large")

// Publish appends records to a partition in order, and returns once all
// in-sync replicas have them. It stops at the first permanent failure, when the
// records before the failed batch have been written. A retry writes no batch twice, unless
// the cluster refuses or forgets the producer's id. A batch may still be read and land after ctx has ended.
//
// A record whose time the topic refuses is given the present time instead.
func (c *Client) Publish(ctx context.Context, topic string, partition int, records []Record) error {
	p := c.producers.take(c)
	err := p.publish(ctx, topic, partition, records)
	if err == nil {
		c.producers.giveBack(p)
	}
	return err
}

func (p *producer) publish(ctx context.Context, topic string, partition int, records []Record) error {
	c := p.client
	t, known := c.lastSeen(topic)
	fresh := false // t was read during this call
	for len(records) > 0 {
		if !known {
			var err error
			if t, err = c.describe(ctx, topic, true); err != nil {
				return err
			}
			known, fresh = true, true
		}
		n, size := 1, records[0].Size()
		for ; n < len(records) && size+records[n].Size() <= min(t.Room(), fetchBytes); n++ {
			size += records[n].Size()
		}
		err := error(kafka.MessageSizeTooLarge)
		if size <= t.Room() {
			err = p.send(ctx, topic, partition, records[:n])
		}
		switch {
		case err == nil:
			records, fresh = records[n:], false
		case !errors.Is(err, kafka.MessageSizeTooLarge) && !errors.Is(err, kafka.RecordListTooLarge):
			return err
		case fresh:
			cure := "raise it, and keep segment.bytes above it"
			if t.Assumed {
				cure = "allow that on the topic, so that its own limit counts"
			}
			return fmt.Errorf("publish to %s: %w: %d bytes, where the topic's %s (%s)", topic, ErrTooLarge, size+batchHeaderSize, t.Limit(), cure)
		default:
			known = false // the limit may have been changed
		}
	}
	return nil
}

// Room returns [Topic.Room] as it was when the client last saw the topic.
func (c *Client) Room(ctx context.Context, topic string) (_ int, err error) {
	t, known := c.lastSeen(topic)
	if !known {
		t, err = c.describe(ctx, topic, true)
	}
	return t.Room(), err
}

// PartitionOf returns the partition in which Kafka's Java producer puts the records of a key.
func PartitionOf(key []byte, partitions int) int {
	all := make([]int, partitions)
	for i := range all {
		all[i] = i
	}
	return kafka.Murmur2Balancer{}.Balance(kafka.Message{Key: key}, all...)
}

// send writes records as one batch, halving it to single out refused times.
func (p *producer) send(ctx context.Context, topic string, partition int, records []Record) error {
	err := p.produce(ctx, topicPartition{topic, partition}, records)
	if !errors.Is(err, kafka.InvalidTimestamp) {
		return err
	}
	if half := len(records) / 2; half > 0 {
		if err := p.send(ctx, topic, partition, records[:half]); err != nil {
			return err
		}
		return p.send(ctx, topic, partition, records[half:])
	}
	r := records[0]
	if p.client.mayWarn() {
		p.client.log.Warn("the topic refuses a record's time, so it gets the present time (see message.timestamp.after.max.ms and .before.max.ms)",
			zap.String("topic", topic), zap.Time("time", r.Time))
	}
	r.Time = time.Time{}
	return p.produce(ctx, topicPartition{topic, partition}, []Record{r})
}

// produceRequest carries one batch to one partition. kafka-go's own request
// would copy the batch twice, and write it 64 KiB at a time.
type produceRequest struct {
	topicPartition
	transactionalID *string
	batch           [][]byte
	waited          bool // as in producer
}

func (*produceRequest) ApiKey() protocol.ApiKey { return protocol.Produce } //nolint:revive // kafka-go's spelling

// exchange writes the layout that versions 3 to 8 share. The Transport offers none later.
func (r *produceRequest) exchange(conn io.ReadWriter, version int16) (any, error) {
	size := totalLength(r.batch)
	head := formatter.AppendRequest(nil, &kmsg.ProduceRequest{
		Version: version, TransactionID: r.transactionalID, Acks: int16(kafka.RequireAll), TimeoutMillis: int32(brokerTimeout.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: r.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(r.partition)}}}},
	}, 0)
	// The request starts with its own length, and ends with the batch's.
	binary.BigEndian.PutUint32(head, uint32(len(head)-4+size))
	binary.BigEndian.PutUint32(head[len(head)-4:], uint32(size))
	pieces := append(net.Buffers{head}, r.batch...)
	if _, err := pieces.WriteTo(conn); err != nil {
		return nil, err
	}
	_, response, err := protocol.ReadResponse(conn, protocol.Produce, version)
	return response, err
}

// produce writes records as one batch.
func (p *producer) produce(ctx context.Context, to topicPartition, records []Record) error {
	now := time.Now()
	return p.client.atLeader(ctx, "publish to", to.topic, to.partition, func(leader int32) error {
		if p.sequences == nil {
			if err := p.identify(ctx, leader); err != nil {
				return err
			}
		}
		batch := encodeBatch(records, now, p.stamp(to))
		r, err := ask[*produce.Response](ctx, p.client, leader, &produceRequest{to, p.transactionalID, batch, p.waited})
		p.waited = false
		if err != nil {
			return err // the request may still be writing the batch, which is left to the collector
		}
		pool.Put(batch[0])
		if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
			return errEmptyResponse
		}
		answer := r.Topics[0].Partitions[0]
		switch err = check(answer.ErrorCode, answer.ErrorMessage, "Write on the topic"); {
		case err == nil, errors.Is(err, kafka.DuplicateSequenceNumber):
			p.advance(to, len(records))
			return nil
		case disowned(err) && p.transactionalID == nil:
			p.sequences = nil
			return fmt.Errorf("the broker has lost track of the producer, which takes a new id: %s", err.Error()) // not wrapped, so that it is retried
		}
		return err
	})
}
