//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A trial is one fleet's life: a start, a scenario, a drain and the check.
type trial struct {
	options
	cluster *cluster
	name    string
	stream  *stream
	rng     *rand.Rand // the scenario's choices
	workers []*worker
	started int
	abort   context.CancelCauseFunc
}

type scenario func(context.Context, *trial) error

func (t *trial) topic(role string) string { return t.name + "." + role }

// withTrial calls play on a trial that has not begun, and then kills its workers.
func withTrial(ctx context.Context, o options, c *cluster, name string, play scenario) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	t := &trial{options: o, cluster: c, name: name, rng: rand.New(rand.NewPCG(o.seed, 1)), abort: abort}
	defer t.killWorkers()
	producer, err := c.client(kgo.MaxBufferedBytes(32 << 20))
	if err != nil {
		return err
	}
	defer producer.Close()
	t.stream = &stream{client: producer, topic: t.topic("source"), rng: rand.New(rand.NewPCG(o.seed, 2))}
	if o.keys {
		t.stream.keyRows = map[string]int64{}
	}
	return play(ctx, t)
}

func runTrial(ctx context.Context, o options, c *cluster, name string, play scenario) error {
	return withTrial(ctx, o, c, name, func(ctx context.Context, t *trial) error { return t.run(ctx, play) })
}

func (t *trial) run(ctx context.Context, play scenario) error {
	// Compaction removes most summaries, so they are collected as they appear.
	watcher, err := t.cluster.client(kgo.ConsumeTopics(t.topic("state")))
	if err != nil {
		return err
	}
	defer watcher.Close()
	summaries := collectSummaries(ctx, watcher)

	if err := t.begin(ctx, workers); err != nil {
		return err
	}
	began := time.Now()
	stopTrickle := t.stream.trickle(ctx, t.rate)
	err = play(ctx, t)
	stopTrickle()
	if err == nil {
		err = t.drain(ctx)
	}
	if err == nil && t.keys {
		err = await(ctx, "the keys to be written", func() error { return t.checkKeys(ctx) })
	}
	for err == nil && len(t.workers) > 0 {
		err = t.endWorker(ctx, 0, syscall.SIGTERM)
	}
	if err != nil {
		return err
	}
	log.Printf("%s: ran for %s with %d worker processes; checking", t.name, time.Since(began).Round(time.Second), t.started)
	return t.check(ctx, summaries)
}

// begin returns once a fleet of the given size has mapped its first rows.
func (t *trial) begin(ctx context.Context, size int) error {
	for _, role := range []string{"source", "target", "mapped", "dead"} {
		if _, err := t.cluster.admin.CreateTopic(ctx, partitions, int16(len(t.cluster.brokers)), nil, t.topic(role)); err != nil {
			return fmt.Errorf("create %s: %w", t.topic(role), err)
		}
	}
	if err := t.stream.prepare(ctx, t.cluster, t.topic("target")); err != nil {
		return err
	}
	for range size {
		if err := t.startWorker(); err != nil {
			return err
		}
	}
	t.stream.send(ctx, 4000, "")
	return t.drain(ctx)
}

// drain waits until the group has committed all that was sent so far. It
// fails if the lag stops falling.
func (t *trial) drain(ctx context.Context) error {
	if err := t.stream.flush(ctx); err != nil {
		return err
	}
	ends, err := t.cluster.ends(ctx, t.topic("source"))
	for last := int64(-1); err == nil && last != 0; {
		err = await(ctx, "the fleet to make progress", func() error {
			committed, err := t.cluster.admin.FetchOffsets(ctx, t.name)
			if err = errors.Join(err, committed.Error()); err != nil {
				return err
			}
			lag := lagOf(committed[t.topic("source")], ends)
			if lag == last {
				return fmt.Errorf("%d messages are waiting", lag)
			}
			last = lag
			return nil
		})
	}
	return err
}

func lagOf(committed map[int32]kadm.OffsetResponse, ends map[int32]int64) (lag int64) {
	for partition, end := range ends {
		lag += max(0, end-max(0, committed[partition].At))
	}
	return lag
}
