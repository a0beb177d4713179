package dataset

import "sync"

// Progress is told how much of a command's work is done, in a unit of no further
// meaning. Calls never overlap. It may be nil.
type Progress func(done, total int64)

// Start returns a function, safe for concurrent use, that adds to the work done.
func (p Progress) Start(total int64) func(work int64) {
	if p == nil {
		return func(int64) {}
	}
	var mu sync.Mutex
	var done int64
	return func(work int64) {
		mu.Lock()
		defer mu.Unlock()
		done = min(total, done+work)
		p(done, total)
	}
}
