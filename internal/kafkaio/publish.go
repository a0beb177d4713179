package kafkaio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"
	"go.uber.org/zap"
)

// ErrTooLarge reports a record that does not fit its topic.
var ErrTooLarge = errors.New("record too large")

// Publish appends records to a partition in order, and returns once all
// in-sync replicas have them. It stops at the first permanent failure, when the
// records before the failed batch have been written. A retry may write a batch
// twice, and a batch may still land after ctx has ended.
//
// A record whose time the topic refuses is given the present time instead.
func (c *Client) Publish(ctx context.Context, topic string, partition int, records []Record) error {
	c.mu.Lock()
	t, known := c.topics[topic]
	c.mu.Unlock()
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
			err = c.send(ctx, topic, partition, records[:n])
		}
		switch {
		case err == nil:
			records, fresh = records[n:], false
		case !errors.Is(err, kafka.MessageSizeTooLarge) && !errors.Is(err, kafka.RecordListTooLarge):
			return err
		case fresh:
			return fmt.Errorf("publish to %s: %w: %d bytes, where the topic's max.message.bytes is %d (raise it, and keep segment.bytes above it)",
				topic, ErrTooLarge, size+batchHeaderSize, t.MaxMessageBytes)
		default:
			known = false // the limit may have been changed
		}
	}
	return nil
}

// send writes records as one batch, halving it to single out refused times.
func (c *Client) send(ctx context.Context, topic string, partition int, records []Record) error {
	err := c.produce(ctx, topic, partition, encodeBatch(records, time.Now()))
	if !errors.Is(err, kafka.InvalidTimestamp) {
		return err
	}
	if half := len(records) / 2; half > 0 {
		if err := c.send(ctx, topic, partition, records[:half]); err != nil {
			return err
		}
		return c.send(ctx, topic, partition, records[half:])
	}
	r := records[0]
	if c.mayWarn() {
		c.log.Warn("the topic refuses a record's time, so it gets the present time (see message.timestamp.after.max.ms and .before.max.ms)",
			zap.String("topic", topic), zap.Time("time", r.Time))
	}
	r.Time = time.Time{}
	return c.produce(ctx, topic, partition, encodeBatch([]Record{r}, time.Now()))
}

func (c *Client) produce(ctx context.Context, topic string, partition int, batch []byte) error {
	length := binary.BigEndian.AppendUint32(nil, uint32(len(batch)))
	return c.atLeader(ctx, "publish to", topic, partition, func(leader int32) error {
		r, err := ask[*produce.Response](ctx, c, leader, &rawproduce.Request{
			Acks:    int16(kafka.RequireAll),
			Timeout: int32(brokerTimeout.Milliseconds()),
			Topics: []rawproduce.RequestTopic{{Topic: topic, Partitions: []rawproduce.RequestPartition{{
				Partition: int32(partition),
				RecordSet: protocol.RawRecordSet{Reader: io.MultiReader(bytes.NewReader(length), bytes.NewReader(batch))},
			}}}},
		})
		if err != nil {
			return err
		}
		if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
			return errEmptyResponse
		}
		p := r.Topics[0].Partitions[0]
		return check(p.ErrorCode, p.ErrorMessage, "Write on the topic")
	})
}
