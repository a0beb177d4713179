package topics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"go.uber.org/zap"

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
// A message that cannot be decoded is logged and left out; it stays in the topic.
// Messages with other columns than the first go to further files, named as Out
// with ".columns-2" and so on before the extension. JSON and Avro messages are read
// twice, so that all that the topic holds at the start get the same columns.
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
	decoder, err := delivery.NewCommandDecoder(&cfg, log)
	if err != nil {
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
	c := consumer{client: client, log: log, decoder: decoder, annotate: o.Annotate, files: files, next: map[int]int64{}, seen: delivery.Repeats{}}
	if !o.Follow {
		c.progress = o.Progress
	}
	if cfg.Messages.Format != "arrow" {
		if err := c.survey(ctx, o.Topic); err != nil {
			return Counts{}, err
		}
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
		return c.counts, fmt.Errorf("topic %s is empty so far, or holds no Arrow message, nor any that messages.format reads, so there are no columns to write", o.Topic)
	}
	c.counts.MoreFiles = len(files.drafts) - 1
	return c.counts, files.publish()
}

type consumer struct {
	client   *kafkaio.Client
	log      *zap.Logger
	decoder  *delivery.Decoder
	layout   delivery.Layout
	annotate bool
	files    *consumerFiles
	progress dataset.Progress
	next     map[int]int64
	seen     delivery.Repeats
	counts   Counts
}

// survey gives the layout the columns of all that the topic holds.
func (c *consumer) survey(ctx context.Context, name string) error {
	topic, err := c.client.Describe(ctx, name)
	for partition := range topic.Partitions {
		for m, err := range c.decoder.Joined(ctx, c.client.ReadToEnd(ctx, name, partition, kafkaio.Earliest)) {
			if err != nil {
				return err
			}
			c.layout.Add(m)
		}
	}
	return err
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
		place := func(m *delivery.Message) string { return fmt.Sprintf("%s/%d/%d", name, partition, m.Offset()) }
		for m, err := range c.decoder.Joined(ctx, c.unseen(ctx, name, partition, advance)) {
			if err != nil {
				return err
			}
			if err := c.write(m, place); err != nil {
				return fmt.Errorf("message %s: %w", place(m), err)
			}
		}
	}
	return nil
}

// unseen yields a partition's new records, less the repeats.
func (c *consumer) unseen(ctx context.Context, topic string, partition int, advance func(int64)) iter.Seq2[kafkaio.Record, error] {
	return func(yield func(kafkaio.Record, error) bool) {
		for record, err := range c.client.ReadToEnd(ctx, topic, partition, c.next[partition]) {
			if err == nil {
				c.next[partition] = record.Offset + 1
				advance(1)
			}
			if err == nil && c.seen.Repeated(record) {
				c.counts.Repeats++
			} else if !yield(record, err) {
				return
			}
		}
	}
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

func (c *consumer) write(m *delivery.Message, place func(*delivery.Message) string) error {
	for part := range m.Parts() {
		if err := part.Err(); err != nil {
			c.log.Warn("left out a message that cannot be decoded", zap.String("message", place(part)), zap.Error(err))
		} else {
			c.counts.Messages++
		}
	}
	if m.Err() != nil {
		return nil
	}
	batch, err := c.layout.Batch(m)
	if err == nil && c.annotate {
		batch, err = annotate(batch, m)
	}
	if err != nil {
		return err
	}
	c.counts.Rows += int64(batch.Rows())
	return c.files.write(batch, place(m))
}
