package topics

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// ProduceOptions say what [Produce] publishes, and where.
type ProduceOptions struct {
	Topic string
	// Files are files, folders, patterns, or "-" for standard input.
	Files []string
	// Read says how to read the data files.
	Read codec.FileOptions
	// Rows is the most rows in a message. JSON has them on lines, and Avro always has one.
	Rows     int
	Progress dataset.Progress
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
// turn, or with a by as one key's rows each, under that key. Labels all go to the first partition. It creates the topic if it is missing.
func Produce(ctx context.Context, cfg config.Config, o ProduceOptions, log *zap.Logger) (Counts, error) {
	if o.Rows < 1 {
		return Counts{}, fmt.Errorf("%w: --rows must be at least 1", config.ErrInvalid)
	}
	tables, err := dataset.OpenAll(ctx, o.Read, log, o.Files...)
	if err != nil {
		return Counts{}, err
	}
	defer tables.Close()
	// A wrong last name should not leave the first files published.
	for _, table := range tables {
		if _, err := table.First(); err != nil {
			return Counts{}, err
		}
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
	partitions := cfg.Topics.Partitions
	if strings.HasSuffix(o.Topic, ".target") {
		partitions = 1
	}
	topic, err := client.Ensure(ctx, cluster.DataTopic(cfg, o.Topic, partitions))
	if err != nil {
		return Counts{}, err
	}
	p := producer{client: client, topic: topic, rows: o.Rows, by: cfg.By, log: log, pending: make([][]kafkaio.Record, topic.Partitions)}
	if strings.HasSuffix(o.Topic, ".labels") || o.Topic == cfg.Topics.Labels {
		p.pending = p.pending[:1] // only within a partition does a correction surely follow its label
	}
	if cfg.Messages.Format != "arrow" {
		p.decoder = decoder
	}
	if cfg.Messages.Format == "avro" {
		p.rows = 1
	}
	tables.Watch(o.Progress)
	for _, table := range tables {
		for batch, err := range table.Batches() {
			if err == nil {
				err = p.add(ctx, batch.WithStructs(structColumns(&cfg, o.Topic, batch)))
			}
			if err != nil {
				return p.counts, fmt.Errorf("%w (the first %d rows were published)", err, p.published)
			}
		}
	}
	return p.counts, p.flush(ctx)
}

// structColumns returns the columns whose JSON objects a worker must be able to look into. Any others are sent as text.
func structColumns(cfg *config.Config, topic string, batch *codec.Batch) []string {
	isTarget := strings.HasSuffix(topic, ".target") || topic == cfg.Topics.Target
	isPlainFloat := func(c codec.Column) bool { return !c.Nested && !c.Integer && c.Caveat == "" }
	if cfg.Messages.Format != "arrow" || isTarget && !slices.ContainsFunc(batch.Columns(), isPlainFloat) {
		return batch.Names()
	}
	entries := append([]string{cfg.Outcome(), cfg.Bag, cfg.By, cfg.ID}, cfg.Features.Names...)
	return slices.DeleteFunc(batch.Names(), func(column string) bool {
		return !slices.ContainsFunc(entries, func(entry string) bool { return namesMember(entry, column) })
	})
}

// namesMember reports whether a name or a pattern matches the column up to one of its dots.
func namesMember(entry, column string) bool {
	for i, c := range entry {
		if c != '.' {
			continue
		}
		if matches, _ := path.Match(strings.ToLower(entry[:i]), strings.ToLower(column)); matches || entry[:i] == column {
			return true
		}
	}
	return false
}

type producer struct {
	client *kafkaio.Client
	// decoder is nil for Arrow. Otherwise encoded has each row of the batch at hand.
	decoder *delivery.Decoder
	encoded [][]byte
	topic   kafkaio.Topic
	rows    int
	by      string
	log     *zap.Logger
	pending [][]kafkaio.Record
	bytes   int
	counts  Counts
	// published counts the rows that the brokers have acknowledged.
	published int64
}

func (p *producer) add(ctx context.Context, batch *codec.Batch) (err error) {
	if p.decoder != nil {
		if p.encoded, err = p.decoder.Encode(ctx, p.topic.Name, batch); err != nil {
			return err
		}
	}
	if p.by != "" {
		keys, err := batch.Keys(p.by)
		if err != nil || keys != nil {
			return cmp.Or(err, p.addByKey(ctx, batch, keys))
		}
		p.log.Warn("the rows lack the column that by names, so they are published without keys", zap.String("by", p.by))
		p.by = ""
	}
	return p.addByKey(ctx, batch, make([]string, batch.Rows()))
}

// addByKey keeps each key's rows in order, and the messages in the order of their first rows.
func (p *producer) addByKey(ctx context.Context, batch *codec.Batch, keys []string) error {
	var messages [][]int
	last := map[string]int{}
	for row, key := range keys {
		if i, found := last[key]; !found || len(messages[i]) == p.rows {
			last[key], messages = len(messages), append(messages, nil)
		}
		messages[last[key]] = append(messages[last[key]], row)
	}
	for _, rows := range messages {
		var key []byte
		if name := keys[rows[0]]; name != "" {
			key = []byte(name)
		}
		if err := p.addMessage(ctx, key, batch, rows); err != nil {
			return err
		}
	}
	return nil
}

// encode returns some rows of a batch as one message, or as many as it takes to fit a size.
func (p *producer) encode(batch *codec.Batch, rows []int, room int) (parts [][]byte, _ error) {
	if p.decoder == nil {
		taken, err := batch.Take(rows)
		if err != nil {
			return nil, err
		}
		return taken.Encode(room)
	}
	for _, i := range rows {
		switch row, last := p.encoded[i], len(parts)-1; {
		case len(row) > room:
			return nil, fmt.Errorf("a row takes %d bytes, which is %w of %d", len(row), codec.ErrTooLarge, room)
		case last < 0 || len(parts[last])+1+len(row) > room:
			parts = append(parts, slices.Clip(row))
		default:
			parts[last] = append(append(parts[last], '\n'), row...)
		}
	}
	return parts, nil
}

func (p *producer) addMessage(ctx context.Context, key []byte, batch *codec.Batch, rows []int) error {
	parts, err := p.encode(batch, rows, delivery.Room(p.topic, kafkaio.Record{Key: key}))
	if err != nil {
		return fmt.Errorf("write to %s, whose %s: %w", p.topic.Name, p.topic.Limit(), err)
	}
	for _, part := range parts {
		partition := int(p.counts.Messages % int64(len(p.pending)))
		if key != nil {
			partition = kafkaio.PartitionOf(key, len(p.pending))
		}
		p.pending[partition] = append(p.pending[partition], kafkaio.Record{Time: time.Now(), Key: key, Value: part})
		p.counts.Messages++
		p.bytes += len(part)
	}
	if p.counts.Rows += int64(len(rows)); p.bytes >= protocol.DeliveryBytes {
		return p.flush(ctx)
	}
	return nil
}

func (p *producer) flush(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	for partition, records := range p.pending {
		if len(records) > 0 {
			g.Go(func() error { return p.client.Publish(ctx, p.topic.Name, partition, records) })
		}
	}
	if err := g.Wait(); err != nil {
		return fmt.Errorf("publish to %s: %w", p.topic.Name, err)
	}
	clear(p.pending)
	p.bytes, p.published = 0, p.counts.Rows
	return nil
}
