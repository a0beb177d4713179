package pipeline

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// restFactor is how long a turn stays taken while mapping is behind, as a
// multiple of the work that was done in it.
const restFactor = 4

// turns shares a worker's cores between mapping and learning. Learning gets half
// of them, and a tenth while mapping races through a backlog without waiting for it.
type turns struct {
	free *semaphore.Weighted
	// mostRest keeps one slow turn from stopping all learning.
	mostRest time.Duration
	behind   atomic.Int32 // partitions
}

func newTurns(cores int, mostRest time.Duration) *turns {
	return &turns{free: semaphore.NewWeighted(int64(max(1, cores/2))), mostRest: mostRest}
}

// take waits for a turn, and returns the function that ends it.
func (t *turns) take(ctx context.Context) (end func(), err error) {
	if err := t.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	began, release := time.Now(), func() { t.free.Release(1) }
	return func() {
		if t.scarce() {
			time.AfterFunc(min(restFactor*time.Since(began), t.mostRest), release)
		} else {
			release()
		}
	}, nil
}

func (t *turns) scarce() bool { return t.behind.Load() > 0 }

// watch returns the function with which one partition says whether it is behind.
func (t *turns) watch() func(behind bool) {
	was := false
	return func(behind bool) {
		switch {
		case behind && !was:
			t.behind.Add(1)
		case was && !behind:
			t.behind.Add(-1)
		}
		was = behind
	}
}
