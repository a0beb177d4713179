package pipeline

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafkaio"
)

// followPoll is how long a consumer that follows rests at the end of a topic.
const followPoll = 200 * time.Millisecond

// ConsumeOptions say what [Consume] reads, and where it writes.
type ConsumeOptions struct {
	Topic, Out string
	// Follow reads on past the topic's present end, until the context ends.
	Follow bool
}

// Consume writes a topic's rows to a file, partition by partition, without the
// repeats that at-least-once delivery leaves. The file appears when it is done.
// A message that is not Arrow is logged and left out; it stays in the topic.
func Consume(ctx context.Context, cfg config.Config, o ConsumeOptions, log *zap.Logger) (Counts, error) {
	client, err := dial(ctx, cfg, log)
	if err != nil {
		return Counts{}, err
	}
	defer client.Close()
	file, err := codec.CreateFile(o.Out)
	if err != nil {
		return Counts{}, err
	}
	defer file.Abort()
	c := consumer{client: client, log: log, limits: cfg.Limits, file: file, next: map[int]int64{}, seen: repeats{}}
	for err = c.pass(ctx, o.Topic); err == nil && o.Follow; err = c.pass(ctx, o.Topic) {
		select {
		case <-time.After(followPoll):
		case <-ctx.Done():
		}
	}
	if stopped := o.Follow && isCancellation(err); err != nil && !stopped {
		return c.counts, err
	}
	if c.counts.Messages == 0 {
		return c.counts, fmt.Errorf("topic %s holds no Arrow message, so there are no columns to write", o.Topic)
	}
	return c.counts, file.Commit()
}

type consumer struct {
	client *kafkaio.Client
	log    *zap.Logger
	limits codec.Limits
	file   *codec.Writer
	next   map[int]int64
	seen   repeats
	counts Counts
}

// pass reads each partition to its present end.
func (c *consumer) pass(ctx context.Context, name string) error {
	topic, err := c.client.Describe(ctx, name)
	if err != nil {
		return err
	}
	for partition := range topic.Partitions {
		for record, err := range c.client.ReadToEnd(ctx, name, partition, c.next[partition]) {
			if err != nil {
				return err
			}
			place := fmt.Sprintf("%s/%d/%d", name, partition, record.Offset)
			if err := c.write(record, place); err != nil {
				return fmt.Errorf("message %s: %w", place, err)
			}
			c.next[partition] = record.Offset + 1
		}
	}
	return nil
}

func (c *consumer) write(record kafkaio.Record, place string) error {
	if c.seen.repeated(record) {
		c.counts.Repeats++
		return nil
	}
	batch, err := decodeRecord(record, c.limits)
	if err != nil {
		c.log.Warn("left out a message that is not Arrow", zap.String("message", place), zap.Error(err))
		return nil
	}
	c.counts.Messages++
	c.counts.Rows += int64(batch.Rows())
	return c.file.Write(batch)
}

// repeats recognises output that a worker published again after a crash. Each
// source partition's output first appears in order, so its furthest offset and
// part are all that must be remembered.
type repeats map[string][2]int64

func (r repeats) repeated(record kafkaio.Record) bool {
	origin := record.Header(headerOrigin)
	cut := strings.LastIndexByte(origin, '/')
	offset, err := strconv.ParseInt(origin[cut+1:], 10, 64)
	if cut < 0 || err != nil {
		return false
	}
	number, _, _ := strings.Cut(record.Header(headerPart), "/")
	part, _ := strconv.ParseInt(number, 10, 64) // 0 for a whole message
	furthest, seen := r[origin[:cut]]
	if seen && (offset < furthest[0] || offset == furthest[0] && part <= furthest[1]) {
		return true
	}
	r[origin[:cut]] = [2]int64{offset, part}
	return false
}
