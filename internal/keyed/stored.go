package keyed

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/otstream/otstream/internal/format/tagged"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// The fields of a stored key. The package comment lists them.
const (
	tagRows tagged.Tag = 1 + iota
	tagNext
	tagSeen
	tagMap
	tagMoved
	tagHeld
	tagConfirmed
	tagUsualGap
	tagCountedAt
	tagStride
	tagSettledRows
	tagOrigin
	tagRecent
	tagLabelledOrigin
	tagLabelled
	tagLabels
	tagLabelTimes
	tagWatchRows
	tagWatch
	tagReplaced
	tagLearned
	tagNewLabels
	tagLabelIDs
	tagMetSupervised
)

// mostStoredBytes leaves room for a key's name and envelope in a message of 1 MB, which any cluster takes.
const mostStoredBytes = 990_000

// Encode returns the key's stored form, which does not hold its name. If that would be too large, it leaves out the older rows.
func (k *Key) Encode() []byte {
	stored := *k
	for {
		data := stored.encode()
		if len(data) <= mostStoredBytes || stored.recent.len()+stored.labelled.len() == 0 {
			return data
		}
		stored.recent, stored.labelled = stored.recent.newerHalf(), stored.labelled.newerHalf()
	}
}

func (k *Key) encode() []byte {
	w := make(tagged.Writer, 0, k.Bytes())
	w.Int(tagRows, k.rows)
	w.Int(tagNext, k.next)
	w.Int(tagSeen, k.seen)
	w.Bytes(tagMap, k.own.Encode())
	w.Floats(tagMoved, []float64{k.moved})
	w.Flag(tagHeld, k.held)
	w.Flag(tagConfirmed, k.confirmed)
	w.Floats(tagUsualGap, []float64{k.usualGap})
	w.Int(tagCountedAt, k.countedAt)
	w.Int(tagStride, k.stride)
	w.Int(tagSettledRows, k.settledRows)
	w.Floats(tagOrigin, k.recent.origin)
	w.Floats32(tagRecent, k.recent.values)
	if l := k.labelled; len(l.labels) > 0 {
		labels, _ := json.Marshal(l.labels) // strings cannot fail
		w.Floats(tagLabelledOrigin, l.origin)
		w.Floats32(tagLabelled, l.values)
		w.Bytes(tagLabels, labels)
		w.Floats(tagLabelTimes, l.times)
		if slices.Max(l.ids) > 0 {
			w.Floats(tagLabelIDs, l.ids)
		}
	}
	if k.replaced {
		w.Flag(tagReplaced, true)
		w.Bytes(tagLearned, k.learned.Encode())
	}
	if k.metSupervised {
		w.Flag(tagMetSupervised, true)
	}
	if k.newLabels > 0 {
		w.Int(tagNewLabels, k.newLabels)
	}
	if v := k.watch; v != nil {
		w.Int(tagWatchRows, v.rows)
		w.Floats(tagWatch, slices.Concat(v.mean, v.variance, v.sum, v.squares, []float64{v.effective}))
	}
	return w
}

// DecodeKey reads the stored form of a key of d features.
func DecodeKey(name string, data []byte, d int) (*Key, error) {
	k, err := decodeKey(data, d)
	if err != nil {
		return nil, fmt.Errorf("the state of key %.64q is damaged: %w", name, err)
	}
	k.name = name
	return k, nil
}

func decodeKey(data []byte, d int) (*Key, error) {
	f, err := tagged.Parse(data)
	if err != nil {
		return nil, err
	}
	one := func(tag tagged.Tag) float64 { return append(f.Floats(tag), 0)[0] }
	k := &Key{
		rows: f.Int(tagRows), next: f.Int(tagNext), seen: f.Int(tagSeen), moved: one(tagMoved), held: f.Flag(tagHeld),
		confirmed: f.Flag(tagConfirmed), usualGap: one(tagUsualGap), countedAt: f.Int(tagCountedAt), stride: f.Int(tagStride),
		settledRows: f.Int(tagSettledRows), recent: window{origin: f.Floats(tagOrigin), values: f.Floats32(tagRecent)},
		labelled: window{origin: f.Floats(tagLabelledOrigin), values: f.Floats32(tagLabelled), times: f.Floats(tagLabelTimes)},
	}
	if k.own, err = keymap.Decode(f.Bytes(tagMap), d); err != nil {
		return nil, err
	}
	k.replaced, k.newLabels, k.metSupervised = f.Flag(tagReplaced), f.Int(tagNewLabels), f.Flag(tagMetSupervised)
	if k.learned, err = keymap.Decode(f.Bytes(tagLearned), d); err != nil {
		return nil, err
	}
	if labels := f.Bytes(tagLabels); labels != nil {
		if err := json.Unmarshal(labels, &k.labelled.labels); err != nil {
			return nil, err
		}
	}
	if n := len(k.labelled.labels); n > 0 {
		k.labelled.ids = append(f.Floats(tagLabelIDs), make([]float64, n)...)[:n]
	}
	v := f.Floats(tagWatch)
	if len(v) == 4*d+1 {
		k.watch = &watch{mean: v[:d], variance: v[d : 2*d], sum: v[2*d : 3*d], squares: v[3*d : 4*d], effective: v[4*d], rows: f.Int(tagWatchRows)}
	}
	l := k.labelled
	switch {
	case k.stride < 0 || k.stride >= int64(bits.Len(maxStride)):
		return nil, errors.New("its stride is out of range")
	case !k.recent.holds(d, windowRows-1) || !l.holds(d, maxLabelled) || len(l.labels) != l.len() || len(l.times) != l.len() || v != nil && k.watch == nil:
		return nil, fmt.Errorf("its rows are not of %d finite features", d)
	}
	return k, nil
}

// holds reports whether the window has at most so many finite rows of d features.
func (w *window) holds(d, most int) bool {
	whole := len(w.values) == 0 || len(w.origin) == d && len(w.values)%d == 0
	return whole && w.len() <= most && simd.Finite(w.values) && simd.Finite(w.origin)
}

// Population returns the stored form of what the table's keys have shown of how keys differ.
func (t *Table) Population() []byte {
	var w tagged.Writer
	for i, v := range t.population.vectors() {
		w.Floats(tagged.Tag(2+i), *v)
	}
	w.Int(1, int64(t.population.keys))
	return w
}

func (p *population) vectors() []*[]float64 {
	return []*[]float64{&p.level.mean, &p.scale.mean, &p.level.spread.values, &p.scale.spread.values}
}

// SetPopulation restores what Population returned.
func (t *Table) SetPopulation(data []byte) error {
	f, err := tagged.Parse(data)
	if err != nil {
		return fmt.Errorf("the keys' population is damaged: %w", err)
	}
	p, zero := population{keys: float64(f.Int(1))}, isotropic(t.features, 0)
	if p.keys > 0 {
		p.level.spread, p.scale.spread = zero, zero
		for i, v := range p.vectors() {
			if *v = f.Floats(tagged.Tag(2 + i)); len(*v) != []int{zero.d, len(zero.values)}[i/2] || !simd.Finite(*v) {
				return fmt.Errorf("the keys' population is not one of %d features", t.features)
			}
		}
		t.population = p
	}
	return nil
}
