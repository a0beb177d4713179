package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

// A targetReader keeps the refitter's sample of the target.
type targetReader struct {
	cfg     *config.Config
	topics  cluster.Topics
	client  *kafkaio.Client
	decoder *delivery.Decoder
	log     *zap.Logger
	metrics *metrics

	// header describes the sample. While the features are not chosen, the
	// sample is nil and columns has the target's columns.
	header  state.Reference
	sample  *minibatch.Reference
	columns []codec.Column
	// warned is set once the log says why the target gives no columns.
	warned bool
}

func (t *targetReader) restart(view *state.View) error {
	stored, next := view.Reference(), view.Reset().TargetFrom
	t.header, t.sample, t.columns, t.warned = state.Reference{Label: t.cfg.Outcome()}, nil, nil, false
	t.metrics.draft.notLearning(nil)
	if stored.Found() {
		sample, err := state.Payload[minibatch.Reference](stored)
		if err != nil {
			return err
		}
		t.header, t.sample, next = stored.Body, sample.Clone(), stored.Body.Next
		t.sample.SetHalfLife(t.cfg.Learn.TargetHalfLife)
	}
	t.header.Next = map[int]int64{}
	maps.Copy(t.header.Next, next)
	return nil
}

func (t *targetReader) poll(ctx context.Context, view *state.View, a protocol.ReadTarget) (status protocol.TargetStatus, err error) {
	topic, err := t.client.Describe(ctx, t.cfg.Topics.Target)
	if errors.Is(err, kafkaio.ErrNoTopic) {
		topic, err = kafkaio.Topic{}, nil // no partitions to read; what it held is in the reference
	}
	if t.topics.Target = topic; err == nil && t.sample == nil {
		status.ChoiceFailed, err = t.choose(ctx, view, a)
	}
	if err == nil && t.sample != nil {
		status.Grew, err = t.read(ctx)
		status.Chosen, status.HasRows = true, t.sample.Rows() > 0
	}
	status.HasColumns = status.Chosen || len(t.columns) > 0
	return status, err
}

func (t *targetReader) reference(a protocol.WriteReference) ([]state.Record, error) {
	t.log.Info("read the target", zap.Int64("rows", t.sample.Rows()))
	t.header.TargetEpoch, t.header.Sequence = a.TargetEpoch, a.Sequence
	payload, err := t.sample.MarshalBinary()
	return []state.Record{state.ReferenceKey.Record(t.header, payload)}, err
}

func (t *targetReader) position(partition int) int64 {
	if next, found := t.header.Next[partition]; found {
		return next
	}
	return kafkaio.Earliest
}

// read adds the target's new messages to the sample, up to the end as it is now.
func (t *targetReader) read(ctx context.Context) (grew bool, err error) {
	name := t.topics.Target.Name
	for partition := range t.topics.Target.Partitions {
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
	out := delivery.NewOutbox(t.topics.Mapped, t.topics.Dead, t.topics.Target.Name, partition)
	messages, err := t.decoder.Messages(ctx, records)
	if err != nil {
		return err
	}
	for _, m := range delivery.Join(messages) {
		input := m.Extract(out, t.header.Features, t.cfg)
		if input == nil {
			continue
		}
		out.Taken += len(input.Rows())
		rows := learning.CompleteRows(input)
		if rows.Keys, err = m.KeysOf(input, t.cfg.By); err != nil {
			t.log.Warn("a target message's keys go unused", zap.Int64("offset", m.Offset()), zap.Error(err))
		}
		if rows.X != nil {
			t.sample.Add(rows)
		}
	}
	if err := out.Publish(ctx, t.client); err != nil {
		return err
	}
	t.metrics.delivered(out, t.log)
	return nil
}
