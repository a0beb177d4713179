package textfile

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

// WithMarkers returns the field of a column that has further markers of a
// missing value, or false if that would make more than MaxMarkers.
func (s *Spelling) WithMarkers(name string, markers []string) (arrow.Field, bool) {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Missing, markers))))
	return s.withMissing(all).field(name), len(all) <= MaxMarkers
}

// IsMarker reports whether cell i, or element k of the vector in it, is a
// declared marker. The usual blanks, such as NA, are not.
func (s *Spelling) IsMarker(a *columnar.Array, i, k int) bool {
	if len(s.Missing) == 0 || a.IsNull(i) {
		return false
	}
	text, mark := s.content(string(utf8Type.Value(a, i))), s.mark()
	if parts, isVector := elements(text); isVector && k < len(parts) {
		text, mark = parts[k], '.'
	}
	return !isBlank(text) && s.isMissing(text, mark)
}

// Verbatim returns the field for a copy of a feature's cells. In a format with
// types it is float64 whatever else its file held, and numbers that are markers stay numbers.
func (s *Spelling) Verbatim(name string, width int) arrow.Field {
	plain := Spelling{Kind: Number, Width: width, Comma: s.Comma, JSON: s.JSON}
	if width > 0 {
		plain.Kind = Vector
	}
	return plain.field(name)
}
