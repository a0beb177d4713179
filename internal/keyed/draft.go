package keyed

import (
	"slices"

	"github.com/otstream/otstream/internal/format/tagged"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// This file is a first learner, which follows a key's mean. The real one replaces it behind the same API.

// Settings are those of the keys' learner.
type Settings struct {
	Learn minibatch.Settings
	// Barycentric allows the recipe of that name.
	Barycentric bool
}

// A Target is a reference made ready for keys. It never changes, and is safe for concurrent use.
type Target struct{ mean []float64 }

// NewTarget prepares a reference that has a row, and rehearses on it. It can take a second or two, and depends on its arguments alone.
func NewTarget(reference *minibatch.Reference, _ Settings) *Target {
	rows := reference.Fair()
	t := &Target{mean: make([]float64, reference.Features())}
	n, _ := rows.X.Dims()
	for i := range n {
		for f, v := range rows.X.RawRowView(i) {
			t.mean[f] += v / float64(n)
		}
	}
	return t
}

// Notes returns what a model's notes say of the keys' recipes and the rehearsal.
func (t *Target) Notes() map[string]string { return map[string]string{"keys.recipe": "offsets"} }

// Fit returns a map for each key of the rows, from all of that key's rows at once.
func Fit(target *Target, shared ot.Map, rows minibatch.Rows, budget *Budget) (*Table, Counts) {
	t := NewTable(len(target.mean), budget)
	return t, t.Advance(target, shared, Batch{X: rows.X, Keys: rows.Keys, Labels: rows.Labels}, nil)
}

type population struct{}

func (t *Table) learn(target *Target, _ ot.Map, k *Key, x []float64, _ string) bool {
	k.rows++
	m := &keymap.Map{Recipe: keymap.Offsets, Centre: slices.Clone(x), Offset: target.mean, Gains: slices.Repeat([]float64{1}, len(x))}
	for f := 0; k.own != nil && f < len(x); f++ {
		m.Centre[f] = k.own.Centre[f] + (x[f]-k.own.Centre[f])/float64(min(k.rows, 256))
	}
	k.own, k.moved = m, max(m.Centre[0]-m.Offset[0], m.Offset[0]-m.Centre[0])
	t.charge(k)
	return false
}

// Encode returns the key's stored form, which does not hold its name.
func (k *Key) Encode() []byte {
	var w tagged.Writer
	w.Int(1, k.rows)
	w.Int(2, k.next)
	w.Int(3, k.seen)
	w.Bytes(4, k.own.Encode())
	w.Floats(5, []float64{k.moved})
	return w
}

// DecodeKey reads the stored form of a key of d features.
func DecodeKey(name string, data []byte, d int) (*Key, error) {
	f, err := tagged.Parse(data)
	if err != nil {
		return nil, err
	}
	k := &Key{name: name, rows: f.Int(1), next: f.Int(2), seen: f.Int(3), moved: append(f.Floats(5), 0)[0]}
	k.own, err = keymap.Decode(f.Bytes(4), d)
	return k, err
}

// Population returns the stored form of what the table's keys have shown of how keys differ.
func (t *Table) Population() []byte { return nil }

// SetPopulation restores what Population returned.
func (t *Table) SetPopulation([]byte) error { return nil }
