package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

// Hold makes the store keep whole the summaries of these partitions and no others, and is then Sync.
// A new store holds none. Until it returns, a view may lack those summaries. Follow must be running.
func (s *Store) Hold(ctx context.Context, partitions []int) (*state.View, error) {
	if err := s.hold(ctx, partitions); err != nil {
		return nil, fmt.Errorf("read the summaries in %s: %w", s.topic, err)
	}
	// A summary that compaction has removed meanwhile has its successor further on.
	return s.Sync(ctx)
}

// hold reads the topic again, from the oldest summary that it lacks up to where the follower waits for it.
func (s *Store) hold(ctx context.Context, partitions []int) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	old := s.latest.Load()
	view, reread := old.view.Holding(partitions)
	if len(reread) > 0 {
		parts := assembler{}
		for r, err := range s.client.ReadToEnd(ctx, s.topic, 0, slices.Min(slices.Collect(maps.Values(reread)))) {
			if err != nil {
				return err
			}
			if r.Offset >= old.next {
				break
			}
			if _, wanted := reread[wholeKey(r.Key)]; !wanted {
				continue
			}
			if view, err = view.With(parts.add(r).records()...); err != nil {
				return err
			}
		}
	}
	s.replace(old, view, old.next)
	return nil
}
