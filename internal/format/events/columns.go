package events

import "iter"

// A Column describes the values of one name.
type Column struct {
	Name string
	// Kind is that of the values, or of a list's elements.
	Kind Kind
	List bool
	// Width is the length of a list, and Nested says that the field is within another. Only Span.Values has a use for them.
	Width  int
	Nested bool
	// large says that it has an integer that a float64 may round.
	large bool
}

// The kinds that only a column of a Projection has.
const (
	// Feature is Single if every value is, and otherwise Double.
	Feature = Count + 1 + iota
	// Token is Binary if every value is, and otherwise Text.
	Token
	// RowNumber counts the span's rows from 0, and RecordKey has the key of each row's record.
	RowNumber
	RecordKey
)

// Columns is the union of some spans' columns, in order of first sight, with kinds
// that hold all their values. The zero value is empty.
type Columns struct {
	List  []Column
	index map[string]int
}

// Add takes in a span's columns. It ignores those past the table's limit.
func (u *Columns) Add(s Span) {
	if u.index == nil {
		u.index = map[string]int{}
	}
	for c := range s.Values() {
		k, known := u.index[c.Name]
		if !known {
			if k = len(u.List); k >= s.table.Limits.Columns {
				continue
			}
			u.index[c.Name], u.List = k, append(u.List, c)
		}
		u.List[k].widen(c)
	}
}

// Values yields each field of each row, as the column that holds just that, and with its value if it is a number.
func (s Span) Values() iter.Seq2[Column, float64] {
	return func(yield func(Column, float64) bool) {
		t := s.table
		for _, r := range s.rows() {
			for i := int(r.firstCell); i < int(r.endCell); i++ {
				if c := &t.cells[i]; c.isField() && !yield(t.describe(i), c.number()) {
					return
				}
			}
		}
	}
}

// isField reports whether a cell is the value of a column.
func (c *Cell) isField() bool { return c.Column != NoColumn && c.Kind != Object }

// mostExact is the largest integer up to which a float64 holds them all.
const mostExact = 1 << 53

func (c *Cell) isLarge() bool {
	return c.Kind == Int && (int64(c.Bits) > mostExact || int64(c.Bits) < -mostExact)
}

// describe returns the column that holds just one cell.
func (t *Table) describe(cell int) Column {
	c := Column{Name: t.names[t.cells[cell].Column], Kind: t.cells[cell].Kind, Nested: t.nested[t.cells[cell].Column], large: t.cells[cell].isLarge()}
	if c.Kind == Vector {
		c.Kind, c.List = Null, true
		for _, e := range t.elements(cell) {
			if e.Kind != Count {
				c.Kind, c.Width, c.large = widest(c.Kind, e.Kind), c.Width+1, c.large || e.isLarge()
			}
		}
		if c.Kind > Double {
			c.Kind = Double
		}
	}
	return c
}

func (c *Column) widen(other Column) {
	switch {
	case other.Kind == Null && !other.List:
	case c.Kind == Null && !c.List:
		*c = other
	case c.List != other.List:
		*c = Column{Name: c.Name, Kind: Text}
	default:
		c.Kind, c.large = widest(c.Kind, other.Kind), c.large || other.large
	}
	if c.Kind == Double && c.large {
		*c = Column{Name: c.Name, Kind: Text}
	}
}

func widest(a, b Kind) Kind {
	switch a, b = min(a, b), max(a, b); {
	case a == Null || a == b:
		return b
	case a >= Int && b <= Double:
		return Double
	case a >= Int && b == Decimal:
		return Decimal
	}
	return Text
}
