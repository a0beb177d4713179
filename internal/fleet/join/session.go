package join

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// longPoll is how long a fetch of the labels topic waits for a record.
const longPoll = 500 * time.Millisecond

// A session is the join while the labels topic, the features and each partition's lineage stay
// the same. The methods stop, failed and serves also take nil.
type session struct {
	joiner   *Joiner
	topic    labelsTopic
	epoch    int64
	features codec.Features
	matcher  matcher
	sources  []*source

	cancel context.CancelFunc
	// result gets the session's error, and is then closed.
	result chan error
}

func startSession(ctx context.Context, j *Joiner, view *state.View, topic labelsTopic, progress []protocol.Progress) *session {
	s := &session{
		joiner: j, topic: topic, epoch: view.Reset().Epoch, features: view.Reference().Body.Features, result: make(chan error, 1),
		matcher: matcher{table: newTable(j.Config.Labels.Window), keyed: j.Config.By != "", resetMillis: view.Reset().Millis},
	}
	for i, port := range j.ports {
		p := &part{id: port.id, index: newIndex(j.Config.Labels.Window), resumed: port.last.Clone()}
		s.matcher.parts = append(s.matcher.parts, p)
		s.sources = append(s.sources, &source{session: s, port: port, part: p, lineage: progress[i].Lineage})
	}
	ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		defer close(s.result)
		s.result <- s.run(ctx)
	}()
	return s
}

func (s *session) stop() {
	if s != nil {
		s.cancel()
		for range s.result { // a lasting fault also ends the next session
		}
	}
}

func (s *session) failed() <-chan error {
	if s == nil {
		return nil
	}
	return s.result
}

func (s *session) serves(view *state.View, topic labelsTopic) bool {
	if s == nil || s.topic != topic || s.epoch != view.Reset().Epoch {
		return false
	}
	for _, source := range s.sources {
		if source.port.latest().Lineage != source.lineage {
			return false
		}
	}
	return true
}

type fetchedLabels struct {
	kafkaio.Fetched
	partition int
}

func (s *session) run(ctx context.Context) error {
	cursors, err := s.rebuild(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	fetches := make(chan fetchedLabels)
	for partition, cursor := range cursors {
		group.Go(func() error {
			for {
				fetched, err := s.fetch(ctx, cursor)
				if err != nil {
					return err
				}
				select {
				case fetches <- fetchedLabels{fetched, partition}:
				case <-ctx.Done():
				}
			}
		})
	}
	group.Go(func() error { return s.follow(ctx, fetches) })
	return group.Wait()
}

// rebuild fills the indexes and the table as far as the checkpoints go, so that no new
// label is taken for a first one, and returns a cursor after that in each partition of the labels.
func (s *session) rebuild(ctx context.Context) ([]*kafkaio.Cursor, error) {
	client, name := s.joiner.Client, s.joiner.Config.Topics.Labels
	replays := make([]state.Range, s.topic.partitions)
	for partition := range replays {
		_, end, err := client.Bounds(ctx, name, partition)
		if err != nil {
			return nil, fmt.Errorf("find the end of %s: %w", name, err)
		}
		r := state.Range{From: math.MaxInt64}
		for _, p := range s.matcher.parts {
			if p.resumed.LabelsID != s.topic.id || p.resumed.Labels[partition].Next > end {
				delete(p.resumed.Labels, partition)
			}
			r = state.Range{From: min(r.From, p.resumed.Labels[partition].From), Next: max(r.Next, p.resumed.Labels[partition].Next)}
		}
		replays[partition] = r
	}
	for _, source := range s.sources {
		if err := source.rebuild(ctx); err != nil {
			return nil, err
		}
	}
	cursors := make([]*kafkaio.Cursor, len(replays))
	for partition, r := range replays {
		cursors[partition] = client.Follow(name, partition, r.From)
		for next := r.From; next < r.Next; {
			fetched, err := s.fetch(ctx, cursors[partition])
			if err != nil {
				return nil, err
			}
			if next = fetched.Next; next > r.Next {
				fetched.Records, fetched.Next = before(fetched.Records, r.Next), r.Next
				cursors[partition].MoveTo(r.Next)
			}
			if err := s.take(ctx, fetchedLabels{fetched, partition}); err != nil {
				return nil, err
			}
		}
	}
	return cursors, nil
}

func (s *session) fetch(ctx context.Context, cursor *kafkaio.Cursor) (kafkaio.Fetched, error) {
	fetched, err := cursor.Fetch(ctx, longPoll)
	if err != nil {
		return fetched, fmt.Errorf("read %s: %w", s.joiner.Config.Topics.Labels, err)
	}
	if fetched.Rewound {
		return fetched, errRewound
	}
	return fetched, nil
}

// follow takes turns between the labels and the committed rows. A fetch of labels also ends when none came, so it never rests for long.
func (s *session) follow(ctx context.Context, fetches <-chan fetchedLabels) error {
	for {
		for _, source := range s.sources {
			more, err := source.read(ctx, source.port.latest().Next)
			if err == nil {
				err = source.hand(ctx, true)
			}
			if err != nil {
				return err
			}
			if more {
				signal(s.joiner.committed)
			}
		}
		select {
		case fetched := <-fetches:
			if err := s.take(ctx, fetched); err != nil {
				return err
			}
		case <-s.joiner.committed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// take matches some fetched labels, publishes those that are bad, and hands on those that have their rows.
func (s *session) take(ctx context.Context, fetched fetchedLabels) error {
	j := s.joiner
	outbox := func() *delivery.Outbox {
		return delivery.NewOutbox(j.Topics.Mapped, j.Topics.Dead, j.Config.Topics.Labels, fetched.partition)
	}
	dead := outbox()
	messages, err := j.Decoder.Messages(ctx, fetched.Records)
	if err != nil {
		return err
	}
	for i, m := range messages {
		messages[i] = nil // or all would be held decoded
		at, out := labelPlace{m.Timestamp(), m.Offset(), fetched.partition}, dead
		if s.matcher.counter(at) == nil {
			out = outbox() // another worker publishes it, or has done so
		}
		s.matcher.labels(m.Labels(out, s.features, j.Config), at)
	}
	if err := dead.Publish(ctx, j.Client); err != nil {
		return err
	}
	j.Delivered(dead)
	s.matcher.labelsRead(fetched.partition, fetched.Next)
	for _, source := range s.sources {
		if err := source.hand(ctx, false); err != nil {
			return err
		}
	}
	return nil
}
