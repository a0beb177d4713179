package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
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

// A Store follows the state topic and writes to it.
type Store struct {
	client *kafkaio.Client
	topic  string
	latest atomic.Pointer[snapshot]
	heard  atomic.Pointer[time.Time]
	parts  assembler // the reader's
	slots  *slots
	// changing is held from reading the latest snapshot to replacing it.
	changing sync.Mutex
}

// A snapshot is the view of the records before offset next.
type snapshot struct {
	view       *state.View
	next       int64
	superseded chan struct{}
}

// OpenStore reads the state topic to its end.
func OpenStore(ctx context.Context, client *kafkaio.Client, topic string) (*Store, error) {
	s := newStore(client, topic)
	_, err := s.CatchUp(ctx)
	return s, err
}

func newStore(client *kafkaio.Client, topic string) *Store {
	s := &Store{client: client, topic: topic, parts: assembler{}, slots: newSlots()}
	empty, _ := new(state.View).Holding(nil)
	s.latest.Store(&snapshot{view: empty, superseded: make(chan struct{})})
	s.heard.Store(new(time.Now()))
	return s
}

// CatchUp reads to the topic's present end, and returns the view there. It is for
// a store that does not Follow, and only one call may run.
func (s *Store) CatchUp(ctx context.Context) (*state.View, error) {
	var records []kafkaio.Record
	next, bytes := s.latest.Load().next, 0
	for record, err := range s.client.ReadToEnd(ctx, s.topic, 0, next) {
		if err == nil && bytes > catchUpBytes {
			err, records, bytes = s.take(records, next), nil, 0
		}
		if err != nil {
			return nil, err
		}
		records, next, bytes = append(records, record), record.Offset+1, bytes+record.Size()
	}
	err := s.take(records, next)
	return s.View(), err
}

// take makes the view after some records the latest.
func (s *Store) take(fetched []kafkaio.Record, next int64) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	old, records := s.latest.Load(), make([]state.Record, 0, len(fetched))
	for _, r := range fetched {
		a := s.parts.add(r)
		records = append(records, a.records()...)
		if key := string(a.Key); a.parts > 0 {
			s.slots.read(key, s.parts[key].manifest)
		}
	}
	view, err := old.view.With(records...)
	if err != nil {
		return fmt.Errorf("topic %s, before offset %d: %w", s.topic, next, err)
	}
	s.replace(old, view, next)
	return nil
}

// records returns what a view is to be told.
func (a assembled) records() (records []state.Record) {
	if a.complete {
		records = append(records, state.Record{Key: string(a.Key), Value: a.Value, Offset: a.Offset})
	}
	if a.torn {
		records = append(records, state.Record{Key: string(a.Key), Torn: true})
	}
	return records
}

func (s *Store) replace(old *snapshot, view *state.View, next int64) {
	s.latest.Store(&snapshot{view: view, next: next, superseded: make(chan struct{})})
	close(old.superseded)
}

// View returns the latest view.
func (s *Store) View() *state.View { return s.latest.Load().view }

// Watch returns the latest view, and a channel that is closed once there is a later one.
func (s *Store) Watch() (*state.View, <-chan struct{}) {
	latest := s.latest.Load()
	return latest.view, latest.superseded
}

// Heard is when the broker last answered.
func (s *Store) Heard() time.Time { return *s.heard.Load() }

// Silence is how long ago the broker last answered.
func (s *Store) Silence() time.Duration { return time.Since(s.Heard()) }

// Follow keeps the view up to date until ctx ends. Only one call may run.
func (s *Store) Follow(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.awaitDeletion(ctx) })
	g.Go(func() error {
		for cursor := s.client.Follow(s.topic, 0, s.latest.Load().next); ; {
			if err := s.advance(ctx, cursor); err != nil {
				return err
			}
		}
	})
	return g.Wait()
}

// awaitDeletion fails once the topic is gone, for which a fetch would wait without end.
func (s *Store) awaitDeletion(ctx context.Context) error {
	for {
		select {
		case <-time.After(longPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
		if s.Silence() < 4*longPoll {
			continue
		}
		if _, err := s.client.Describe(ctx, s.topic); errors.Is(err, kafkaio.ErrNoTopic) {
			return s.lost()
		}
	}
}

func (s *Store) lost() error {
	return fmt.Errorf("topic %s was deleted or truncated under a running worker; a restart continues from what it holds now", s.topic)
}

func (s *Store) advance(ctx context.Context, cursor *kafkaio.Cursor) error {
	cursor.Recycle() // views hold copies
	fetched, err := cursor.Fetch(ctx, longPoll)
	if err != nil {
		return fmt.Errorf("read %s: %w", s.topic, err)
	}
	if fetched.Rewound {
		return s.lost()
	}
	s.heard.Store(new(time.Now()))
	if fetched.Next <= s.latest.Load().next {
		return nil
	}
	return s.take(fetched.Records, fetched.Next)
}

// Sync returns a view that holds every write acknowledged before the call.
// Follow must be running.
func (s *Store) Sync(ctx context.Context) (*state.View, error) {
	_, end, err := s.client.Bounds(ctx, s.topic, 0)
	if err != nil {
		return nil, fmt.Errorf("find the end of %s: %w", s.topic, err)
	}
	for {
		latest := s.latest.Load()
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
func (s *Store) Write(ctx context.Context, records ...state.Record) error {
	out := make([]kafkaio.Record, len(records))
	for i, r := range records {
		out[i] = kafkaio.Record{Key: []byte(r.Key), Value: r.Value}
	}
	err := publishInParts(ctx, s.client, s.topic, s.slots.take, out...)
	if err != nil {
		s.slots.forgetUnread()
	}
	return err
}

// WriteAndSync is Write, and returns once the view holds the records. Follow must be running.
func (s *Store) WriteAndSync(ctx context.Context, records ...state.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := s.Write(ctx, records...); err != nil {
		return err
	}
	_, err := s.Sync(ctx)
	return err
}

func publish(ctx context.Context, client *kafkaio.Client, topic string, partition int, records ...kafkaio.Record) error {
	err := client.Publish(ctx, topic, partition, records)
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
