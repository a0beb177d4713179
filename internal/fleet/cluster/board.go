package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// longPoll is how long a fetch of the state topic waits for a record.
	longPoll = 500 * time.Millisecond
	// catchUpBytes is how much of the state topic is held at once by CatchUp.
	catchUpBytes = 4 << 20
)

// A Board follows the state topic and writes to it.
type Board struct {
	client *kafkaio.Client
	topic  string
	latest atomic.Pointer[snapshot]
	heard  atomic.Pointer[time.Time]
}

// A snapshot is the view of the records before offset next.
type snapshot struct {
	view       *state.View
	next       int64
	superseded chan struct{}
}

// OpenBoard reads the state topic to its end.
func OpenBoard(ctx context.Context, client *kafkaio.Client, topic string) (*Board, error) {
	b := &Board{client: client, topic: topic}
	b.latest.Store(&snapshot{view: new(state.View), superseded: make(chan struct{})})
	b.heard.Store(new(time.Now()))
	_, err := b.CatchUp(ctx)
	return b, err
}

// CatchUp reads to the topic's present end, and returns the view there. It is for
// a board that does not Follow, and only one call may run.
func (b *Board) CatchUp(ctx context.Context) (*state.View, error) {
	var records []kafkaio.Record
	next, bytes := b.latest.Load().next, 0
	for record, err := range b.client.ReadToEnd(ctx, b.topic, 0, next) {
		if err == nil && bytes > catchUpBytes {
			err, records, bytes = b.take(records, next), nil, 0
		}
		if err != nil {
			return nil, err
		}
		records, next, bytes = append(records, record), record.Offset+1, bytes+record.Size()
	}
	err := b.take(records, next)
	return b.View(), err
}

// take makes the view after some records the latest.
func (b *Board) take(fetched []kafkaio.Record, next int64) error {
	old, records := b.latest.Load(), make([]state.Record, len(fetched))
	for i, r := range fetched {
		records[i] = state.Record{Key: string(r.Key), Value: r.Value}
	}
	view, err := old.view.With(records...)
	if err != nil {
		return fmt.Errorf("topic %s, before offset %d: %w", b.topic, next, err)
	}
	b.latest.Store(&snapshot{view: view, next: next, superseded: make(chan struct{})})
	close(old.superseded)
	return nil
}

// View returns the latest view.
func (b *Board) View() *state.View { return b.latest.Load().view }

// Watch returns the latest view, and a channel that is closed once there is a later one.
func (b *Board) Watch() (*state.View, <-chan struct{}) {
	latest := b.latest.Load()
	return latest.view, latest.superseded
}

// Silence is how long ago the broker last answered.
func (b *Board) Silence() time.Duration { return time.Since(*b.heard.Load()) }

// Follow keeps the view up to date until ctx ends. Only one call may run.
func (b *Board) Follow(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return b.awaitDeletion(ctx) })
	g.Go(func() error {
		for cursor := b.client.Follow(b.topic, 0, b.latest.Load().next); ; {
			if err := b.advance(ctx, cursor); err != nil {
				return err
			}
		}
	})
	return g.Wait()
}

// awaitDeletion fails once the topic is gone, for which a fetch would wait without end.
func (b *Board) awaitDeletion(ctx context.Context) error {
	for {
		select {
		case <-time.After(longPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
		if b.Silence() < 4*longPoll {
			continue
		}
		if _, err := b.client.Describe(ctx, b.topic); errors.Is(err, kafkaio.ErrNoTopic) {
			return b.lost()
		}
	}
}

func (b *Board) lost() error {
	return fmt.Errorf("topic %s was deleted or truncated under a running worker; a restart continues from what it holds now", b.topic)
}

func (b *Board) advance(ctx context.Context, cursor *kafkaio.Cursor) error {
	cursor.Recycle() // views hold copies
	fetched, err := cursor.Fetch(ctx, longPoll)
	if err != nil {
		return fmt.Errorf("read %s: %w", b.topic, err)
	}
	if fetched.Rewound {
		return b.lost()
	}
	b.heard.Store(new(time.Now()))
	if fetched.Next <= b.latest.Load().next {
		return nil
	}
	return b.take(fetched.Records, fetched.Next)
}

// Sync returns a view that holds every write acknowledged before the call.
// Follow must be running.
func (b *Board) Sync(ctx context.Context) (*state.View, error) {
	_, end, err := b.client.Bounds(ctx, b.topic, 0)
	if err != nil {
		return nil, fmt.Errorf("find the end of %s: %w", b.topic, err)
	}
	for {
		latest := b.latest.Load()
		if latest.next >= end {
			return latest.view, nil
		}
		select {
		case <-latest.superseded:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Write appends records, in order.
func (b *Board) Write(ctx context.Context, records ...state.Record) error {
	out := make([]kafkaio.Record, len(records))
	for i, r := range records {
		out[i] = kafkaio.Record{Key: []byte(r.Key), Value: r.Value}
	}
	return publish(ctx, b.client, b.topic, out...)
}

// WriteAndSync is Write, and returns once the view holds the records. Follow must be running.
func (b *Board) WriteAndSync(ctx context.Context, records ...state.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := b.Write(ctx, records...); err != nil {
		return err
	}
	_, err := b.Sync(ctx)
	return err
}

func publish(ctx context.Context, client *kafkaio.Client, topic string, records ...kafkaio.Record) error {
	err := client.Publish(ctx, topic, 0, records)
	if errors.Is(err, kafkaio.ErrTooLarge) {
		largest := 0
		for _, r := range records {
			largest = max(largest, r.Size())
		}
		return fmt.Errorf("topic %s cannot hold a record of %d bytes: raise its max.message.bytes to at least %d: %w", topic, largest, 2*largest, err)
	}
	if err != nil {
		return fmt.Errorf("write to %s: %w", topic, err)
	}
	return nil
}
