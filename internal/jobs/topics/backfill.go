// Package topics holds the commands that read or write Kafka topics and then end:
// produce, consume, backfill, check, and those on a fleet's keys.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/output"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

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
	Progress dataset.Progress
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
	cfg = cfg.Resolved()
	cfg.MapOnly = true
	b := &backfill{cfg: cfg, log: log, mapped: delivery.Repeats{}, dead: delivery.Repeats{}}
	b.result.Topic = cmp.Or(o.Topic, cfg.Name+".backfill")
	b.result.DeadTopic = b.result.Topic + ".dead"
	t := cfg.Topics
	for _, name := range []string{b.result.Topic, b.result.DeadTopic} {
		if slices.Contains([]string{t.Source, t.Target, t.Dead, t.State, t.Models}, name) || cfg.By != "" && name == t.Keys {
			return b.result, fmt.Errorf("%w: the fleet uses %s for something else (give another --topic)", config.ErrInvalid, name)
		}
	}
	from, badFrom := parsePosition("--from", o.From, false)
	to, badTo := parsePosition("--to", o.To, true)
	err := cmp.Or(badFrom, badTo)
	if err != nil {
		return b.result, err
	}
	if b.decoder, err = delivery.NewCommandDecoder(&b.cfg, log); err != nil {
		return b.result, err
	}
	if b.client, err = cluster.Dial(ctx, cfg, log); err != nil {
		return b.result, err
	}
	defer b.client.Close()
	if err := b.findModel(ctx, o.Model); err != nil {
		return b.result, err
	}
	if err := b.findKeys(ctx); err != nil {
		return b.result, err
	}
	if err := b.findRanges(ctx, from, to); err != nil {
		return b.result, err
	}
	if err := b.openOutputs(ctx); err != nil {
		return b.result, err
	}
	var total int64
	for _, r := range b.ranges {
		total += r.To - r.From
	}
	advance := o.Progress.Start(total)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(2 * runtime.GOMAXPROCS(0)) // half of them wait for the brokers
	for id := range b.ranges {
		g.Go(func() error { return b.mapPartition(ctx, id, advance) })
	}
	err = g.Wait()
	return b.result, err
}

// A backfill is one call of Backfill.
type backfill struct {
	cfg     config.Config
	log     *zap.Logger
	client  *kafkaio.Client
	decoder *delivery.Decoder
	model   *models.File
	topics  cluster.Topics
	ranges  []delivery.OffsetRange // by partition

	mu           sync.Mutex
	mapped, dead delivery.Repeats
	result       BackfillResult
}

// findModel takes a file as it is, and lends a fleet's model what it lacks from the fleet's reference.
func (b *backfill) findModel(ctx context.Context, name string) error {
	if output.Exists(name) || !models.IsVersion(name) {
		file, err := models.Read(name)
		if err == nil {
			b.model, err = file.ServeFully(&b.cfg, models.Target{})
		}
		return err
	}
	store, err := cluster.OpenExisting(ctx, b.client, b.cfg)
	if err != nil {
		return err
	}
	if by := store.View().Source().Body.By; by != "" && b.cfg.By == "" {
		b.log.Warn("the fleet has a map for each key, and without --by only the shared map is applied "+
			"(to add --by afterwards, give a new --topic, since a run into the same one resumes and publishes nothing)", zap.String("by", by))
	}
	target, err := cluster.TargetOf(store.View(), &b.cfg)
	if err != nil {
		return err
	}
	stored, err := cluster.Archive{Client: b.client, Topic: b.cfg.Topics.Models}.Find(ctx, b.cfg.Name, store.View(), name)
	if err != nil {
		return err
	}
	file, err := models.Decode(stored.File)
	if err == nil {
		b.model, err = file.ServeFully(&b.cfg, target)
	}
	return err
}

// findKeys gives a model without keys the fleet's stored ones, as they are now, if the settings have a by.
func (b *backfill) findKeys(ctx context.Context) error {
	if b.cfg.By == "" || b.model.Model.By != "" {
		return nil
	}
	store, err := cluster.OpenExisting(ctx, b.client, b.cfg)
	var keys *changelog.Reader
	if err == nil {
		keys, err = cluster.StoredKeys(ctx, b.client, &b.cfg, store.View(), nil)
	}
	if err != nil {
		return fmt.Errorf("--by needs keys, and model %s has none: %w", b.model.Version, err)
	}
	b.model, err = cluster.WithKeys(b.model, store.View(), keys.Maps())
	return err
}

// findRanges fixes the offsets to map, so that a busy topic cannot keep the run going.
func (b *backfill) findRanges(ctx context.Context, from, to position) (err error) {
	if b.topics.Source, err = b.client.Describe(ctx, b.cfg.Topics.Source); err != nil {
		return err
	}
	source := b.topics.Source
	for id := range source.Partitions {
		var held, r delivery.OffsetRange
		if held.From, held.To, err = b.client.Bounds(ctx, source.Name, id); err != nil {
			return err
		}
		if r.From, err = from.in(ctx, b.client, source, id, held); err != nil {
			return err
		}
		if r.To, err = to.in(ctx, b.client, source, id, held); err != nil {
			return err
		}
		b.ranges = append(b.ranges, delivery.OffsetRange{From: r.From, To: max(r.From, r.To)})
	}
	if !slices.ContainsFunc(b.ranges, func(r delivery.OffsetRange) bool { return r.From < r.To }) {
		return fmt.Errorf("topic %s holds no message from --from up to --to", source.Name)
	}
	return nil
}

// openOutputs creates the output topics, and notes what they hold of the ranges.
func (b *backfill) openOutputs(ctx context.Context) (err error) {
	b.result.Version = b.model.Version
	ensure := func(name string, partitions int, seen delivery.Repeats) (kafkaio.Topic, error) {
		spec := cluster.OutputTopic(b.cfg, name, partitions, b.topics.Source)
		topic, err := b.client.Ensure(ctx, spec)
		if err == nil {
			err = cluster.CheckTopic(spec, topic)
		}
		if err == nil && name != b.cfg.Topics.Mapped {
			err = b.readOutput(ctx, topic, seen)
		}
		return topic, err
	}
	if b.result.Topic == b.cfg.Topics.Mapped {
		b.log.Warn("writing to the fleet's mapped topic, whose consumers may drop these records as repeats")
	}
	if b.topics.Mapped, err = ensure(b.result.Topic, len(b.ranges), b.mapped); err != nil {
		return err
	}
	b.topics.Dead, err = ensure(b.result.DeadTopic, 1, b.dead)
	return err
}

// readOutput reads an output topic. It refuses one where another model has mapped
// some of the ranges, since consumers would drop the new records as repeats.
func (b *backfill) readOutput(ctx context.Context, topic kafkaio.Topic, seen delivery.Repeats) error {
	ranges := map[string]delivery.OffsetRange{}
	for id, r := range b.ranges {
		ranges[b.topics.Source.Name+"/"+strconv.Itoa(id)] = r
	}
	for id := range topic.Partitions {
		for record, err := range b.client.ReadToEnd(ctx, topic.Name, id, kafkaio.Earliest) {
			if err != nil {
				return err
			}
			partition, offset, _ := delivery.OriginOf(record)
			if r := ranges[partition]; offset < r.From || offset >= r.To {
				continue
			}
			if version := record.Header(delivery.HeaderModel); version != "" && version != b.model.Version {
				return fmt.Errorf("topic %s already holds message %s as model %s mapped it (give another --topic, or that --model to resume)",
					topic.Name, record.Header(delivery.HeaderOrigin), version)
			}
			seen.Repeated(record)
		}
	}
	return nil
}

func (b *backfill) mapPartition(ctx context.Context, id int, advance func(int64)) error {
	source, r := b.topics.Source.Name, b.ranges[id]
	cursor := b.client.Follow(source, id, r.From)
	for next := r.From; next < r.To; {
		fetched, err := cursor.Fetch(ctx, followPoll)
		if fetched.Rewound {
			err = errors.New("it was truncated or created anew during the run")
		}
		if err != nil {
			return fmt.Errorf("read %s/%d: %w", source, id, err)
		}
		if fetched.Lost > 0 {
			b.log.Warn("retention has deleted some of the stretch", zap.Int("partition", id), zap.Int64("offsets", min(fetched.Lost, r.To-next)))
		}
		records := slices.DeleteFunc(fetched.Records, func(record kafkaio.Record) bool { return record.Offset >= r.To })
		if err := b.deliver(ctx, id, records); err != nil {
			return err
		}
		cursor.Recycle()
		advance(min(fetched.Next, r.To) - next)
		next = fetched.Next
	}
	return nil
}

func (b *backfill) deliver(ctx context.Context, id int, records []kafkaio.Record) error {
	messages, err := b.decoder.Messages(ctx, records)
	if err != nil {
		return err
	}
	for len(messages) > 0 {
		out, n := delivery.NewOutbox(b.topics.Mapped, b.topics.Dead, b.topics.Source.Name, id), 0
		for bytes := 0; n < len(messages) && bytes < protocol.DeliveryBytes; n++ {
			_, size := messages[n].Size()
			bytes += size
		}
		for _, m := range delivery.Join(messages[:n]) {
			m.MapTo(out, b.model, &b.cfg)
		}
		b.account(out, n)
		if err := out.Publish(ctx, b.client); err != nil {
			return err
		}
		messages = messages[n:]
	}
	return nil
}

// account counts an outbox, and takes from it the records that are published already.
func (b *backfill) account(out *delivery.Outbox, messages int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	records := len(out.Mapped) + len(out.Dead)
	out.Mapped, out.Dead = slices.DeleteFunc(out.Mapped, b.mapped.Repeated), slices.DeleteFunc(out.Dead, b.dead.Repeated)
	b.result.Present += int64(records - len(out.Mapped) - len(out.Dead))
	b.result.Messages += int64(messages)
	b.result.Rows += int64(out.RowsOut)
	b.result.DeadLetters += int64(len(out.DeadLetters))
	for _, f := range out.DeadLetters {
		f.Log(b.log)
	}
}
