package codec

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

func canLabel(t *columnar.Type) bool {
	if t.Layout == columnar.Dictionary {
		t = &t.Children[0]
	}
	return t.Layout == columnar.Fixed && (t.IsFloat() || arrow.IsInteger(t.Arrow.ID()) || isDecimal(t)) ||
		t.Layout != columnar.Fixed && t.Layout <= columnar.View
}

// readLabels returns the labels of the given rows, with "" for a marker. Equal
// ones share their text, which does not refer to the batch.
func (b *Batch) readLabels(column int, rows []int) []string {
	flat := memoOf(b.record.Schema).flat()
	t, a := flat.types[column], &flat.upTo(b.table(), column)[column]
	spelling := textfile.SpellingOf(flat.fields[column])
	if spelling != nil {
		a = new(spelling.Labels(a))
	}
	markers := textfile.NumericMarkers(b.markers)
	spell := func(t *columnar.Type, value []byte) string {
		label := labelText(t, value)
		if spelling != nil {
			label = spelling.PlainNumber(label)
		}
		if len(b.markers) > 0 && t.Layout != columnar.Bits && (slices.Contains(b.markers, label) || isNumberAmong(label, markers, t.Arrow.ID())) {
			return ""
		}
		return label
	}
	out := make([]string, len(rows))
	byIndex, byValue := map[int]string{}, map[string]string{}
	text := func(t *columnar.Type, a *columnar.Array, i int) string {
		if a.IsNull(i) {
			return ""
		}
		value := t.Value(a, i)
		label, ok := byValue[string(value)]
		if !ok {
			label = spell(t, value)
			byValue[string(value)] = label
		}
		return label
	}
	for k, row := range rows {
		if t.Layout != columnar.Dictionary || a.IsNull(row) {
			out[k] = text(t, a, row)
			continue
		}
		index := t.Index(a, row)
		if _, known := byIndex[index]; !known {
			byIndex[index] = text(&t.Children[0], &a.Children[0], index)
		}
		out[k] = byIndex[index]
	}
	return out
}

// isNumberAmong reports whether a label is one of some numbers, in its column's width.
func isNumberAmong(label string, numbers []float64, column arrow.Type) bool {
	v, err := strconv.ParseFloat(label, 64)
	equal := func(number float64) bool { return rounded(number, column) == rounded(v, column) }
	return err == nil && slices.ContainsFunc(numbers, equal)
}

// labelText spells a label so that "1", 1, 1.0 and true are one class.
func labelText(t *columnar.Type, value []byte) string {
	id := t.Arrow.ID()
	switch {
	case t.Layout == columnar.Bits:
		return strconv.Itoa(int(value[0]))
	case t.Layout != columnar.Fixed:
		return plainLabel(string(value))
	case isDecimal(t):
		return plainLabel(trailingZeros.ReplaceAllString(string(t.AppendDecimal(nil, value)), "$1"))
	case id == arrow.INT64:
		return strconv.FormatInt(arrow.GetData[int64](value)[0], 10)
	case id == arrow.UINT64:
		return strconv.FormatUint(arrow.GetData[uint64](value)[0], 10)
	}
	var v [1]float64
	widen(v[:], id, &columnar.Array{Len: 1, Values: value}, 0)
	switch {
	case math.IsNaN(v[0]):
		return ""
	case v[0] == 0:
		return "0"
	case id == arrow.FLOAT32 && v[0] != math.Trunc(v[0]):
		return strconv.FormatFloat(v[0], 'f', -1, 32)
	}
	return strconv.FormatFloat(v[0], 'f', -1, 64)
}

var (
	wholeFloat    = regexp.MustCompile(`^(-?\d+)[.,]0+$`)
	trailingZeros = regexp.MustCompile(`(\.\d+?)0+$`)
)

func plainLabel(text string) string {
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "true":
		return "1"
	case "false":
		return "0"
	}
	return wholeFloat.ReplaceAllString(text, "$1")
}
