package demo

import (
	"context"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/broker"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

const (
	workers, partitions    = 2, 4
	messageRows            = 64
	labelColumn, keyColumn = "label", "device"
)

// A sink takes the mapped rows that start at a row of the source, and the model
// that mapped them. It reports whether it has all that it needs.
type sink func(first int, mapped *mat.Dense, version string) (done bool)

// stream runs a fleet on the embedded broker until the sink is done.
func stream(ctx context.Context, worker Worker, user config.Config, source, target minibatch.Rows, receive sink) error {
	embedded, err := broker.Start(broker.Options{})
	if err != nil {
		return err
	}
	defer embedded.Close()
	cfg := config.Default()
	cfg.Name, cfg.Brokers, cfg.Label, cfg.Learn = "demo", []string{embedded.Addr()}, labelColumn, user.Learn
	cfg.WarmupRows, cfg.WarmupTimeout = min(cfg.WarmupRows, len(source.Labels)), time.Second
	if source.Keys != nil {
		cfg.By, cfg.Keys = keyColumn, user.Keys
	}
	cfg = cfg.Resolved()
	client, err := kafkaio.Dial(ctx, kafkaio.Options{Brokers: cfg.Brokers})
	if err != nil {
		return err
	}
	defer client.Close()

	features := make(codec.Features, source.X.RawMatrix().Cols)
	for j := range features {
		features[j].Name = "f" + strconv.Itoa(j)
	}
	source.Labels = nil
	for topic, rows := range map[string]minibatch.Rows{cfg.Topics.Target: target, cfg.Topics.Source: source, cfg.Topics.Mapped: {X: &mat.Dense{}}} {
		if err := publish(ctx, client, kafkaio.TopicSpec{Name: topic, Partitions: partitions, MaxMessageBytes: cfg.Topics.MaxMessageBytes}, features, rows); err != nil {
			return err
		}
	}

	running, finish := context.WithCancel(ctx)
	defer finish()
	group, running := errgroup.WithContext(running)
	for range workers {
		group.Go(func() error { return worker(running, cfg, zap.NewNop()) })
	}
	var mu sync.Mutex
	done := false
	for partition := range partitions {
		group.Go(func() error {
			return collect(running, client.Cursor(cfg.Topics.Mapped, partition, kafkaio.Earliest), features, func(first int, mapped *mat.Dense, version string) {
				mu.Lock()
				defer mu.Unlock()
				if done = done || receive(first, mapped, version); done {
					finish()
				}
			})
		})
	}
	if err := group.Wait(); !done {
		return err
	}
	return nil
}

// publish deals rows to a new topic. A message's key is its first row's number,
// and its timestamp keeps the order of the stream. A device's messages share a partition.
func publish(ctx context.Context, client *kafkaio.Client, spec kafkaio.TopicSpec, features codec.Features, rows minibatch.Rows) error {
	if _, err := client.Ensure(ctx, spec); err != nil {
		return err
	}
	n := rows.X.RawMatrix().Rows
	began := time.Now().Add(-time.Duration(n) * time.Millisecond)
	for first := 0; first < n; first += messageRows {
		last := min(first+messageRows, n)
		part := rows.X.Slice(first, last, 0, len(features))
		var columns []codec.Values
		for j, feature := range features {
			columns = append(columns, codec.Values{Name: feature.Name, Data: mat.Col(nil, j, part)})
		}
		if rows.Labels != nil {
			columns = append(columns, codec.Values{Name: labelColumn, Data: rows.Labels[first:last]})
		}
		partition := first / messageRows % partitions
		if rows.Keys != nil {
			columns = append(columns, codec.Values{Name: keyColumn, Data: rows.Keys[first:last]})
			partition = kafkaio.PartitionOf([]byte(rows.Keys[first]), partitions)
		}
		batch, err := codec.NewBatch(columns...)
		if err != nil {
			return err
		}
		value, err := batch.Encode(spec.MaxMessageBytes)
		if err != nil {
			return err
		}
		record := kafkaio.Record{Time: began.Add(time.Duration(first) * time.Millisecond), Key: []byte(strconv.Itoa(first)), Value: value[0]}
		if err := client.Publish(ctx, spec.Name, partition, []kafkaio.Record{record}); err != nil {
			return err
		}
	}
	return nil
}

func collect(ctx context.Context, cursor *kafkaio.Cursor, features codec.Features, receive func(int, *mat.Dense, string)) error {
	for {
		fetched, err := cursor.Fetch(ctx, time.Second)
		if err != nil {
			return err
		}
		for _, record := range fetched.Records {
			first, err := strconv.Atoi(string(record.Key))
			if err != nil {
				return err
			}
			batch, err := codec.DecodeMessage(record.Value, codec.DefaultLimits())
			if err != nil {
				return err
			}
			mapped, err := batch.Extract(features, "", codec.MissingDead, nil)
			if err != nil {
				return err
			}
			receive(first, mapped.X, record.Header(delivery.HeaderModel))
		}
	}
}
