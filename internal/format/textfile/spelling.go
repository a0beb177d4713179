package textfile

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/otstream/otstream/internal/format/columnar"
)

// SpellingKey names a Spelling, as JSON, in a utf8 field's metadata.
const SpellingKey = "otstream.text"

// MaxMarkers bounds the markers of a missing value.
const MaxMarkers = 64

// Kind is what most of a column's cells hold.
type Kind string

// The kinds.
const (
	Text    Kind = "text"
	Number  Kind = "number"
	Vector  Kind = "vector"
	Boolean Kind = "boolean"
	Object  Kind = "object"
	Unread  Kind = "unread" // see UnreadColumn
)

// Spelling says how to read a column of text as values.
type Spelling struct {
	Kind    Kind     `json:"kind"`
	Width   int      `json:"width,omitempty"` // that nearly all vectors have
	Integer bool     `json:"integer,omitempty"`
	Comma   bool     `json:"comma,omitempty"` // is the decimal mark
	JSON    bool     `json:"json,omitempty"`  // cells are JSON values
	Missing []string `json:"missing,omitempty"`

	Empty     bool `json:"empty,omitempty"`     // every cell of the file is missing
	ID        bool `json:"id,omitempty"`        // integers written as ids are, such as 007
	Ambiguous bool `json:"ambiguous,omitempty"` // nothing tells what the comma in 1,234 means
	Irregular bool `json:"irregular,omitempty"` // typing the column would lose something
	// Advice is that for the first cell of a column of text.
	Advice string `json:"advice,omitempty"`

	markers []float64 // those of Missing that are numbers
}

func (s Spelling) withMissing(markers []string) Spelling {
	s.Missing, s.markers = markers, NumericMarkers(markers)
	return s
}

// NumericMarkers returns the markers that are numbers.
func NumericMarkers(markers []string) (numbers []float64) {
	for _, marker := range markers {
		if v, err := strconv.ParseFloat(strings.Replace(marker, ",", ".", 1), 64); err == nil {
			numbers = append(numbers, v)
		}
	}
	return numbers
}

func (s Spelling) field(name string) arrow.Field {
	text, _ := json.Marshal(s) // it cannot fail
	return arrow.Field{
		Name: name, Type: arrow.BinaryTypes.String, Nullable: true,
		Metadata: arrow.NewMetadata([]string{SpellingKey}, []string{string(text)}),
	}
}

// SpellingOf returns the spelling of a column that came from a text file, or nil.
func SpellingOf(f arrow.Field) *Spelling {
	text, ok := f.Metadata.GetValue(SpellingKey)
	if !ok || f.Type.ID() != arrow.STRING {
		return nil
	}
	var s Spelling
	if json.Unmarshal([]byte(text), &s) != nil || s.Width < 0 || len(s.Missing) > MaxMarkers {
		return nil
	}
	s = s.withMissing(s.Missing)
	return &s
}

func (s *Spelling) mark() byte {
	if s.Comma {
		return ','
	}
	return '.'
}

// unquote returns the text that a cell stands for, and whether it is null.
func (s *Spelling) unquote(cell string) (text string, null bool) {
	if !s.JSON || !strings.HasPrefix(cell, `"`) {
		return cell, s.JSON && cell == "null"
	}
	return unquoteJSON(cell), false
}

func (s *Spelling) content(cell string) string {
	text, _ := s.unquote(cell)
	return strings.TrimSpace(text)
}

func (s *Spelling) isMissing(text string, mark byte) bool {
	if isBlank(text) || slices.Contains(s.Missing, text) {
		return true
	}
	if len(s.markers) == 0 {
		return false
	}
	v, ok := parseNumber(text, mark)
	return ok && slices.Contains(s.markers, v)
}

var utf8Type = columnar.Type{Arrow: arrow.BinaryTypes.String, Layout: columnar.Bytes, Width: 4}

// cells returns a function that gives a column's cells, "" for a null.
func cells(a *columnar.Array) func(i int) string {
	data := string(a.Data[0]) // once, not for each cell
	return func(i int) string {
		if a.IsNull(i) {
			return ""
		}
		from, to := utf8Type.Range(a, i)
		return data[from:to]
	}
}

// Malformed returns the text of a cell that Floats made null although it is not missing.
func (s *Spelling) Malformed(a *columnar.Array, i int) (text string, malformed bool) {
	if a.IsNull(i) {
		return "", false
	}
	text = s.content(string(utf8Type.Value(a, i)))
	return text, !s.isMissing(text, s.mark())
}

// Floats reads a column as float64, or as lists of them. What is missing or
// cannot be read is null.
func (s *Spelling) Floats(a *columnar.Array, vectors bool) columnar.Array {
	return readNumbers(s, a, vectors, parseNumber)
}

func parseInteger(text string, _ byte) (int64, bool) {
	v, err := strconv.ParseInt(strings.Replace(text, "\u2212", "-", 1), 10, 64)
	return v, err == nil
}

func readNumbers[T int64 | float64](s *Spelling, a *columnar.Array, vectors bool, parse func(string, byte) (T, bool)) columnar.Array {
	values, nulls := make([]T, 0, a.Len), []int(nil)
	add := func(text string, mark byte) {
		v, ok := parse(text, mark)
		if !ok || slices.Contains(s.markers, float64(v)) {
			nulls = append(nulls, len(values))
		}
		values = append(values, v)
	}
	cell, list, offsets := cells(a), columnar.Array{Len: a.Len}, []int32{0}
	for i := range a.Len {
		if !vectors {
			add(s.content(cell(i)), s.mark())
			continue
		}
		parts, ok := elements(s.content(cell(i)))
		if !ok {
			list.SetNull(i)
		}
		for _, part := range parts {
			add(part, '.')
		}
		offsets = append(offsets, int32(len(values)))
	}
	numbers := columnar.Numbers(values)
	for _, i := range nulls {
		numbers.SetNull(i)
	}
	if !vectors {
		return numbers
	}
	list.Values, list.Children = arrow.GetBytes(offsets), []columnar.Array{numbers}
	return list
}

func (s *Spelling) booleans(a *columnar.Array) columnar.Array {
	out, cell := columnar.Array{Len: a.Len, Values: make([]byte, (a.Len+7)/8)}, cells(a)
	for i := range a.Len {
		value, ok := parseBool(s.content(cell(i)))
		if bitutil.SetBitTo(out.Values, i, value); !ok {
			out.SetNull(i)
		}
	}
	return out
}

// Labels returns the column as plain text, null where a value is missing. In a
// column of words, only a declared marker is: None may be a class.
func (s *Spelling) Labels(a *columnar.Array) columnar.Array {
	out := s.texts(a)
	cell := cells(&out)
	for i := 0; (s.Kind != Text || s.JSON) && i < a.Len; i++ {
		if text := strings.TrimSpace(cell(i)); s.Kind != Text && s.isMissing(text, s.mark()) || text == "NaN" {
			out.SetNull(i)
		}
	}
	return out
}

// PlainNumber respells a cell of a column of numbers as a typed file's would be: with a point, and with neither
// thousands nor needless digits. Any other stays as it is, and so do ids, and numbers whose decimal mark is in doubt.
func (s *Spelling) PlainNumber(text string) string {
	v, ok := parseNumber(text, s.mark())
	if digitsOnly := strings.Trim(text, "+-0123456789") == ""; !ok || digitsOnly || s.Kind != Number || s.Ambiguous {
		return text
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

func (s *Spelling) texts(a *columnar.Array) columnar.Array {
	var out columnar.Strings
	cell := cells(a)
	for i := range a.Len {
		if text, null := s.unquote(cell(i)); null || a.IsNull(i) || slices.Contains(s.Missing, strings.TrimSpace(text)) {
			out.AppendNull()
		} else {
			out.Append(text)
		}
	}
	return out.Array()
}

// Typed returns the field that a column becomes in a format with types, and
// the function that converts it. An irregular column stays text, and keeps
// its spelling so that it can still serve as a feature.
func (s *Spelling) Typed(name string) (arrow.Field, func(*columnar.Array) columnar.Array) {
	f := arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
	vectors, convert := s.Kind == Vector, s.texts
	switch {
	case s.Irregular || s.Kind == Unread:
		unquoted := *s
		unquoted.JSON = false
		return unquoted.field(name), convert
	case s.Kind == Boolean:
		f.Type, convert = arrow.FixedWidthTypes.Boolean, s.booleans
	case s.Kind != Number && !vectors:
	case s.Integer:
		f.Type = arrow.PrimitiveTypes.Int64
		convert = func(a *columnar.Array) columnar.Array { return readNumbers(s, a, vectors, parseInteger) }
	default:
		f.Type = arrow.PrimitiveTypes.Float64
		convert = func(a *columnar.Array) columnar.Array { return s.Floats(a, vectors) }
	}
	if vectors {
		f.Type = arrow.ListOf(f.Type)
	}
	return f, convert
}

// typedField is Spelling.Typed for any field. One that did not come as text stays as it is.
func typedField(f arrow.Field) (arrow.Field, func(*columnar.Array) columnar.Array) {
	if members, s := objectFields(f); s != nil {
		return typedObject(f.Name, members, s)
	}
	if s := SpellingOf(f); s != nil {
		return s.Typed(f.Name)
	}
	return f, func(a *columnar.Array) columnar.Array { return *a }
}

// Typing returns the function that gives records of this schema their types.
// Unless they come from a text file, it leaves them as they are.
func Typing(schema *columnar.Schema) (func(columnar.Record) columnar.Record, error) {
	if _, ok := dialectOf(schema); !ok {
		return func(r columnar.Record) columnar.Record { return r }, nil
	}
	fields := schema.Arrow.Fields()
	converters := make([]func(*columnar.Array) columnar.Array, len(fields))
	for i, f := range fields {
		fields[i], converters[i] = typedField(f)
	}
	typed, err := columnar.NewSchema(arrow.NewSchema(fields, nil))
	return func(r columnar.Record) columnar.Record {
		r.Schema, r.Columns = typed, slices.Clone(r.Columns)
		for i, convert := range converters {
			r.Columns[i] = convert(&r.Columns[i])
		}
		return r
	}, err
}
