package codec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/keyed/keymap"
)

// A KeyMap is one key's part of a model.
type KeyMap struct {
	// Map takes the key's raw rows to the target. Its type is internal, and its fields may change.
	Map *keymap.Map
	// Rows counts those that it was learned from. Moved is how far it moved them, as a
	// root mean square in the target's deviations.
	Rows  int64
	Moved float64
}

const (
	// longestKey is the most bytes of a key in a model file.
	longestKey = 1 << 10
	// mostKeyBytes bounds a model's keys with their maps, which Arrow indexes by 32 bits.
	mostKeyBytes = 1 << 30
)

func (m *Model) checkKeys() error {
	if m.By == "" && len(m.Keys) > 0 {
		return errors.New("the model has keys, but does not name their column")
	}
	size, d := 0, m.Features.Dims()
	for name, k := range m.Keys {
		switch {
		case name == "" || len(name) > longestKey:
			return fmt.Errorf("a key has %d bytes, outside 1 to %d", len(name), longestKey)
		case k.Map == nil:
			return fmt.Errorf("key %.80q has no map", name)
		case k.Rows < 0 || k.Moved < 0 || !isFinite(k.Moved):
			return fmt.Errorf("key %.80q has %d rows and a move of %v", name, k.Rows, k.Moved)
		}
		if err := k.Map.Check(d); err != nil {
			return fmt.Errorf("key %.80q: %w", name, err)
		}
		if size += len(name) + k.Map.Bytes(); size > mostKeyBytes {
			return fmt.Errorf("the maps of %d keys are %w of %d bytes", len(m.Keys), ErrLimit, mostKeyBytes)
		}
	}
	return nil
}

// addKeys adds four lists, each in the order of the keys' bytes.
func (w *tensorWriter) addKeys(keys map[string]KeyMap) {
	if len(keys) == 0 {
		return
	}
	var names, encoded columnar.Strings
	var rows, moved []float64
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		k := keys[name]
		names.Append(name)
		encoded.Append(string(k.Map.Encode()))
		rows, moved = append(rows, float64(k.Rows)), append(moved, k.Moved)
	}
	w.add("keys", arrow.BinaryTypes.Binary, names.Array())
	w.add("key_maps", arrow.BinaryTypes.Binary, encoded.Array())
	w.addVector("key_rows", rows)
	w.addVector("key_moved", moved)
}

func (r *tensorReader) readKeys(d int) map[string]KeyMap {
	names, encoded, rows, moved := r.binaries("keys"), r.binaries("key_maps"), r.vector("key_rows"), r.vector("key_moved")
	if !r.together("keys' maps", names != nil, encoded != nil, rows != nil, moved != nil) {
		return nil
	}
	if n := len(names); len(encoded) != n || len(rows) != n || len(moved) != n {
		r.err = fmt.Errorf("it has %d keys, but %d maps, %d counts of rows and %d moves", n, len(encoded), len(rows), len(moved))
		return nil
	}
	keys := make(map[string]KeyMap, len(names))
	for i, name := range names {
		own, err := keymap.Decode(encoded[i], d)
		if _, repeated := keys[string(name)]; repeated {
			err = errors.New("it is there twice")
		} else if !(rows[i] >= 0 && rows[i] < math.MaxInt64) {
			err = fmt.Errorf("%v is no count of rows", rows[i])
		}
		if err != nil {
			r.err = fmt.Errorf("key %.80q: %w", name, err)
			return nil
		}
		keys[string(name)] = KeyMap{own, int64(rows[i]), moved[i]}
	}
	return keys
}

// binaries returns the elements of a list of bytes, which refer to the file.
func (r *tensorReader) binaries(name string) (values [][]byte) {
	i := slices.Index(columnNames(r.record.Schema), name)
	if i < 0 {
		return nil
	}
	if t, a := &r.record.Schema.Types[i], &r.record.Columns[i]; t.Layout == columnar.List && t.Children[0].Layout == columnar.Bytes && a.Children[0].Nulls == 0 {
		for k, to := t.Range(a, 0); k < to; k++ {
			values = append(values, t.Children[0].Value(&a.Children[0], k))
		}
	}
	if values == nil {
		r.err = cmp.Or(r.err, fmt.Errorf("its column %q is empty or has the wrong type", name))
	}
	return values
}
