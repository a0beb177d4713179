package events

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

// RawPrefix starts the name of a feature's copy.
const RawPrefix = "raw_"

// An Added is a field that output rows gain, with its value in one row.
type Added struct {
	Name string
	Kind Kind // Text, Double or Vector
	// Replaces says that it takes the place of a field of its name. Otherwise such a field is a fault.
	Replaces bool

	Null    bool
	Text    string
	Numbers []float64 // one for a Double; NaN is a null
	// Source is the bytes of the cell that it copies, if any.
	Source []byte

	present bool // the row had one already
}

// A Splicer writes mapped rows into copies of their messages.
type Splicer struct {
	// Buffer is appended to. The messages that the splicer returns are parts of it.
	Buffer []byte

	p      *Projection
	mapped columnar.Record
	// The first features columns of the projection and of mapped are the features.
	features []floats
	// added has the copies of the features, if any, and then mapped's columns that the projection lacks.
	added []Added
	raw   int
	roles []role // by the table's column, after one for NoColumn
	// left marks the rows that mapped lacks. next is mapped's row for the next that it has.
	left map[int]string
	next int
}

// A role is what becomes of the cells of one of the table's columns. The zero value leaves them as they are.
type role struct {
	name string
	// A feature has these. plain is its mapped values, if they are float64s without nulls and the column has no rival.
	feature int
	values  *floats
	plain   []float64
	// added is the field of its name that rows gain, or nil.
	added *Added
}

// floats is a column of floats, or of lists of them.
type floats struct {
	t               *columnar.Type
	column, numbers *columnar.Array
	singles         []float32
	doubles         []float64
}

func floatsOf(r columnar.Record, column int) floats {
	f := floats{t: &r.Schema.Types[column], column: &r.Columns[column], numbers: &r.Columns[column]}
	element := f.t
	if f.t.IsList() {
		element, f.numbers = &f.t.Children[0], &f.column.Children[0]
	}
	if element.Arrow.ID() == arrow.FLOAT32 {
		f.singles = arrow.GetData[float32](f.numbers.Values)
	} else {
		f.doubles = arrow.GetData[float64](f.numbers.Values)
	}
	return f
}

func (f *floats) at(slot int) float64 {
	switch {
	case f.numbers.IsNull(slot):
		return math.NaN()
	case f.singles != nil:
		return float64(f.singles[slot])
	}
	return f.doubles[slot]
}

// Splice starts the output of a projection, whose first columns are the features. mapped has the
// projection's columns and then any to add, in every row but those that rejected gives a cause for.
// It writes so many features, and adds copies of so many.
func (p *Projection) Splice(mapped columnar.Record, rejected map[int]string, features, copies int) *Splicer {
	s := &Splicer{p: p, mapped: mapped, left: rejected, raw: copies}
	for row, cause := range rejected {
		p.reject(row, cause)
	}
	for k := range features {
		s.features = append(s.features, floatsOf(mapped, k))
	}
	for _, c := range p.columns[:copies] {
		s.added = append(s.added, Added{Name: RawPrefix + c.Name, Kind: map[bool]Kind{false: Double, true: Vector}[c.List]})
	}
	for k := len(p.columns); k < len(mapped.Columns); k++ {
		kind := map[bool]Kind{false: Text, true: Double}[mapped.Schema.Types[k].IsFloat()]
		s.added = append(s.added, Added{Name: mapped.Schema.Fields[k].Name, Kind: kind, Replaces: true})
	}
	s.roles = make([]role, 1+len(p.place))
	for column, k := range p.place {
		if 0 <= k && int(k) < features {
			r := role{name: p.span.table.names[column], feature: int(k), values: &s.features[k]}
			if !p.columns[k].List && r.values.numbers.Nulls == 0 && !p.shadowed {
				r.plain = r.values.doubles
			}
			s.roles[1+column] = r
		}
	}
	for k, f := range s.added {
		if column, found := p.span.table.columns[f.Name]; found {
			s.roles[1+column] = role{added: &s.added[k]}
		}
	}
	return s
}

// Rejections returns a splicer that writes no mapped rows, and serves only Faults and Rejected.
func (s Span) Rejections(causes map[int]string) *Splicer {
	return &Splicer{p: &Projection{span: s, Faults: causes}}
}

// Added lists the fields that rows gain.
func (s *Splicer) Added() []Added { return s.added }

// A Fault is why a message's row is not in its output.
type Fault struct {
	Row   int
	Cause string
}

// Message appends to parts the output of the span's message i, and returns the faults of the rows
// that it lacks. It must be called for each message in turn. A part exceeds room only if it has one row.
// Where it cuts does not depend on the mapped values.
func (s *Splicer) Message(parts [][]byte, i, room int) (_ [][]byte, faults []Fault) {
	t := s.p.span.table
	m, base := &t.messages[s.p.span.first+i], t.messages[s.p.span.first].firstRow
	parts = s.assemble(parts, m, room, func(row int) int { return s.mostBytes(row, row-base) }, func(dst []byte, row int) []byte {
		n, cause, absent := row-base, "", false
		if len(s.p.Faults) > 0 {
			cause, absent = s.p.Faults[n], s.left[n] != ""
		}
		if !absent {
			s.next++
		}
		if cause == "" {
			out, err := s.appendRow(dst, m, &t.rows[row], n, s.next-1)
			if err == nil {
				return out
			}
			cause = err.Error()
		}
		faults = append(faults, Fault{row - m.firstRow, cause})
		return nil
	})
	return parts, faults
}

// Faults returns those that the rows of message i have before any is written.
func (s *Splicer) Faults(i int) (faults []Fault) {
	messages := s.p.span.table.messages[s.p.span.first:]
	for row := messages[i].firstRow; row < messages[i].endRow; row++ {
		if cause := s.p.Faults[row-messages[0].firstRow]; cause != "" {
			faults = append(faults, Fault{row - messages[i].firstRow, cause})
		}
	}
	return faults
}

// Rejected returns the rows of message i that have faults, as they came and in the message's shape.
func (s *Splicer) Rejected(i int, faults []Fault, room int) [][]byte {
	t := s.p.span.table
	m := &t.messages[s.p.span.first+i]
	isNext := func(row int) bool { return len(faults) > 0 && faults[0].Row == row-m.firstRow }
	size := func(row int) int {
		if !isNext(row) {
			return -1
		}
		return int(t.rows[row].to - t.rows[row].from)
	}
	return s.assemble(nil, m, room, size, func(dst []byte, row int) []byte {
		if !isNext(row) {
			return nil
		}
		faults = faults[1:]
		return append(dst, m.value[t.rows[row].from:t.rows[row].to]...)
	})
}

// assemble makes messages of the rows for which write does not return nil. Each has the bytes
// that m has before its first row and after its last, and between rows those that came before
// the second. size bounds what write appends, or is negative for a row that takes no room.
func (s *Splicer) assemble(parts [][]byte, m *message, room int, size func(row int) int, write func(dst []byte, row int) []byte) [][]byte {
	rows := s.p.span.table.rows
	if m.firstRow == m.endRow {
		s.Buffer = append(s.Buffer, m.value...)
		return append(parts, slices.Clip(s.Buffer[len(s.Buffer)-len(m.value):]))
	}
	head, tail := m.value[:rows[m.firstRow].from], m.value[rows[m.endRow-1].to:]
	start, used := len(s.Buffer), 0
	finish := func() {
		if len(s.Buffer) > start {
			s.Buffer = append(s.Buffer, tail...)
			parts = append(parts, s.Buffer[start:len(s.Buffer):len(s.Buffer)])
		}
		start = len(s.Buffer)
	}
	for row := m.firstRow; row < m.endRow; row++ {
		var gap []byte
		if row > m.firstRow {
			gap = m.value[rows[row-1].to:rows[row].from]
		}
		if m.endRow-m.firstRow > 1 {
			if most := size(row); most >= 0 {
				if used += len(gap) + most; len(head)+used+len(tail) > room {
					finish()
					used = most
				}
			}
		}
		if len(s.Buffer) == start {
			gap = head
		}
		if out := write(append(s.Buffer, gap...), row); out != nil {
			s.Buffer = out
		}
	}
	finish()
	return parts
}

// mostValueBytes bounds a number, or a model's version, with its punctuation in any syntax.
const mostValueBytes = 26

// mostBytes bounds the output of the table's row, which is the projection's row n.
func (s *Splicer) mostBytes(row, n int) int {
	t := s.p.span.table
	most := int(t.rows[row].to - t.rows[row].from)
	for k := range max(len(s.features), s.raw) {
		if i := s.p.cellsOf(k)[n]; i >= 0 {
			old, written := int(t.cells[i].To-t.cells[i].From), mostValueBytes
			if t.cells[i].Kind == Vector {
				written *= len(t.elements(int(i)))
			}
			if most += max(0, written-old); s.raw > 0 {
				most += max(old, written)
			}
		}
	}
	for _, f := range s.added {
		most += len(f.Name) + mostValueBytes
	}
	return most
}

// appendRow appends the output of r, which is row n of the projection and row out of mapped.
func (s *Splicer) appendRow(dst []byte, m *message, r *row, n, out int) (_ []byte, err error) {
	s.fillAdded(m, n, out)
	cells, value, copied := s.p.span.table.cells[r.firstCell:r.endCell], m.value, r.from
	var vector *role // the feature whose elements follow
	slot := 0
	for i := 0; i < len(cells); i++ {
		c := &cells[i]
		of := &s.roles[c.Column+1]
		var v float64
		switch {
		case of.plain != nil:
			v = of.plain[out]
		case c.Kind == Count:
			dst, copied = binary.AppendVarint(append(dst, value[copied:c.From]...), int64(c.Bits)), c.To
			continue
		case c.Column == NoColumn && vector != nil:
			of, v, slot = vector, vector.values.at(slot), slot+1
		case of.added != nil:
			if dst, err = of.added.replace(dst, m, copied, c); err != nil {
				return nil, err
			}
			if copied = c.To; c.Kind == Vector {
				i += int(c.Bits)
			}
			continue
		case of.values == nil, s.p.shadowed && s.p.cellsOf(of.feature)[n] != int32(r.firstCell)+int32(i):
			vector = nil
			continue
		case of.values.t.IsList():
			vector = of
			slot, _ = of.values.t.Range(of.values.column, out)
			continue
		default:
			v = of.values.at(out)
		}
		if c.holds(v) {
			continue
		}
		if dst, err = m.syntax.AppendNumber(append(dst, value[copied:c.From]...), value[c.From:c.To], c, of.name, v); err != nil {
			return nil, fmt.Errorf("column %.256q: %w", of.name, err)
		}
		copied = c.To
	}
	dst = append(dst, value[copied:r.to]...)
	for k := range s.added {
		if !s.added[k].present {
			dst = m.syntax.AppendField(dst, &s.added[k])
		}
	}
	return dst, nil
}

// holds reports whether a cell has a value already, as in a row that goes out unmapped.
func (c *Cell) holds(v float64) bool {
	if !math.IsNaN(v) {
		return c.number() == v && c.Kind != Null
	}
	return c.Kind == Null || math.IsNaN(c.number())
}

// replace appends the field's value for a cell of the same name, after the message's bytes from copied up to it.
func (f *Added) replace(dst []byte, m *message, copied uint32, c *Cell) (_ []byte, err error) {
	old := m.value[c.From:c.To]
	switch f.present = true; {
	case !f.Replaces:
		return nil, Taken(f.Name)
	case c.Kind == Object:
		err = errors.New("it has fields of its own")
	case f.Kind == Text:
		dst, err = m.syntax.AppendText(append(dst, m.value[copied:c.From]...), old, c, f.Text)
	default:
		dst, err = m.syntax.AppendNumber(append(dst, m.value[copied:c.From]...), old, c, f.Name, f.Numbers[0])
	}
	if err != nil {
		return nil, fmt.Errorf("--annotate cannot replace the field %q: %w", f.Name, err)
	}
	return dst, nil
}

// Taken is the error for a field that has the name of a feature's copy.
func Taken(name string) error {
	return fmt.Errorf("--keep-raw cannot add the field %.80q, since the rows have one of that name (rename or drop it)", name)
}

// fillAdded gives the added fields their values in the projection's row n, which is row out of mapped.
func (s *Splicer) fillAdded(m *message, n, out int) {
	for k := range s.added {
		f := &s.added[k]
		f.present = false
		record, column, row := s.p.Record, k, n
		if k >= s.raw {
			record, column, row = s.mapped, len(s.p.columns)+k-s.raw, out
		} else if f.Source = nil; s.p.cellsOf(k)[n] >= 0 {
			c := &s.p.span.table.cells[s.p.cellsOf(k)[n]]
			f.Source = m.value[c.From:c.To]
		}
		if f.Null = record.Columns[column].IsNull(row); f.Kind == Text {
			f.Text = string(record.Schema.Types[column].Value(&record.Columns[column], row))
			continue
		}
		values, from, to := floatsOf(record, column), row, row+1
		if f.Kind == Vector {
			from, to = values.t.Range(values.column, row)
		}
		for f.Numbers = f.Numbers[:0]; from < to; from++ {
			f.Numbers = append(f.Numbers, values.at(from))
		}
	}
}
