package textfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

// plainSchema returns the schema in which records are formatted.
func plainSchema(schema *columnar.Schema) (*columnar.Schema, error) {
	fields := schema.Arrow.Fields()
	for i := range fields {
		fields[i].Type = columnar.Plain(fields[i].Type)
	}
	return columnar.NewSchema(arrow.NewSchema(fields, nil))
}

// CSVWriter writes separated values.
type CSVWriter struct {
	w      *csv.Writer
	out    io.Writer
	schema *columnar.Schema
	comma  bool // is the decimal mark
	escape bool // formulas in every column
}

// NewCSVWriter writes the header. Rows that come from a text file keep its
// decimal mark, and its separator too unless one is given or it was a tab.
// With escape, no text is a formula to a spreadsheet. In otstream's own columns none ever is.
func NewCSVWriter(out io.Writer, schema *columnar.Schema, separator rune, escape bool) (_ *CSVWriter, err error) {
	d, _ := dialectOf(schema)
	w := &CSVWriter{w: csv.NewWriter(out), out: out, comma: d.mark == ',', escape: escape}
	if d.separator == '\t' || d.separator == 0 {
		if d.separator = ','; w.comma {
			d.separator = ';'
		}
	}
	w.w.Comma = cmp.Or(separator, d.separator)
	if w.schema, err = plainSchema(schema); err != nil || len(schema.Fields) == 0 {
		return w, err
	}
	names := make([]string, len(schema.Fields))
	for i, f := range schema.Fields {
		if names[i] = f.Name; escape {
			names[i] = escapeFormula(f.Name)
		}
	}
	return w, w.w.Write(names)
}

// Write adds rows.
func (w *CSVWriter) Write(r columnar.Record) (err error) {
	if r, err = r.Cast(w.schema); err != nil {
		return err
	}
	columns := make([]func(int) string, len(r.Columns))
	for k := range columns {
		cell := w.column(w.schema.Fields[k], &w.schema.Types[k], &r.Columns[k])
		if columns[k] = cell; w.escape || strings.HasPrefix(w.schema.Fields[k].Name, ownPrefix) {
			columns[k] = func(i int) string { return escapeFormula(cell(i)) }
		}
	}
	line := make([]string, len(columns))
	for i := range r.Rows {
		for k, cell := range columns {
			line[k] = cell(i)
		}
		if len(line) == 1 && line[0] == "" { // an empty line would be no row at all
			w.w.Flush()
			_, err = io.WriteString(w.out, "\"\"\n")
		} else {
			err = w.w.Write(line)
		}
		if err != nil {
			return err
		}
	}
	return w.Close()
}

// ownPrefix starts the names of the columns that otstream adds.
const ownPrefix = "otstream_"

// escapeFormula puts an apostrophe before text that a spreadsheet would run, as OWASP advises against CSV injection.
func escapeFormula(cell string) string {
	if text := strings.TrimLeft(cell, " "); text == "" || !strings.Contains("=+-@\t\r", text[:1]) || isNumber(cell) {
		return cell
	}
	return "'" + cell
}

func (w *CSVWriter) column(f arrow.Field, t *columnar.Type, a *columnar.Array) func(int) string {
	if s := SpellingOf(f); s != nil {
		cell := cells(a)
		return func(i int) string {
			if text, null := s.unquote(cell(i)); !null {
				return text
			}
			return ""
		}
	}
	format, _ := plain(t, a)
	comma := w.comma && t.Arrow.ID() == arrow.FLOAT64
	var text []byte
	return func(i int) string {
		if a.IsNull(i) {
			return ""
		}
		text = format(text[:0], i)
		if point := bytes.IndexByte(text, '.'); comma && point >= 0 {
			text[point] = ','
		}
		return string(text)
	}
}

// Close passes on what is buffered; more rows may follow.
func (w *CSVWriter) Close() error {
	w.w.Flush()
	return w.w.Error()
}

// JSONWriter writes an object on each line.
type JSONWriter struct {
	out    io.Writer
	schema *columnar.Schema
}

// NewJSONWriter returns a writer of records with the given schema.
func NewJSONWriter(out io.Writer, schema *columnar.Schema) (*JSONWriter, error) {
	schema, err := plainSchema(schema)
	return &JSONWriter{out, schema}, err
}

// Write adds rows.
func (w *JSONWriter) Write(r columnar.Record) (err error) {
	if r, err = r.Cast(w.schema); err != nil {
		return err
	}
	members := make([]member, len(r.Columns))
	for k, f := range w.schema.Fields {
		if members[k], err = jsonMember(f, &w.schema.Types[k], &r.Columns[k]); err != nil {
			return err
		}
	}
	object := objectJSON(members)
	var line []byte
	for i := range r.Rows {
		line = append(object(line[:0], i), '\n')
		if _, err := w.out.Write(line); err != nil {
			return err
		}
	}
	return nil
}

func jsonMember(f arrow.Field, t *columnar.Type, a *columnar.Array) (member, error) {
	s := SpellingOf(f)
	if s == nil {
		return newMember(f.Name, asJSON(t, a)), nil
	}
	if s.JSON {
		m := newMember(f.Name, func(dst []byte, i int) []byte {
			if value := t.Value(a, i); isJSON(string(value)) {
				return append(dst, value...)
			}
			return appendQuoted(dst, string(t.Value(a, i)))
		})
		m.absent = a
		return m, nil
	}
	f, convert := s.Typed(f.Name)
	typed, err := columnar.NewSchema(arrow.NewSchema([]arrow.Field{f}, nil))
	if err != nil {
		return member{}, err
	}
	values := convert(a)
	return newMember(f.Name, asJSON(&typed.Types[0], &values)), nil
}

// Close does nothing, as rows are not held back.
func (w *JSONWriter) Close() error { return nil }
