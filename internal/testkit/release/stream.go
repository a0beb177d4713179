//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	messageRows = 50
	targetRows  = 1000
	// backlogRows is several times the default warmup_rows and max_staleness.
	backlogRows = 3000
)

// A stream publishes a fleet's input. It is safe for concurrent use.
type stream struct {
	client *kafkaio.Client
	sent   atomic.Int64 // source rows, and so the next id
}

func message(first int64, rows int) kafkaio.Record {
	parts, err := rowsOf(idsFrom(first, rows)).Encode(math.MaxInt32)
	if err != nil {
		panic(err) // any row fits
	}
	return kafkaio.Record{Value: parts[0]}
}

func (s *stream) next(rows int) kafkaio.Record {
	return message(s.sent.Add(int64(rows))-int64(rows), rows)
}

func (s *stream) sendTarget(ctx context.Context) error {
	return s.client.Publish(ctx, topic("target"), 0, []kafkaio.Record{message(-targetRows, targetRows)})
}

// send deals at least the given number of rows to the partitions, a message each in turn.
func (s *stream) send(ctx context.Context, rows int) error {
	var records [partitions][]kafkaio.Record
	for ; rows > 0; rows -= partitions * messageRows {
		for p := range records {
			records[p] = append(records[p], s.next(messageRows))
		}
	}
	for p := range records {
		if err := s.client.Publish(ctx, topic("source"), p, records[p]); err != nil {
			return err
		}
	}
	return nil
}

// sendOversized sends a good and an undecodable message, each too large for its output topic.
func (s *stream) sendOversized(ctx context.Context) error {
	const rowBytes = 8 * features
	garbage := kafkaio.Record{Value: bytes.Repeat([]byte{'?'}, messageBytes)}
	return s.client.Publish(ctx, topic("source"), 0, []kafkaio.Record{s.next(messageBytes / rowBytes), garbage})
}

// whileSending calls f, and meanwhile sends a message to each partition five times a second.
func (s *stream) whileSending(ctx context.Context, f func() error) error {
	done := make(chan error)
	go func() { done <- f() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(200 * time.Millisecond):
		}
		if err := s.send(ctx, 1); err != nil {
			return errors.Join(err, <-done)
		}
	}
}
