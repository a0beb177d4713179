package topics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/output"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// followPoll is how long a consumer that follows rests at the end of a topic.
const followPoll = 200 * time.Millisecond

// ConsumeOptions say what [Consume] reads, and where it writes.
type ConsumeOptions struct {
	Topic string
	// Out is a file, or "-" for Stdout. OutFormat is its format, as an
	// extension, if Out names none.
	Out, OutFormat string
	Stdout         io.Writer
	// Follow reads on past the topic's present end, until the context ends.
	Follow bool
	// Annotate adds the columns otstream_model and otstream_origin, from each
	// record's headers, to rows that do not have them.
	Annotate bool
	// EscapeFormulas keeps spreadsheets from running any text in CSV or TSV.
	EscapeFormulas bool
	// Progress is not used when following.
	Progress dataset.Progress
}

// Consume writes a topic's rows to a file, partition by partition, without the
// repeats that at-least-once delivery leaves. The file appears when it is done.
// A message that is not Arrow is logged and left out; it stays in the topic.
// Messages with other columns than the first go to further files, named as Out
// with ".columns-2" and so on before the extension.
func Consume(ctx context.Context, cfg config.Config, o ConsumeOptions, log *zap.Logger) (Counts, error) {
	format, err := output.CheckFormat(o.OutFormat)
	if err != nil {
		return Counts{}, err
	}
	if format, err = output.FormatOf(o.Out, format); err != nil {
		return Counts{}, fmt.Errorf("%w: %w", config.ErrInvalid, err)
	}
	if err := dataset.CheckOutputs(nil, o.Out); err != nil {
		return Counts{}, err
	}
	client, err := cluster.Dial(ctx, cfg, log)
	if err != nil {
		return Counts{}, err
	}
	defer client.Close()
	files := &consumerFiles{log: log}
	defer files.close()
	if err := files.open(output.Draft{Path: o.Out, Format: format, Stdout: o.Stdout, EscapeFormulas: o.EscapeFormulas}); err != nil {
		return Counts{}, err
	}
	c := consumer{client: client, log: log, limits: cfg.Limits, annotate: o.Annotate, files: files, next: map[int]int64{}, seen: delivery.Repeats{}}
	if !o.Follow {
		c.progress = o.Progress
	}
	for err = c.pass(ctx, o.Topic); err == nil && o.Follow; err = c.pass(ctx, o.Topic) {
		if err := files.drafts[0].Flush(); err != nil {
			return c.counts, err
		}
		select {
		case <-time.After(followPoll):
		case <-ctx.Done():
		}
	}
	if stopped := o.Follow && errors.Is(err, context.Canceled); err != nil && !stopped {
		return c.counts, err
	}
	if c.counts.Messages == 0 {
		return c.counts, fmt.Errorf("topic %s holds no Arrow message, so there are no columns to write", o.Topic)
	}
	c.counts.MoreFiles = len(files.drafts) - 1
	return c.counts, files.publish()
}

type consumer struct {
	client   *kafkaio.Client
	log      *zap.Logger
	limits   codec.Limits
	annotate bool
	files    *consumerFiles
	progress dataset.Progress
	next     map[int]int64
	seen     delivery.Repeats
	counts   Counts
}

// pass reads each partition to its present end.
func (c *consumer) pass(ctx context.Context, name string) error {
	topic, err := c.client.Describe(ctx, name)
	if err != nil {
		return err
	}
	advance, err := c.startProgress(ctx, topic)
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
			advance(1)
		}
	}
	return nil
}

// startProgress measures progress in messages, of which the offsets give about the number.
func (c *consumer) startProgress(ctx context.Context, topic kafkaio.Topic) (func(int64), error) {
	var total int64
	for partition := 0; partition < topic.Partitions && c.progress != nil; partition++ {
		first, end, err := c.client.Bounds(ctx, topic.Name, partition)
		if err != nil {
			return nil, err
		}
		total += end - first
	}
	return c.progress.Start(total), nil
}

func (c *consumer) write(record kafkaio.Record, place string) error {
	if c.seen.Repeated(record) {
		c.counts.Repeats++
		return nil
	}
	batch, err := delivery.Decode(record, c.limits)
	if err != nil {
		c.log.Warn("left out a message that is not Arrow", zap.String("message", place), zap.Error(err))
		return nil
	}
	if c.annotate {
		if batch, err = annotate(batch, record); err != nil {
			return err
		}
	}
	c.counts.Messages++
	c.counts.Rows += int64(batch.Rows())
	return c.files.write(batch, place)
}
