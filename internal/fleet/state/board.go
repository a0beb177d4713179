package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const longPoll = 500 * time.Millisecond

// A Board follows the state topic and writes to it.
type Board struct {
	client *kafkaio.Client
	topic  string
	cursor *kafkaio.Cursor
	view   atomic.Pointer[View]
	heard  atomic.Pointer[time.Time]
}

// Open reads the state topic to its end.
func Open(ctx context.Context, client *kafkaio.Client, topic string) (*Board, error) {
	b := &Board{client: client, topic: topic}
	view := &View{values: map[string]*value{}, shadowed: map[string]bool{}, changed: make(chan struct{})}
	for record, err := range client.ReadToEnd(ctx, topic, 0, kafkaio.Earliest) {
		if err == nil {
			err = b.take(view, record)
		}
		if err != nil {
			return nil, err
		}
		view.next = record.Offset + 1
	}
	b.cursor = client.Follow(topic, 0, view.next)
	b.view.Store(view)
	b.heard.Store(new(time.Now()))
	return b, nil
}

func (b *Board) take(view *View, r kafkaio.Record) error {
	if err := view.apply(string(r.Key), r.Value); err != nil {
		return fmt.Errorf("topic %s, offset %d: %w", b.topic, r.Offset, err)
	}
	return nil
}

// View returns the newest view.
func (b *Board) View() *View { return b.view.Load() }

// Silence is how long ago the broker last answered.
func (b *Board) Silence() time.Duration { return time.Since(*b.heard.Load()) }

// Follow keeps the view up to date until ctx ends. Only one call may run.
func (b *Board) Follow(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return b.awaitDeletion(ctx) })
	g.Go(func() error {
		for {
			if err := b.advance(ctx); err != nil {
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

func (b *Board) advance(ctx context.Context) error {
	b.cursor.Recycle() // views hold copies
	fetched, err := b.cursor.Fetch(ctx, longPoll)
	if err != nil {
		return fmt.Errorf("read %s: %w", b.topic, err)
	}
	if fetched.Rewound {
		return b.lost()
	}
	b.heard.Store(new(time.Now()))
	old := b.View()
	if fetched.Next <= old.next {
		return nil
	}
	view := &View{values: maps.Clone(old.values), shadowed: maps.Clone(old.shadowed), next: fetched.Next, changed: make(chan struct{})}
	for _, r := range fetched.Records {
		if err := b.take(view, r); err != nil {
			return err
		}
	}
	b.view.Store(view)
	close(old.changed)
	return nil
}

// Sync returns a view that holds every write acknowledged before the call.
// Follow must be running.
func (b *Board) Sync(ctx context.Context) (*View, error) {
	_, end, err := b.client.Bounds(ctx, b.topic, 0)
	if err != nil {
		return nil, fmt.Errorf("find the end of %s: %w", b.topic, err)
	}
	for {
		view := b.View()
		if view.next >= end {
			return view, nil
		}
		select {
		case <-view.Changed():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Write appends records, made by Key.Record, in order.
func (b *Board) Write(ctx context.Context, records ...kafkaio.Record) error {
	return publish(ctx, b.client, b.topic, records...)
}

// Repair rewrites the best value of those keys on which a stale write has
// landed, before compaction makes the stale one the only one. It returns how
// many it rewrote. Follow must be running.
func (b *Board) Repair(ctx context.Context, keys []string) (int, error) {
	view := b.View()
	var records []kafkaio.Record
	for _, key := range keys {
		if view.shadowed[key] {
			records = append(records, kafkaio.Record{Key: []byte(key), Value: view.values[key].raw})
		}
	}
	if len(records) == 0 {
		return 0, nil
	}
	if err := b.Write(ctx, records...); err != nil {
		return 0, err
	}
	_, err := b.Sync(ctx)
	return len(records), err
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
