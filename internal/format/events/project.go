package events

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/otstream/otstream/internal/format/columnar"
)

// A Projection is some columns of a span's rows. A field that a row lacks is null.
type Projection struct {
	Record columnar.Record
	// Faults says, by row, why one cannot be mapped. A value of the wrong type is a fault, and null in Record.
	Faults map[int]string

	span    Span
	columns []Column
	// place has, for each of the table's columns, the projection's that it answers to, or -1.
	place []int32
	// cells has, column after column, each row's cell, or -1, or ambiguous.
	cells []int32
	// words is room for the columns' numbers, a word for each of cells.
	words []uint64
	// shadowed says that in some row a field answers to a column, and is not its cell.
	shadowed bool
}

const ambiguous = -2

// Project gathers columns, which must differ in their names. As everywhere, a name also
// matches in another case and with spaces around it, unless a field has it exactly.
func (s Span) Project(columns []Column) (*Projection, error) {
	rows := len(s.rows())
	if limit := s.table.Limits.DecodedBytes; rows*len(columns) > limit/8 {
		return nil, fmt.Errorf("%d rows of %d columns are %w of %d bytes once decoded", rows, len(columns), columnar.ErrLimit, limit)
	}
	p := &Projection{Faults: map[int]string{}, span: s, columns: columns}
	p.matchNames()
	p.findCells()
	p.words = borrow[uint64](s.table.memory, len(p.cells))
	fields, arrays := make([]arrow.Field, len(columns)), make([]columnar.Array, len(columns))
	for k, c := range columns {
		fields[k] = arrow.Field{Name: c.Name, Nullable: true}
		fields[k].Type, arrays[k] = p.gather(k)
	}
	schema, err := s.table.memory.schemaOf(fields)
	p.Record = columnar.Record{Schema: schema, Rows: rows, Columns: arrays}
	return p, err
}

func (p *Projection) matchNames() {
	fold := func(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
	exact, loose := make(map[string]int32, len(p.columns)), make(map[string]int32, len(p.columns))
	for k, c := range p.columns {
		if c.Kind < RowNumber {
			exact[c.Name], loose[fold(c.Name)] = int32(k), int32(k)
		}
	}
	p.place = make([]int32, len(p.span.table.names))
	for column, name := range p.span.table.names {
		k, found := exact[name]
		if !found {
			if k, found = loose[fold(name)]; !found {
				k = -1
			}
		}
		p.place[column] = k
	}
}

func (p *Projection) findCells() {
	t, rows := p.span.table, p.span.rows()
	p.cells = borrow[int32](t.memory, len(rows)*len(p.columns))
	for i := range p.cells {
		p.cells[i] = -1
	}
	for n, r := range rows {
		for i := int32(r.firstCell); i < int32(r.endCell); i++ {
			column := t.cells[i].Column
			if column == NoColumn || p.place[column] < 0 {
				continue
			}
			k := int(p.place[column])
			if t.cells[i].Kind == Object && p.columns[k].Kind != Feature {
				continue
			}
			found := &p.cells[k*len(rows)+n]
			if *found == -1 {
				*found = i
				continue
			}
			if p.shadowed = true; *found == ambiguous {
				continue
			}
			if name := p.columns[k].Name; (t.names[column] == name) == (t.names[t.cells[*found].Column] == name) {
				*found = ambiguous
				p.reject(n, fmt.Sprintf("2 fields answer to the name %.80q", name))
			} else if t.names[column] == name {
				*found = i
			}
		}
	}
}

// reject gives a row a fault, unless it has one.
func (p *Projection) reject(row int, cause string) {
	if p.Faults[row] == "" {
		p.Faults[row] = cause
	}
}

// cellsOf returns each row's cell in a column.
func (p *Projection) cellsOf(column int) []int32 {
	rows := len(p.cells) / len(p.columns)
	return p.cells[column*rows:][:rows]
}

// take returns room for n numbers, with any values.
func (p *Projection) take(n int) (words []uint64) {
	if n > len(p.words) {
		return borrow[uint64](p.span.table.memory, n)
	}
	words, p.words = p.words[:n:n], p.words[n:]
	return words
}

var timestamps = map[Kind]arrow.DataType{
	Time: arrow.FixedWidthTypes.Timestamp_us, LocalTime: &arrow.TimestampType{Unit: arrow.Microsecond},
	NanoTime: arrow.FixedWidthTypes.Timestamp_ns, LocalNanoTime: &arrow.TimestampType{Unit: arrow.Nanosecond},
}

func (p *Projection) gather(column int) (arrow.DataType, columnar.Array) {
	c, cells := p.columns[column], p.cellsOf(column)
	switch {
	case c.List:
		return p.gatherLists(c, cells)
	case c.Kind == RowNumber:
		numbers := p.take(len(cells))
		for i := range numbers {
			numbers[i] = uint64(i)
		}
		return arrow.PrimitiveTypes.Int64, columnar.Numbers(numbers)
	case c.Kind == RecordKey:
		return arrow.BinaryTypes.Binary, p.gatherKeys()
	case c.Kind == Bool:
		return arrow.FixedWidthTypes.Boolean, p.gatherBits(cells)
	case c.Kind == Int, timestamps[c.Kind] != nil, c.Kind == Single, c.Kind == Double, c.Kind == Feature:
		return p.gatherNumbers(c, cells)
	}
	return p.gatherText(c, cells)
}

// mostKeyBytes of a record's key are repeated for each of its rows. Keys that are far shorter have no map.
const mostKeyBytes = 300

func (p *Projection) gatherKeys() columnar.Array {
	var keys columnar.Strings
	for _, r := range p.span.rows() {
		key := p.span.table.messages[r.message].key
		keys.Append(string(key[:min(len(key), mostKeyBytes)]))
	}
	return keys.Array()
}

func (p *Projection) gatherBits(cells []int32) columnar.Array {
	a := columnar.Array{Len: len(cells), Values: make([]byte, bitutil.BytesForBits(int64(len(cells))))}
	for n, i := range cells {
		if i < 0 || p.span.table.cells[i].Kind != Bool {
			a.SetNull(n)
		} else {
			bitutil.SetBitTo(a.Values, n, p.span.table.cells[i].Bits != 0)
		}
	}
	return a
}

func (p *Projection) gatherText(c Column, cells []int32) (arrow.DataType, columnar.Array) {
	t, rows := p.span.table, p.span.rows()
	binary := c.Kind == Binary || c.Kind == Token && !slices.ContainsFunc(cells, func(i int32) bool {
		return i >= 0 && t.cells[i].Kind != Null && t.cells[i].Kind != Binary
	})
	var texts columnar.Strings
	for n, i := range cells {
		switch {
		case i < 0 || t.cells[i].Kind == Null:
			texts.AppendNull()
		case binary:
			texts.Append(t.text(&rows[n], &t.cells[i]))
		default:
			texts.Append(strings.ToValidUTF8(t.text(&rows[n], &t.cells[i]), "\ufffd"))
		}
	}
	if binary {
		return arrow.BinaryTypes.Binary, texts.Array()
	}
	return arrow.BinaryTypes.String, texts.Array()
}

// gatherNumbers takes the cells of a column's rows, or of its lists' elements, which are all numbers or null.
func (p *Projection) gatherNumbers(c Column, cells []int32) (arrow.DataType, columnar.Array) {
	bits, whole := p.take(len(cells)), c.Kind == Int || timestamps[c.Kind] != nil
	a, all, kinds := columnar.Numbers(bits), p.span.table.cells, 0
	for n, i := range cells {
		switch bits[n] = 0; {
		case i >= 0 && all[i].Kind == Double:
			bits[n], kinds = all[i].Bits, kinds|1<<Double
		case i < 0 || all[i].Kind == Null:
			a.SetNull(n)
		case whole:
			bits[n] = all[i].Bits
		case all[i].isNumber():
			bits[n], kinds = math.Float64bits(all[i].number()), kinds|1<<all[i].Kind
		default:
			a.SetNull(n)
			p.rejectType(n, c, i, "a number")
		}
	}
	switch {
	case c.Kind == Int:
		return arrow.PrimitiveTypes.Int64, a
	case whole:
		return timestamps[c.Kind], a
	case c.Kind == Single, c.Kind == Feature && kinds == 1<<Single:
		singles := make([]float32, len(bits))
		for n, b := range bits {
			singles[n] = float32(math.Float64frombits(b))
		}
		a.Values = arrow.GetBytes(singles)
		return arrow.PrimitiveTypes.Float32, a
	}
	return arrow.PrimitiveTypes.Float64, a
}

func (p *Projection) gatherLists(c Column, cells []int32) (arrow.DataType, columnar.Array) {
	t, offsets := p.span.table, make([]int32, len(cells)+1)
	a := columnar.Array{Len: len(cells), Values: arrow.GetBytes(offsets)}
	var elements []int32
	for n, i := range cells {
		switch {
		case i < 0 || t.cells[i].Kind == Null:
			a.SetNull(n)
		case t.cells[i].Kind != Vector:
			a.SetNull(n)
			p.rejectType(n, c, i, "a list of numbers")
		default:
			for k, e := range t.elements(int(i)) {
				if e.Kind != Count {
					elements = append(elements, i+1+int32(k))
				}
			}
		}
		offsets[n+1] = int32(len(elements))
	}
	element, values := p.gatherNumbers(c, elements)
	a.Children = []columnar.Array{values}
	return arrow.ListOf(element), a
}

func (p *Projection) rejectType(row int, c Column, cell int32, wanted string) {
	t := p.span.table
	p.reject(row, fmt.Sprintf("column %.256q: %.40q is not %s", c.Name, t.text(&p.span.rows()[row], &t.cells[cell]), wanted))
}
