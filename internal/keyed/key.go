package keyed

import (
	"github.com/otstream/otstream/internal/keyed/keymap"
)

// keyBytes is the memory of a key that has learned nothing, with its entry in a table.
const keyBytes = 384

// A Key is all that has been learned of one key.
type Key struct {
	name       string
	own        *keymap.Map
	rows       int64
	next, seen int64
	// If replaced is set, own is what the key's labels ask for, and learned the map that it would otherwise have.
	replaced  bool
	learned   *keymap.Map
	newLabels int64 // since the last refit
	// metSupervised is set if labels decided the shared map at the key's last row.
	metSupervised bool

	// These are of the last refit.
	moved float64
	held  bool
	// confirmed is set once a map has made enough of the key's rows a fair sample, and usualGap is their median gap then.
	confirmed bool
	usualGap  float64
	// countedAt is the key's count of rows when the population last learned from it.
	countedAt int64

	// A key either keeps its latest rows, one in 2^stride of them, or has settled and has a watch.
	recent, labelled window
	stride           int64
	watch            *watch
	settledRows      int64

	// These belong to the table, and are not stored.
	batch   int64
	changed bool
	charged charge
}

// NewKey returns a key that starts from a map, as one of a model file does.
func NewKey(name string, m *keymap.Map) *Key { return &Key{name: name, own: m} }

// Name returns the key as the rows have it.
func (k *Key) Name() string { return k.name }

// Map returns the key's own map, or nil while the shared one serves it.
func (k *Key) Map() *keymap.Map { return k.own }

// Rows returns the number of rows that the key has learned from.
func (k *Key) Rows() int64 { return k.rows }

// Next returns the offset after the last message that the key has learned from.
func (k *Key) Next() int64 { return k.next }

// Seen returns the Time of that message's batch.
func (k *Key) Seen() int64 { return k.seen }

// Moved returns how far the key's map moved its rows at the last refit, as a root mean square in the target's deviations.
func (k *Key) Moved() float64 { return k.moved }

// Held reports whether the last refit kept the map because the rows were no fair sample of the target.
func (k *Key) Held() bool { return k.held }

// Bytes returns about how much memory the key takes, which is more than its stored form does.
func (k *Key) Bytes() int {
	return keyBytes + len(k.name) + k.own.Bytes() + k.learned.Bytes() + k.recent.bytes() + k.labelled.bytes() + k.watch.bytes()
}
