package changelog

import (
	"sync/atomic"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/keyed"
)

// Limits bound the keys of all of a worker's partitions, and count what they do. They are safe for concurrent use.
type Limits struct {
	config.KeySettings
	// Written counts the bytes appended to the keys topic, and Damaged the stored values that could not be decoded.
	Written, Damaged atomic.Int64
	// Held counts the keys that were awake and held when their owners last looked.
	Held atomic.Int64

	budget *keyed.Budget
	asleep atomic.Int64
}

// NewLimits returns limits of which nothing is used.
func NewLimits(s config.KeySettings) *Limits {
	return &Limits{KeySettings: s, budget: keyed.NewBudget(s.Max, s.MaxBytes)}
}

// Used returns the numbers of keys that are awake and asleep, and about how much memory the first take.
func (l *Limits) Used() (awake, asleep, bytes int64) {
	awake, bytes = l.budget.Used()
	return awake, l.asleep.Load(), bytes
}

func (l *Limits) hasRoom() bool {
	awake, bytes := l.budget.Used()
	return awake < int64(l.Max) && bytes < int64(l.MaxBytes)
}

// maySleep bounds the index, which keys that never send twice would otherwise fill for the whole retention.
func (l *Limits) maySleep() bool { return l.asleep.Load() < int64(l.Max) }
