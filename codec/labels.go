package codec

import (
	"math"
	"regexp"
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
	return t.Layout == columnar.Fixed && (t.IsFloat() || arrow.IsInteger(t.Arrow.ID())) ||
		t.Layout != columnar.Fixed && t.Layout <= columnar.View
}

// readLabels returns the labels of the given rows. Equal ones share their text,
// which does not refer to the batch.
func readLabels(r columnar.Record, column int, rows []int) []string {
	t, a := &r.Schema.Types[column], &r.Columns[column]
	if s := textfile.SpellingOf(r.Schema.Fields[column]); s != nil {
		texts := s.Labels(a)
		a = &texts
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
			label = labelText(t, value)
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

// labelText spells a label so that "1", 1, 1.0 and true are one class.
func labelText(t *columnar.Type, value []byte) string {
	id := t.Arrow.ID()
	switch {
	case t.Layout == columnar.Bits:
		return strconv.Itoa(int(value[0]))
	case t.Layout != columnar.Fixed:
		return plainLabel(string(value))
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

var wholeFloat = regexp.MustCompile(`^(-?\d+)[.,]0+$`)

func plainLabel(text string) string {
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "true":
		return "1"
	case "false":
		return "0"
	}
	return wholeFloat.ReplaceAllString(text, "$1")
}
