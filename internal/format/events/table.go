// Package events is the way from many small messages to one Arrow record batch and
// back, for formats that store a row at a time.
//
// A [Syntax] scans each message into the cells of a [Table], which know where their
// bytes are. A [Projection] gathers some columns of them. A [Splicer] copies each
// message with the mapped values in place of its features, so all else stays byte for byte.
package events

import (
	"fmt"
	"math"
	"strconv"

	"github.com/otstream/otstream/internal/format/columnar"
)

// A Syntax reads and writes the messages of one format and schema. It is safe for concurrent use.
type Syntax interface {
	// Class is the same for syntaxes whose messages may share a table.
	Class() string
	// Scan checks all of a message, and gives the table each row's cells and then its end.
	Scan(t *Table, message []byte) error
	// Text returns the value of a Decimal, Text, Binary, Vector or Object cell whose bytes are old.
	Text(old []byte, c *Cell) string
	// AppendNumber appends what replaces the bytes of a named column's cell. NaN is a null.
	AppendNumber(dst, old []byte, c *Cell, name string, v float64) ([]byte, error)
	// AppendText is AppendNumber for text.
	AppendText(dst, old []byte, c *Cell, text string) ([]byte, error)
	// AppendField adds a field to the row with which dst ends.
	AppendField(dst []byte, f *Added) []byte
}

// Kind is the type of a cell or a column.
type Kind uint8

// The kinds of cells, with what their Bits hold.
const (
	Null          Kind = iota
	Bool               // 0 or 1
	Int                // an int64
	Single             // a float32, as a float64
	Double             // a float64
	Decimal            // the nearest float64 to a number that only text holds exactly
	Time               // microseconds since 1970
	LocalTime          // likewise, in no zone
	NanoTime           // nanoseconds since 1970
	LocalNanoTime      // likewise, in no zone
	Text               // nothing; a list of other things than numbers is also text, as JSON
	Binary             // nothing
	Vector             // the count of the following cells that are part of it
	// Object follows the cells of a field's members, and has the bytes of them all. It has no value of its own.
	Object
	// Count is no value, but an Avro block's count and size in bytes. Mapping may change
	// that size, so it is written as the count alone, which Bits holds.
	Count
)

// NoColumn is the column of a vector's elements, and of a Count.
const NoColumn = -1

// A Cell is one value of a row.
type Cell struct {
	Bits     uint64
	From, To uint32 // its bytes in the message
	Column   int32
	Slot     uint16 // the syntax's own note of the declared type
	Kind     Kind
}

func (c *Cell) isNumber() bool { return Int <= c.Kind && c.Kind <= Decimal }

func (c *Cell) number() float64 {
	if c.Kind == Int {
		return float64(int64(c.Bits))
	}
	return math.Float64frombits(c.Bits)
}

const (
	// cellBytes is what each value is charged against the limit of decoded bytes.
	cellBytes = 24
	// mostNameBytes bounds the dotted names, in which a long parent is repeated for every child.
	mostNameBytes = 16 << 20
	// A table is full with either of these. Its cells then still fit a core's second-level
	// cache, and the fixed cost of a batch is under a hundredth of its rows'.
	fullCells, fullMessages = 1 << 14, 1 << 10
)

// A Table holds the cells of some messages, to which it refers. It is not safe for concurrent use.
type Table struct {
	// Root is the parent of a row's outermost fields.
	Root   Field
	Limits columnar.Limits

	memory   *Memory
	cells    []Cell
	rows     []row
	messages []message

	fields    map[fieldKey]*Field
	names     []string // by column
	nested    []bool   // likewise
	columns   map[string]int32
	nameBytes int
}

// A row is its bytes in a message, and its cells.
type row struct{ from, to, firstCell, endCell, message uint32 }

type message struct {
	key, value       []byte
	syntax           Syntax
	firstRow, endRow int
}

// A Field is a key under one parent.
type Field struct {
	Key    string // as the syntax spells it
	Name   string // with its parents', joined by dots
	Column int32
	// A scanner keeps here the fields that last came first within this one, and next after it.
	// Most rows repeat that order, which saves looking their keys up.
	First, Next *Field
}

type fieldKey struct {
	parent *Field
	key    string
}

// NewTable returns an empty table, for up to so many messages. memory may be nil.
func NewTable(limits columnar.Limits, messages int, memory *Memory) *Table {
	messages = min(messages, fullMessages)
	return &Table{
		Limits: limits, memory: memory, fields: map[fieldKey]*Field{}, columns: map[string]int32{},
		rows: borrow[row](memory, messages)[:0], messages: make([]message, 0, messages),
	}
}

// Takes reports whether the table has room for a message of a syntax.
func (t *Table) Takes(s Syntax) bool {
	if len(t.messages) == 0 {
		return true
	}
	last := t.messages[len(t.messages)-1].syntax
	return len(t.cells) < fullCells && len(t.messages) < fullMessages && (last == s || last.Class() == s.Class())
}

// Add scans a record's value. After an error the table has the messages that it had. The limits
// are for the whole table, so a message that exceeds one may still fit an empty table.
func (t *Table) Add(key, value []byte, s Syntax) (Span, error) {
	cells, rows := len(t.cells), len(t.rows)
	if err := s.Scan(t, value); err != nil {
		t.cells, t.rows = t.cells[:cells], t.rows[:rows]
		return Span{}, err
	}
	if t.messages = append(t.messages, message{key, value, s, rows, len(t.rows)}); len(t.messages) == 1 {
		// The others are probably like the first.
		each := len(t.cells)
		if room := min(each*cap(t.messages), fullCells+each, t.Limits.DecodedBytes/cellBytes); each < fullCells && room > cap(t.cells) {
			t.cells = append(borrow[Cell](t.memory, room)[:0], t.cells...)
		}
	}
	return Span{t, len(t.messages) - 1, len(t.messages)}, nil
}

// Child returns the field that has a key within a parent. Its own name is the key, decoded.
func (t *Table) Child(parent *Field, key, name string) (*Field, error) {
	if f := t.fields[fieldKey{parent, key}]; f != nil {
		return f, nil
	}
	if len(t.fields) >= t.Limits.Columns {
		return nil, fmt.Errorf("the fields are %w of %d", columnar.ErrLimit, t.Limits.Columns)
	}
	if t.nameBytes += len(parent.Name) + len(name); t.nameBytes > mostNameBytes {
		return nil, fmt.Errorf("the fields' names are %w of %d bytes", columnar.ErrLimit, mostNameBytes)
	}
	if parent != &t.Root {
		name = parent.Name + "." + name
	}
	column, known := t.columns[name]
	if !known {
		column = int32(len(t.names))
		t.columns[name], t.names, t.nested = column, append(t.names, name), append(t.nested, parent != &t.Root)
	}
	f := &Field{Key: key, Name: name, Column: column}
	t.fields[fieldKey{parent, key}] = f
	return f, nil
}

// Put adds a cell to the row that is being scanned. It takes the fields apart, since
// building a Cell and then copying it whole stalls the processor.
func (t *Table) Put(kind Kind, bits uint64, from, to int, column int32, slot uint16) error {
	n := len(t.cells)
	if n == cap(t.cells) {
		if err := t.grow(); err != nil {
			return err
		}
	}
	t.cells = t.cells[:n+1]
	c := &t.cells[n]
	c.Bits, c.From, c.To, c.Column, c.Slot, c.Kind = bits, uint32(from), uint32(to), column, slot, kind
	return nil
}

func (t *Table) grow() error {
	most := t.Limits.DecodedBytes / cellBytes
	if len(t.cells) >= most {
		return fmt.Errorf("%d values are %w of %d bytes once decoded", most+1, columnar.ErrLimit, t.Limits.DecodedBytes)
	}
	t.cells = append(make([]Cell, 0, min(most, 4*len(t.cells)+16)), t.cells...)
	return nil
}

// Mark returns the place of the next cell, for EndVector or DropFrom.
func (t *Table) Mark() int { return len(t.cells) }

// EndVector makes the cells after the Vector at a mark its parts, and says where its bytes end.
func (t *Table) EndVector(mark, to int) {
	t.cells[mark].Bits, t.cells[mark].To = uint64(len(t.cells)-mark-1), uint32(to)
}

// DropFrom takes back the cells from a mark on.
func (t *Table) DropFrom(mark int) { t.cells = t.cells[:mark] }

// EndRow makes a row of the cells since the last, and says where its bytes are.
func (t *Table) EndRow(from, to int) error {
	if len(t.rows) >= t.Limits.Rows {
		return fmt.Errorf("%w of %d rows", columnar.ErrLimit, t.Limits.Rows)
	}
	r := row{from: uint32(from), to: uint32(to), endCell: uint32(len(t.cells)), message: uint32(len(t.messages))}
	if len(t.rows) > 0 {
		r.firstCell = t.rows[len(t.rows)-1].endCell
	}
	t.rows = append(t.rows, r)
	return nil
}

// TooDeep is the error for a value inside more containers than the limit.
func (t *Table) TooDeep() error {
	return fmt.Errorf("the nesting is %w of %d levels", columnar.ErrLimit, t.Limits.Nesting)
}

// text spells a cell of a row.
func (t *Table) text(r *row, c *Cell) string {
	switch m := &t.messages[r.message]; c.Kind {
	case Bool:
		return strconv.FormatBool(c.Bits != 0)
	case Int, Time, LocalTime, NanoTime, LocalNanoTime:
		return strconv.FormatInt(int64(c.Bits), 10)
	case Single, Double:
		if math.IsNaN(c.number()) {
			return ""
		}
		return strconv.FormatFloat(c.number(), 'f', -1, map[Kind]int{Single: 32, Double: 64}[c.Kind])
	default:
		return m.syntax.Text(m.value[c.From:c.To], c)
	}
}

// elements returns the cells that are part of the Vector at a place. Some may be a Count.
func (t *Table) elements(vector int) []Cell { return t.cells[vector+1:][:t.cells[vector].Bits] }

// A Span is some adjacent messages of a table. The zero value has none.
type Span struct {
	table      *Table
	first, end int
}

// Empty reports whether the span has no message.
func (s Span) Empty() bool { return s.table == nil }

// Join returns the span with the next one, if that follows it in the same table.
func (s Span) Join(next Span) (_ Span, ok bool) {
	return Span{s.table, s.first, next.end}, !s.Empty() && s.table == next.table && s.end == next.first
}

func (s Span) rows() []row {
	return s.table.rows[s.table.messages[s.first].firstRow:s.table.messages[s.end-1].endRow]
}

// Size returns the span's rows, and the bytes that their cells take.
func (s Span) Size() (rows, bytes int) {
	all := s.rows()
	if len(all) == 0 {
		return 0, 0
	}
	return len(all), cellBytes * int(all[len(all)-1].endCell-all[0].firstCell)
}
