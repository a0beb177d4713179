package kafkaio

import (
	"context"
	"time"

	"github.com/segmentio/kafka-go"
)

// OffsetAt returns the first offset of a partition whose record has a time of t or
// later, or its last stable offset if there is none.
func (c *Client) OffsetAt(ctx context.Context, topic string, partition int, t time.Time) (offset int64, err error) {
	// Records have whole milliseconds, and a negative count would ask for something else.
	millis := max(0, t.Add(time.Millisecond-1).UnixMilli())
	err = c.atLeader(ctx, "find a time in", topic, partition, func(leader int32) (err error) {
		if offset, err = c.listOffset(ctx, leader, topic, partition, kafka.ReadCommitted, millis); err == nil && offset < 0 {
			offset, err = c.listOffset(ctx, leader, topic, partition, kafka.ReadCommitted, kafka.LastOffset)
		}
		return err
	})
	return offset, err
}
