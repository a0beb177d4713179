package keyed

import "sync/atomic"

// A key starts to keep rows while all such rows take under startShare of the memory, and goes on
// up to growShare. With one limit, many keys would start and none would fill its window.
const (
	startShare = 0.2
	growShare  = 0.3
)

// A Budget bounds the keys of all tables in a process. It is safe for concurrent use.
type Budget struct {
	maxKeys, maxBytes     int64
	keys, bytes, rowBytes atomic.Int64
}

// NewBudget returns a budget of which nothing is used.
func NewBudget(maxKeys, maxBytes int) *Budget {
	return &Budget{maxKeys: int64(maxKeys), maxBytes: int64(maxBytes)}
}

// Used returns the number of keys, and about how much memory they take.
func (b *Budget) Used() (keys, bytes int64) { return b.keys.Load(), b.bytes.Load() }

// admitsKey reports whether one more key of d features fits, should every key come to need its largest affine map.
func (b *Budget) admitsKey(d int) bool {
	keys, values := b.keys.Load(), 7*d // a diagonal map and a watch
	if isDense(d) {
		values += d * (d - 1)
	}
	settled := float64(keys+1) * float64(keyBytes+256+8*values)
	return keys < b.maxKeys && b.bytes.Load() < b.maxBytes && (keys == 0 || settled <= (1-growShare)*float64(b.maxBytes))
}

// rowsUnder also says no once the memory is full, as labels and classes can make it.
func (b *Budget) rowsUnder(share float64) bool {
	return float64(b.rowBytes.Load()) < share*float64(b.maxBytes) && b.bytes.Load() < b.maxBytes
}

// A charge is a key's part of what is used.
type charge struct{ keys, bytes, rowBytes int }

func (b *Budget) replace(old, now charge) {
	b.keys.Add(int64(now.keys - old.keys))
	b.bytes.Add(int64(now.bytes - old.bytes))
	b.rowBytes.Add(int64(now.rowBytes - old.rowBytes))
}
