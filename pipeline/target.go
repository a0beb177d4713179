package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

// targetPoll is how often the target topic is read. A reference is written
// after a poll that found nothing new, so that a target that is being published
// class by class is not used half-way.
const targetPoll = 500 * time.Millisecond

// A targetReader chooses the fleet's features and keeps its reference up to date.
type targetReader struct {
	*worker
	topics topics
	polled time.Time

	// header describes the sample. While the features are not chosen, the
	// sample is nil and columns collects the target's columns.
	header  state.Reference
	sample  *minibatch.Reference
	columns columnSet
	// unwrittenSince is when the sample first differed from the stored one.
	unwrittenSince time.Time
	// failed is when the features could last not be chosen.
	failed time.Time
}

func (t *targetReader) hasRows() bool { return len(t.columns.columns) > 0 || t.sample != nil }

// imminent reports whether a fleet without a reference is about to have one.
func (t *targetReader) imminent(view *state.View) bool {
	if t.sample != nil {
		return t.sample.Rows() > 0
	}
	_, rows := sourceColumns(view, t.topics.source.Partitions)
	return t.hasRows() && rows >= t.cfg.WarmupRows && t.failed.IsZero()
}

// step reads what is new, and returns the reference's record when one is due.
func (t *targetReader) step(ctx context.Context, view *state.View, warmupOver bool) ([]kafkaio.Record, error) {
	if err := t.follow(view); err != nil {
		return nil, err
	}
	if time.Since(t.polled) < targetPoll {
		return nil, nil
	}
	defer func() { t.polled = time.Now() }()
	topic, err := t.client.Describe(ctx, t.topics.target.Name)
	if errors.Is(err, kafkaio.ErrNoTopic) {
		return nil, nil // what it held is in the reference
	}
	if err != nil {
		return nil, err
	}
	t.topics.target = topic
	if t.sample == nil {
		if err := t.choose(ctx, view, warmupOver); err != nil || t.sample == nil {
			return nil, err
		}
	}
	grew, err := t.read(ctx)
	if err != nil {
		return nil, err
	}
	if grew && t.unwrittenSince.IsZero() {
		t.unwrittenSince = time.Now()
	}
	if t.unwrittenSince.IsZero() || t.sample.Rows() == 0 || grew && time.Since(t.unwrittenSince) < t.cfg.RefitInterval {
		return nil, nil
	}
	payload, err := t.sample.MarshalBinary()
	t.header.Sequence, t.unwrittenSince = t.header.Sequence+1, time.Time{}
	t.log.Info("read the target", zap.Int64("rows", t.sample.Rows()))
	return []kafkaio.Record{state.ReferenceKey.Record(t.header, payload)}, err
}

// follow starts again after a reset, and takes over a predecessor's reference.
func (t *targetReader) follow(view *state.View) error {
	if reset := view.Reset(); t.header.Next == nil || t.header.TargetEpoch != reset.TargetEpoch {
		*t = targetReader{worker: t.worker, topics: t.topics}
		t.header = state.Reference{TargetEpoch: reset.TargetEpoch, Next: map[int]int64{}, Label: t.cfg.Label}
		maps.Copy(t.header.Next, reset.TargetFrom)
	}
	stored := view.Reference()
	if !stored.Found() || stored.Body.Sequence <= t.header.Sequence {
		return nil
	}
	sample, err := state.Payload[minibatch.Reference](stored)
	if err != nil {
		return err
	}
	t.header, t.sample, t.unwrittenSince = stored.Body, sample.Clone(), time.Time{}
	t.header.Next = map[int]int64{}
	maps.Copy(t.header.Next, stored.Body.Next)
	return nil
}

func (t *targetReader) position(partition int) int64 {
	if next, found := t.header.Next[partition]; found {
		return next
	}
	return kafkaio.Earliest
}

// read adds the target's new messages to the sample, up to the end as it is now.
func (t *targetReader) read(ctx context.Context) (grew bool, err error) {
	name := t.topics.target.Name
	for partition := range t.topics.target.Partitions {
		cursor, end := t.client.Cursor(name, partition, t.position(partition)), int64(-1)
		for end < 0 || t.position(partition) < end {
			fetched, err := cursor.Fetch(ctx, 0)
			if err != nil {
				return false, fmt.Errorf("read %s: %w", name, err)
			}
			if fetched.Lost > 0 {
				t.log.Error("retention deleted target messages before they were read", zap.Int("partition", partition), zap.Int64("offsets", fetched.Lost))
			}
			if err := t.add(ctx, partition, fetched.Records); err != nil {
				return false, err
			}
			if end < 0 || fetched.End < end {
				end = fetched.End
			}
			t.header.Next[partition], grew = fetched.Next, grew || len(fetched.Records) > 0
		}
	}
	return grew, nil
}

// add takes good rows into the sample, and sends the others to the dead topic.
func (t *targetReader) add(ctx context.Context, partition int, records []kafkaio.Record) error {
	out := newOutbox(t.topics, t.topics.target.Name, partition)
	for _, record := range records {
		batch, err := decodeRecord(record, t.cfg.Limits)
		if err != nil {
			out.refuse(record, causeUndecodable, 0, err)
			continue
		}
		input, err := batch.Extract(t.header.Features, t.cfg.Label, codec.MissingDead, nil)
		var rejected *codec.Batch
		if err == nil {
			rejected, err = input.Rejected()
		}
		if err != nil {
			out.refuse(record, causeSchema, batch.Rows(), err)
			continue
		}
		if rejected != nil {
			out.reject(record, rejected, input.Cause())
		}
		if rows := learnable(input); rows.X != nil {
			t.sample.Add(rows)
		}
	}
	if err := out.publish(ctx, t.client); err != nil {
		return err
	}
	out.count(t.metrics, t.log)
	return nil
}
