package keyed

import "sync/atomic"

// rowsShare is the share of the memory up to which keys may start to keep rows.
// The rest is left for new keys, and for the rows that are being kept.
const rowsShare = 0.5

// A Budget bounds the keys of all tables in a process. It is safe for concurrent use.
type Budget struct {
	maxKeys, maxBytes int64
	keys, bytes       atomic.Int64
}

// NewBudget returns a budget of which nothing is used.
func NewBudget(maxKeys, maxBytes int) *Budget {
	return &Budget{maxKeys: int64(maxKeys), maxBytes: int64(maxBytes)}
}

// Used returns the number of keys, and about how much memory they take.
func (b *Budget) Used() (keys, bytes int64) { return b.keys.Load(), b.bytes.Load() }

func (b *Budget) admitsKey() bool { return b.keys.Load() < b.maxKeys && b.bytes.Load() < b.maxBytes }

func (b *Budget) admitsRows() bool { return float64(b.bytes.Load()) < rowsShare*float64(b.maxBytes) }
