//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 8
	garbage    = "not Arrow"
)

// A stream writes a drifting source with a few bad rows and bad messages.
type stream struct {
	client *kgo.Client
	topic  string
	failed atomic.Pointer[error]

	mu   sync.Mutex
	rng  *rand.Rand
	sent int64 // rows, and so the next id
	// keyRows counts each device's good rows. It is nil in a stream without devices.
	keyRows map[string]int64
}

// draw returns rows from three clusters, with each feature leaking into the
// next by an amount that swings with the id. Rows with negative ids have no drift.
func (s *stream) draw(firstID int64, n int) []row {
	rows := make([]row, n)
	for i := range rows {
		r := &rows[i]
		r.id = firstID + int64(i)
		centre := s.rng.IntN(3)
		for j := range r.x {
			r.x[j] = s.rng.NormFloat64() + float64(3*((j+centre)%3))
		}
		if r.id < 0 {
			continue
		}
		drift := 0.2 + 0.2*math.Sin(float64(r.id)/50_000)
		for j := range features - 1 {
			r.x[j] += drift * (r.x[j+1] + 5)
		}
		if s.rng.IntN(2000) == 0 {
			r.x[s.rng.IntN(features)] = math.NaN()
		}
	}
	return rows
}

// prepare writes the target, and an aborted transaction on each source partition.
func (s *stream) prepare(ctx context.Context, c *cluster, target string) error {
	const targetRows = 2000
	reference := encodeRows(s.draw(-targetRows, targetRows), "")
	if err := s.client.ProduceSync(ctx, &kgo.Record{Topic: target, Value: reference}).FirstErr(); err != nil {
		return fmt.Errorf("write the target: %w", err)
	}
	aborter, err := c.client(kgo.TransactionalID(s.topic))
	if err != nil {
		return err
	}
	defer aborter.Close()
	var records []*kgo.Record
	for p := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: s.topic, Partition: p, Value: reference})
	}
	return errors.Join(aborter.BeginTransaction(), aborter.ProduceSync(ctx, records...).FirstErr(), aborter.EndTransaction(ctx, kgo.TryAbort))
}

// send queues n rows, in messages of 1 to 200 on random partitions.
func (s *stream) send(ctx context.Context, n int, note string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for n > 0 {
		r := &kgo.Record{Topic: s.topic, Partition: s.rng.Int32N(partitions), Key: strconv.AppendInt(nil, s.sent, 10), Value: []byte(garbage)}
		if s.rng.IntN(200) > 0 {
			size := min(n, 1+s.rng.IntN(200))
			rows := s.draw(s.sent, size)
			if s.keyRows != nil {
				r.Key = s.giveDevice(r.Partition, rows)
			}
			r.Value = encodeRows(rows, note)
			s.sent, n = s.sent+int64(size), n-size
		}
		s.produce(ctx, r)
	}
}

// sendToEach queues one row on every partition.
func (s *stream) sendToEach(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range int32(partitions) {
		s.produce(ctx, &kgo.Record{Topic: s.topic, Partition: p, Value: encodeRows(s.draw(s.sent, 1), "")})
		s.sent++
	}
}

func (s *stream) produce(ctx context.Context, r *kgo.Record) {
	s.client.Produce(ctx, r, func(_ *kgo.Record, err error) {
		if err != nil {
			s.failed.Store(&err)
		}
	})
}

// trickle sends rate rows a second until stop is called.
func (s *stream) trickle(ctx context.Context, rate int) (stop func()) {
	const perSecond = 5
	running, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() {
		for sleep(running, time.Second/perSecond) == nil {
			s.send(ctx, max(1, rate/perSecond), "")
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}

// flush waits until the brokers have all that was sent.
func (s *stream) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.client.Flush(ctx)
	if failed := s.failed.Load(); failed != nil {
		err = *failed
	}
	if err != nil {
		return fmt.Errorf("write the source: %w", err)
	}
	return nil
}
