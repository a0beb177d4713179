package learning

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// restFactor is how long a core stays taken while mapping is behind, as a
// multiple of the work that was done on it.
const restFactor = 4

// A CPUBudget shares a worker's cores between mapping and learning. Learning gets half
// of them, and a tenth while mapping works through a backlog without waiting for it.
type CPUBudget struct {
	free *semaphore.Weighted
	// mostRest keeps one slow piece of work from stopping all learning.
	mostRest time.Duration
	behind   atomic.Int32 // partitions
}

// NewCPUBudget returns the budget of a worker with so many cores.
func NewCPUBudget(cores int, mostRest time.Duration) *CPUBudget {
	return &CPUBudget{free: semaphore.NewWeighted(int64(max(1, cores/2))), mostRest: mostRest}
}

// Take waits for a core, and returns the function that gives it back.
func (b *CPUBudget) Take(ctx context.Context) (release func(), err error) {
	if err := b.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	began, giveBack := time.Now(), func() { b.free.Release(1) }
	return func() {
		if b.Scarce() {
			time.AfterFunc(min(restFactor*time.Since(began), b.mostRest), giveBack)
		} else {
			giveBack()
		}
	}, nil
}

// Scarce reports whether mapping is behind.
func (b *CPUBudget) Scarce() bool { return b.behind.Load() > 0 }

// Reporter returns the function with which one partition says whether it is behind.
func (b *CPUBudget) Reporter() func(behind bool) {
	was := false
	return func(behind bool) {
		switch {
		case behind && !was:
			b.behind.Add(1)
		case was && !behind:
			b.behind.Add(-1)
		}
		was = behind
	}
}
