package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

var versionPattern = regexp.MustCompile(`^(?i:current|[0-9a-f]+)$`)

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
	cfg = cfg.Resolved()
	cfg.MapOnly = true
	b := &backfill{cfg: cfg, log: log, mapped: repeats{}, dead: repeats{}}
	b.result.Topic = cmp.Or(o.Topic, cfg.Name+".backfill")
	b.result.DeadTopic = b.result.Topic + ".dead"
	t := cfg.Topics
	for _, name := range []string{b.result.Topic, b.result.DeadTopic} {
		if slices.Contains([]string{t.Source, t.Target, t.Dead, t.State, t.Models}, name) {
			return b.result, fmt.Errorf("%w: the fleet uses %s for something else (give another --topic)", config.ErrInvalid, name)
		}
	}
	from, badFrom := parsePosition("--from", o.From, false)
	to, badTo := parsePosition("--to", o.To, true)
	err := cmp.Or(badFrom, badTo)
	if err != nil {
		return b.result, err
	}
	if b.client, err = dial(ctx, cfg, log); err != nil {
		return b.result, err
	}
	defer b.client.Close()
	if err := b.findModel(ctx, o.Model); err != nil {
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
		total += r.to - r.from
	}
	advance := o.Progress.start(total)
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
	cfg    config.Config
	log    *zap.Logger
	client *kafkaio.Client
	model  *versioned
	topics topics
	ranges []offsetRange // by partition

	mu           sync.Mutex
	mapped, dead repeats
	result       BackfillResult
}

func (b *backfill) findModel(ctx context.Context, name string) (err error) {
	if exists(name) || !versionPattern.MatchString(name) {
		b.model, err = readModel(name)
		return err
	}
	fleet, err := openFleet(ctx, b.cfg, b.client)
	if err != nil {
		return err
	}
	stored, err := fleet.find(ctx, name)
	if err != nil {
		return err
	}
	b.model, err = decodeModel(stored.File)
	return err
}

// findRanges fixes the offsets to map, so that a busy topic cannot keep the run going.
func (b *backfill) findRanges(ctx context.Context, from, to position) (err error) {
	if b.topics.source, err = b.client.Describe(ctx, b.cfg.Topics.Source); err != nil {
		return err
	}
	source := b.topics.source
	for id := range source.Partitions {
		var held, r offsetRange
		if held.from, held.to, err = b.client.Bounds(ctx, source.Name, id); err != nil {
			return err
		}
		if r.from, err = from.in(ctx, b.client, source, id, held); err != nil {
			return err
		}
		if r.to, err = to.in(ctx, b.client, source, id, held); err != nil {
			return err
		}
		b.ranges = append(b.ranges, offsetRange{r.from, max(r.from, r.to)})
	}
	if !slices.ContainsFunc(b.ranges, func(r offsetRange) bool { return r.from < r.to }) {
		return fmt.Errorf("topic %s holds no message from --from up to --to", source.Name)
	}
	return nil
}

// openOutputs creates the output topics, and notes what they hold of the ranges.
func (b *backfill) openOutputs(ctx context.Context) (err error) {
	b.result.Version = b.model.version
	ensure := func(name string, partitions int, seen repeats) (kafkaio.Topic, error) {
		spec := dataTopic(b.cfg, name, partitions)
		topic, err := b.client.Ensure(ctx, spec)
		if err == nil {
			err = checkTopic(spec, topic)
		}
		if err == nil && name != b.cfg.Topics.Mapped {
			err = b.survey(ctx, topic, seen)
		}
		return topic, err
	}
	if b.result.Topic == b.cfg.Topics.Mapped {
		b.log.Warn("writing to the fleet's mapped topic, whose consumers may drop these records as repeats")
	}
	if b.topics.mapped, err = ensure(b.result.Topic, len(b.ranges), b.mapped); err != nil {
		return err
	}
	b.topics.dead, err = ensure(b.result.DeadTopic, 1, b.dead)
	return err
}

// survey reads an output topic. It refuses one where another model has mapped
// some of the ranges, since consumers would drop the new records as repeats.
func (b *backfill) survey(ctx context.Context, topic kafkaio.Topic, seen repeats) error {
	ranges := map[string]offsetRange{}
	for id, r := range b.ranges {
		ranges[b.topics.source.Name+"/"+strconv.Itoa(id)] = r
	}
	for id := range topic.Partitions {
		for record, err := range b.client.ReadToEnd(ctx, topic.Name, id, kafkaio.Earliest) {
			if err != nil {
				return err
			}
			partition, offset, _ := originOf(record)
			if r := ranges[partition]; offset < r.from || offset >= r.to {
				continue
			}
			if version := record.Header(headerModel); version != "" && version != b.model.version {
				return fmt.Errorf("topic %s already holds message %s as model %s mapped it (give another --topic, or that --model to resume)",
					topic.Name, record.Header(headerOrigin), version)
			}
			seen.repeated(record)
		}
	}
	return nil
}

func (b *backfill) mapPartition(ctx context.Context, id int, advance func(int64)) error {
	source, r := b.topics.source.Name, b.ranges[id]
	cursor := b.client.Follow(source, id, r.from)
	for next := r.from; next < r.to; {
		fetched, err := cursor.Fetch(ctx, idleFetch)
		if fetched.Rewound {
			err = errors.New("it was truncated or created anew during the run")
		}
		if err != nil {
			return fmt.Errorf("read %s/%d: %w", source, id, err)
		}
		if fetched.Lost > 0 {
			b.log.Warn("retention has deleted some of the stretch", zap.Int("partition", id), zap.Int64("offsets", min(fetched.Lost, r.to-next)))
		}
		records := slices.DeleteFunc(fetched.Records, func(record kafkaio.Record) bool { return record.Offset >= r.to })
		if err := b.deliver(ctx, id, records); err != nil {
			return err
		}
		cursor.Recycle()
		advance(min(fetched.Next, r.to) - next)
		next = fetched.Next
	}
	return nil
}

func (b *backfill) deliver(ctx context.Context, id int, records []kafkaio.Record) error {
	for len(records) > 0 {
		out, n := newOutbox(b.topics, b.topics.source.Name, id), 0
		for bytes := 0; n < len(records) && bytes < deliveryBytes; n++ {
			m := message{Record: records[n]}
			m.decode(b.cfg.Limits)
			m.mapTo(out, b.model, &b.cfg)
			bytes += m.bytes
		}
		b.account(out, n)
		if err := out.publish(ctx, b.client); err != nil {
			return err
		}
		records = records[n:]
	}
	return nil
}

// account counts an outbox, and takes from it the records that are published already.
func (b *backfill) account(out *outbox, messages int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	records := len(out.mapped) + len(out.dead)
	out.mapped, out.dead = slices.DeleteFunc(out.mapped, b.mapped.repeated), slices.DeleteFunc(out.dead, b.dead.repeated)
	b.result.Present += int64(records - len(out.mapped) - len(out.dead))
	b.result.Messages += int64(messages)
	b.result.Rows += int64(out.rowsOut)
	b.result.DeadLetters += int64(len(out.faults))
	for _, f := range out.faults {
		f.log(b.log)
	}
}
