package columnar

import (
	"bytes"
	"fmt"
	"slices"
)

func gatherIndices(t *Type, a *Array, spans []Span) (err error) {
	if len(spans) == 0 {
		a.Children = []Array{empty(&t.Children[0])}
		return nil
	}
	first := spans[0].Array.Children
	if !slices.ContainsFunc(spans, func(s Span) bool { return &s.Array.Children[0] != &first[0] }) {
		a.Values, a.Children = gatherValues(spans, a.Len, t.Width), first
		return nil
	}
	m := merger{t: t}
	for _, s := range spans {
		if a.Values, err = m.appendIndices(a.Values, t, s); err != nil {
			return err
		}
	}
	values, err := m.values()
	a.Children = []Array{values}
	return err
}

// merger builds one dictionary out of many. Equal values are kept once, unless
// they are nested.
type merger struct {
	t      *Type
	size   int
	parts  []Span
	places map[string]int // by value, after a byte that tells a null apart

	last     *Array // the dictionary merged last,
	lastKept []int  // and the new place of each of its values
}

// appendIndices appends the indices of a span, whose type is from, as places
// in the merged dictionary.
func (m *merger) appendIndices(dst []byte, from *Type, s Span) ([]byte, error) {
	if values := &s.Array.Children[0]; values != m.last {
		if err := m.merge(values); err != nil {
			return nil, err
		}
	}
	for i := s.From; i < s.To; i++ {
		place := 0
		if !s.Array.IsNull(i) {
			place = m.lastKept[from.Index(s.Array, i)]
		}
		if place >= m.t.capacity {
			return nil, fmt.Errorf("the batches' dictionaries hold more than the %d values that %v can index", m.t.capacity, m.t.Arrow)
		}
		dst = m.t.AppendIndex(dst, place)
	}
	return dst, nil
}

func (m *merger) merge(values *Array) error {
	if m.places == nil {
		m.places = map[string]int{}
	}
	t := &m.t.Children[0]
	m.last, m.lastKept = values, m.lastKept[:0]
	var added []int
	var key []byte
	for i := range values.Len {
		place, known := m.size, false
		if t.Layout <= View {
			if key = key[:0]; !values.IsNull(i) {
				key = append(append(key, 1), t.Value(values, i)...)
			}
			if place, known = m.places[string(key)]; !known {
				place = m.size
				m.places[string(key)] = place
			}
		}
		if !known {
			added = append(added, i)
			m.size++
		}
		m.lastKept = append(m.lastKept, place)
	}
	if len(added) == 0 {
		return nil
	}
	part, err := Gather(t, runs(values, added))
	if t.Layout == Fixed {
		part.Values = bytes.Clone(part.Values) // or it would keep its whole batch alive
	}
	m.parts = append(m.parts, whole(&part))
	return err
}

func (m *merger) values() (Array, error) { return Gather(&m.t.Children[0], m.parts) }

// mapDictionaries returns a with each outermost dictionary array replaced by
// what f makes of it.
func mapDictionaries(t *Type, a Array, f func(*Type, Array) (Array, error)) (_ Array, err error) {
	if t.Layout == Dictionary {
		return f(t, a)
	}
	a.Children = slices.Clone(a.Children)
	for i := range a.Children {
		if a.Children[i], err = mapDictionaries(&t.Children[i], a.Children[i], f); err != nil {
			return Array{}, err
		}
	}
	return a, nil
}

func (r Record) mapDictionaries(f func(*Type, Array) (Array, error)) (_ Record, err error) {
	if len(r.Schema.dictionaries) == 0 {
		return r, nil
	}
	r.Columns = slices.Clone(r.Columns)
	for i := range r.Columns {
		if r.Columns[i], err = mapDictionaries(&r.Schema.Types[i], r.Columns[i], f); err != nil {
			return Record{}, fmt.Errorf("column %.200q: %w", r.Schema.Fields[i].Name, err)
		}
	}
	return r, nil
}

// Prune drops the values that no row uses from the dictionaries, keeping the
// order of the others.
func (r Record) Prune() Record {
	out, _ := r.mapDictionaries(prune) // a part cannot overflow
	return out
}

func prune(t *Type, a Array) (Array, error) {
	var used []int
	for i := range a.Len {
		if !a.IsNull(i) {
			used = append(used, t.Index(&a, i))
		}
	}
	slices.Sort(used)
	used = slices.Compact(used)
	indices := make([]byte, 0, len(a.Values))
	for i := range a.Len {
		place, _ := slices.BinarySearch(used, t.Index(&a, i))
		if a.IsNull(i) {
			place = 0
		}
		indices = t.AppendIndex(indices, place)
	}
	values, err := Gather(&t.Children[0], runs(&a.Children[0], used))
	if err == nil {
		values, err = mapDictionaries(&t.Children[0], values, prune)
	}
	a.Values, a.Children = indices, []Array{values}
	return a, err
}

// Tidy returns a dictionary array with no null among its flat values, and no value twice.
func (t *Type) Tidy(a Array) Array {
	old := &a.Children[0]
	var present []int
	places := make([]int, old.Len)
	for i := range places {
		if places[i] = len(present); !old.IsNull(i) {
			present = append(present, i)
		}
	}
	// Nothing grows, so nothing can overflow.
	values, _ := Gather(&t.Children[0], runs(old, present))
	m := merger{t: t}
	_ = m.merge(&values)
	tidy := Array{Len: a.Len}
	for i := range a.Len {
		place := 0
		if a.IsNull(i) || old.IsNull(t.Index(&a, i)) {
			tidy.SetNull(i)
		} else {
			place = m.lastKept[places[t.Index(&a, i)]]
		}
		tidy.Values = t.AppendIndex(tidy.Values, place)
	}
	values, _ = m.values()
	tidy.Children = []Array{values}
	return tidy
}
