package keyed

import (
	"hash/crc32"
	"iter"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/ot"
)

// MaxKeyBytes is the length of the longest key that gets a map. It is several times that of a UUID with a path before it.
const MaxKeyBytes = 256

// A Table holds the keys of one partition, or of one file. It is not safe for concurrent use.
type Table struct {
	features   int
	budget     *Budget
	keys       map[string]*Key
	population population
	// shared is the last shared map that a refit met, and sharedCopy its form as a key's, or nil if it has none.
	shared     ot.Map
	sharedCopy *keymap.Map
	// changed lists the keys that have learned since Changed last ran.
	changed []*Key
	// batches counts the calls of Advance.
	batches int64
}

// NewTable returns a table with no keys. Close it to give its share of the budget back.
func NewTable(features int, budget *Budget) *Table {
	return &Table{features: features, budget: budget, keys: map[string]*Key{}}
}

// A Batch is the rows of one message, or of a piece of a file.
type Batch struct {
	X *mat.Dense // raw and finite
	// Keys has one for each row, with "" for a null.
	Keys []string
	// Labels is nil, or has one for each row, with "" for none.
	Labels []string
	// Imputed is nil, or marks the rows that are mapped and not learned from.
	Imputed []bool
	// Offset is the message's. A key does not learn from one that it has passed already.
	Offset int64
	// Time is when the rows came, in Unix milliseconds. It only says which keys sleep.
	Time int64
}

// Counts say what became of a batch's rows.
type Counts struct {
	// Own rows went through their key's map.
	Own int
	// Refused rows got the shared map, since their key is too long or the budget has no room for it.
	Refused int
	// Refits counts those of keys.
	Refits int
}

// Advance maps each row by its key's map as it stands, and then learns from it. mapped holds the
// rows' images under the shared map, and those whose key has a map are written over. It is nil
// to learn alone. How the rows are cut into batches changes nothing.
func (t *Table) Advance(target *Target, shared ot.Map, b Batch, mapped *mat.Dense) (c Counts) {
	t.batches++
	var k *Key
	for i, name := range b.Keys {
		if i == 0 || name != b.Keys[i-1] {
			k = t.admit(name)
		}
		if k == nil {
			c.Refused += min(1, len(name))
			continue
		}
		if (k.batch == t.batches || b.Offset >= k.next) && t.reconsider(target, shared, k) {
			c.Refits++
		}
		x := b.X.RawRowView(i)
		if k.own != nil && mapped != nil {
			k.own.Apply(mapped.RawRowView(i), x)
			c.Own++
		}
		if k.batch != t.batches {
			if b.Offset < k.next {
				continue
			}
			k.batch, k.next, k.seen = t.batches, b.Offset+1, b.Time
			t.markChanged(k)
		}
		if b.Imputed != nil && b.Imputed[i] {
			continue
		}
		label := ""
		if b.Labels != nil {
			label = b.Labels[i]
		}
		if t.learn(target, shared, k, x, label) {
			c.Refits++
		}
	}
	return c
}

// Label takes in a label that came after its row, or whose row is no part of the stream. The key's next refit
// uses it. A repeat counts once, a new label of the same id and values replaces the old one, and an empty one withdraws it.
func (t *Table) Label(target *Target, name, id string, x []float64, label string) {
	k := t.admit(name)
	if k == nil {
		return
	}
	hashed := 1 + float64(crc32.ChecksumIEEE([]byte(id)))
	at, usable := k.labelled.find(x, hashed), target.usable(label)
	if at < 0 && !usable || at >= 0 && k.labelled.labels[at] == label {
		return
	}
	if at >= 0 {
		k.labelled.remove(at, at+1)
	}
	if usable {
		k.labelled.addLabelled(x, target.mean, strings.Clone(label), k.rows, hashed)
	}
	k.watch, k.settledRows, k.newLabels = nil, 0, k.newLabels+1
	t.markChanged(k)
	t.charge(k)
}

// admit returns the key of a name, which may be new, or nil if it can have none.
func (t *Table) admit(name string) *Key {
	k := t.keys[name]
	if k == nil && name != "" && len(name) <= MaxKeyBytes && t.budget.admitsKey(t.features) {
		k = &Key{name: strings.Clone(name)}
		t.Put(k)
	}
	return k
}

func (t *Table) markChanged(k *Key) {
	if !k.changed {
		k.changed, t.changed = true, append(t.changed, k)
	}
}

// Get returns a key, or nil.
func (t *Table) Get(name string) *Key { return t.keys[name] }

// Len returns the number of keys.
func (t *Table) Len() int { return len(t.keys) }

// Put adds a key that no other table holds, in place of any of its name. It is never refused.
func (t *Table) Put(k *Key) {
	t.Drop(k.name)
	t.keys[k.name] = k
	t.charge(k)
}

// charge brings the budget up to date with the key's memory.
func (t *Table) charge(k *Key) {
	if now := (charge{1, k.Bytes(), k.recent.bytes()}); now != k.charged {
		t.budget.replace(k.charged, now)
		k.charged = now
	}
}

// Drop forgets a key, if there is one.
func (t *Table) Drop(name string) {
	if k := t.keys[name]; k != nil {
		delete(t.keys, name)
		t.budget.replace(k.charged, charge{})
		k.charged, k.changed = charge{}, false
	}
}

// Restart makes a key new, as for a replaced sensor. It still learns from no message twice.
func (t *Table) Restart(name string) {
	if old := t.keys[name]; old != nil {
		k := &Key{name: old.name, next: old.next, seen: old.seen}
		t.Put(k)
		t.markChanged(k)
	}
}

// Close drops every key.
func (t *Table) Close() {
	for name := range t.keys {
		t.Drop(name)
	}
}

// All yields the keys in no order. A key may be dropped meanwhile.
func (t *Table) All() iter.Seq[*Key] {
	return func(yield func(*Key) bool) {
		for _, k := range t.keys {
			if !yield(k) {
				return
			}
		}
	}
}

// Changed returns the keys that have had rows since it was last called.
func (t *Table) Changed() []*Key {
	var keys []*Key
	for _, k := range t.changed {
		if k.changed {
			k.changed, keys = false, append(keys, k)
		}
	}
	t.changed = nil
	return keys
}

// Maps returns the map of each key that has one.
func (t *Table) Maps() map[string]*keymap.Map {
	maps := make(map[string]*keymap.Map, len(t.keys))
	for name, k := range t.keys {
		if k.own != nil {
			maps[name] = k.own
		}
	}
	return maps
}
