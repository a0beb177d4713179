package pipeline

import (
	"context"
	"io"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/topics"
)

// ProduceOptions say what [Produce] publishes, and where.
type ProduceOptions struct {
	Topic string
	// Files are files, folders, patterns, or "-" for standard input.
	Files []string
	// Read says how to read the data files.
	Read codec.FileOptions
	// Rows is the most rows in a message.
	Rows     int
	Progress Progress
}

// Counts is how much a command moved.
type Counts struct {
	Rows, Messages int64
	// Repeats counts the messages that were dropped as already seen.
	Repeats int64
	// MoreFiles counts the files that were written beside the one named.
	MoreFiles int
}

// Produce publishes files as messages in the settings' format, dealt to the topic's partitions in
// turn. It creates the topic if it is missing.
func Produce(ctx context.Context, cfg config.Config, o ProduceOptions, log *zap.Logger) (Counts, error) {
	counts, err := topics.Produce(ctx, cfg, o.job(), log)
	return Counts(counts), err
}

func (o ProduceOptions) job() topics.ProduceOptions {
	return topics.ProduceOptions{Topic: o.Topic, Files: o.Files, Read: o.Read, Rows: o.Rows, Progress: dataset.Progress(o.Progress)}
}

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
	// Progress is not used when following.
	Progress Progress
}

// Consume writes a topic's rows to a file, partition by partition, without the
// repeats that at-least-once delivery leaves. The file appears when it is done.
// A message that cannot be decoded is logged and left out; it stays in the topic.
// Messages with other columns than the first go to further files, named as Out
// with ".columns-2" and so on before the extension.
func Consume(ctx context.Context, cfg config.Config, o ConsumeOptions, log *zap.Logger) (Counts, error) {
	counts, err := topics.Consume(ctx, cfg, o.job(), log)
	return Counts(counts), err
}

func (o ConsumeOptions) job() topics.ConsumeOptions {
	return topics.ConsumeOptions{Topic: o.Topic, Out: o.Out, OutFormat: o.OutFormat, Stdout: o.Stdout, Follow: o.Follow, Annotate: o.Annotate, Progress: dataset.Progress(o.Progress)}
}

// BackfillOptions say which stretch of a fleet's source topic [Backfill] maps.
type BackfillOptions struct {
	// Model is a model file, or else a version that the fleet keeps, or "current".
	Model string
	// From is the first position that is mapped, and To the first that is not.
	// Each is "earliest", "latest", a time, an offset, or offsets by partition as in
	// "0=120,1=95". If empty, they are the topic's start and its present end.
	From, To string
	// Topic takes the output. If empty, it is the fleet's name with ".backfill".
	// Dead letters go to Topic with ".dead".
	Topic    string
	Progress Progress
}

// BackfillResult counts what [Backfill] did.
type BackfillResult struct {
	Version, Topic, DeadTopic string
	// Messages counts those read, Rows those mapped, and DeadLetters the messages
	// that were bad in whole or part.
	Messages, Rows, DeadLetters int64
	// Present counts the records that an earlier run had published already.
	Present int64
}

// Backfill maps a stretch of the source topic with one model, and returns when it
// is done. It joins no group and writes no state, so a live fleet is not disturbed.
// Run again after an interruption, it publishes only what is missing.
func Backfill(ctx context.Context, cfg config.Config, o BackfillOptions, log *zap.Logger) (BackfillResult, error) {
	result, err := topics.Backfill(ctx, cfg, o.job(), log)
	return BackfillResult(result), err
}

func (o BackfillOptions) job() topics.BackfillOptions {
	return topics.BackfillOptions{Model: o.Model, From: o.From, To: o.To, Topic: o.Topic, Progress: dataset.Progress(o.Progress)}
}

// Check tests, without changing anything, that a worker could start: its model
// file, the brokers, the topics, and the state that the fleet has stored. It
// writes a line for each that is sound, and returns the faults of the others.
func Check(ctx context.Context, cfg config.Config, log *zap.Logger, out io.Writer) error {
	return topics.Check(ctx, cfg, log, out)
}
