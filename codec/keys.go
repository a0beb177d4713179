package codec

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// Keys returns the key of each row of Complete, with "" for a null, or nil if the
// batch has no such column. Keys are spelled as labels are: 7, 7.0 and "7" are one, and "007" another.
func (e *Extraction) Keys(column string) ([]string, error) {
	c, err := e.keyColumn(column)
	if err != nil || c < 0 {
		return nil, err
	}
	// A caller may keep a few of them for long, and those must not hold the text of all.
	keys, copies := readKeys(e.batch.asItCame().record, c, e.Rows()), map[string]string{}
	for i, key := range keys {
		if keys[i] = copies[key]; keys[i] == "" {
			keys[i] = strings.Clone(key)
			copies[key] = keys[i]
		}
	}
	return keys, nil
}

// A keySite is where a plan's schema has a column of keys.
type keySite struct {
	name   string
	column int
}

// keyColumn returns the place of a column that can hold keys, or -1 if there is none of that name.
func (e *Extraction) keyColumn(name string) (int, error) {
	if last := e.plan.keys.Load(); last != nil && last.name == name {
		return last.column, nil
	}
	flat := e.plan.flat
	c, err := flat.index.find(name)
	if err != nil {
		return -1, err
	}
	if c >= 0 && !canLabel(flat.types[c]) {
		return -1, fmt.Errorf("the key column %q has the type %.200s: keys are text, numbers or booleans", name, flat.fields[c].Type.String())
	}
	for _, s := range e.plan.byColumn {
		if s.column == c {
			return -1, fmt.Errorf("%q cannot be both the key and a feature", name)
		}
	}
	e.plan.keys.Store(&keySite{name, c})
	return c, nil
}

// readKeys returns the keys of the given rows. They are parts of one string, which
// does not refer to the batch, so the number of allocations does not grow with the rows.
func readKeys(r columnar.Record, column int, rows []int) []string {
	flat := memoOf(r.Schema).flat()
	t, a := flat.types[column], &flat.upTo(r, column)[column]
	if s := textfile.SpellingOf(flat.fields[column]); s != nil {
		// The markers are left out: a device may be called 999 where that reading is a gap.
		texts := (&textfile.Spelling{Kind: s.Kind, Comma: s.Comma, JSON: s.JSON}).Labels(a)
		a = &texts
	}
	valueType, values := t, a
	if t.Layout == columnar.Dictionary {
		valueType, values = &t.Children[0], &a.Children[0]
	}
	const usualBytes = 16
	var text strings.Builder
	text.Grow(usualBytes * len(rows))
	var space [32]byte
	var last []byte
	keys, key := make([]string, len(rows)), ""
	for k, i := range rows {
		if a.IsNull(i) {
			continue
		}
		if t.Layout == columnar.Dictionary {
			if i = t.Index(a, i); values.IsNull(i) {
				continue
			}
		}
		value := valueType.Value(values, i)
		if len(value) > longestKey {
			// It has no map whatever its end is, and a dictionary could repeat it without bound.
			value = value[:longestKey+1]
		}
		if !bytes.Equal(value, last) {
			from := text.Len()
			text.Write(keyText(valueType, value, space[:0]))
			last, key = value, text.String()[from:]
		}
		keys[k] = key
	}
	return keys
}

// keyText is labelText without its allocation for the usual keys. It may use space.
func keyText(t *columnar.Type, value, space []byte) []byte {
	switch id := t.Arrow.ID(); {
	case id == arrow.INT64:
		return strconv.AppendInt(space, arrow.GetData[int64](value)[0], 10)
	case id == arrow.INT32:
		return strconv.AppendInt(space, int64(arrow.GetData[int32](value)[0]), 10)
	case id == arrow.BINARY, id == arrow.LARGE_BINARY, id == arrow.BINARY_VIEW:
		return value // a byte that looks like a space is part of the key
	case t.Layout == columnar.Fixed, t.Layout == columnar.Bits:
	case len(value) > longestKey, isPlain(value):
		return value
	}
	return append(space, labelText(t, value)...)
}

// isPlain reports whether plainLabel surely leaves a text as it is.
func isPlain(text []byte) bool {
	if len(text) == 0 {
		return true
	}
	visible := func(b byte) bool { return b > ' ' && b <= '~' }
	first, last := text[0], text[len(text)-1]
	maybeBoolean := len(text) <= len("false") && last|0x20 == 'e'
	maybeWhole := last == '0' && bytes.ContainsAny(text, ".,")
	return visible(first) && visible(last) && !maybeBoolean && !maybeWhole
}
