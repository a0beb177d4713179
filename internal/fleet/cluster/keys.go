package cluster

import (
	"context"
	"errors"
	"iter"

	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A KeyLog is a partition of the keys topic. It is a changelog.Log.
type KeyLog struct {
	Client    *kafkaio.Client
	Topic     string
	Partition int
}

// Append is part of changelog.Log.
func (l KeyLog) Append(ctx context.Context, records []kafkaio.Record) error {
	return publish(ctx, l.Client, l.Topic, l.Partition, records...)
}

// From is part of changelog.Log.
func (l KeyLog) From(ctx context.Context, offset int64) iter.Seq2[kafkaio.Record, error] {
	return l.Client.ReadToEnd(ctx, l.Topic, l.Partition, offset)
}

// At is part of changelog.Log.
func (l KeyLog) At(ctx context.Context, offsets []int64) iter.Seq2[kafkaio.Record, error] {
	return l.Client.ReadAt(ctx, l.Topic, l.Partition, offsets)
}

// ReadKeys brings a reader to the end of the keys topic, and reports whether that had anything new. A missing topic has nothing.
func ReadKeys(ctx context.Context, client *kafkaio.Client, topic string, reader *changelog.Reader) (changed bool, _ error) {
	t, err := client.Describe(ctx, topic)
	if err != nil && !errors.Is(err, kafkaio.ErrNoTopic) {
		return false, err
	}
	logs := make([]changelog.Log, t.Partitions)
	for id := range logs {
		logs[id] = KeyLog{client, topic, id}
	}
	return reader.CatchUp(ctx, logs)
}
