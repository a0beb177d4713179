package protocol

import "github.com/otstream/otstream/codec"

const (
	// mostColumns bounds a union of columns against messages that keep naming new ones.
	mostColumns = 1 << 16
	// A field is a column of numbers if one of its values in valuesPerNumber is. It is low because a
	// reading that is wrongly left out goes unmapped with no sign, and text that is wrongly taken is dead with a cause.
	valuesPerNumber = 10
	// firstValues is as many of a column as Batch.Columns looks at to tell a time.
	firstValues = 256
)

// A ColumnSet is the union of the columns of many messages, in order of first sight. Each has
// the width of most of its rows. So a message that lacks a column, or has another shape
// in it, goes to the dead topic without deciding the fleet's features. The zero value is empty.
type ColumnSet struct {
	tallies []*tally
	byName  map[string]*tally
}

// A tally is what has been seen under one name.
type tally struct {
	column codec.Column
	// numbers counts the rows that hold numbers, byWidth those of each width, and others those that hold something else.
	numbers, others int
	byWidth         map[int]int
	// The caveat is that of the largest message, which has mostRows. Events have theirs from their first values.
	mostRows int
	first    []float64
}

// of returns a name's tally, which is not kept if the set is full.
func (s *ColumnSet) of(name string) *tally {
	t := s.byName[name]
	if t == nil {
		if s.byName == nil {
			s.byName = map[string]*tally{}
		}
		if t = (&tally{byWidth: map[int]int{}}); len(s.tallies) < mostColumns {
			s.byName[name], s.tallies = t, append(s.tallies, t)
		}
		t.column.Name = name
	}
	return t
}

func (t *tally) add(c codec.Column, rows int) {
	if t.numbers == 0 {
		t.column = c
	}
	// Writers that infer types make a float column of whole numbers an integer one.
	t.column.Integer = t.column.Integer && c.Integer
	if t.byWidth[c.Width] += rows; t.byWidth[c.Width] > t.byWidth[t.column.Width] {
		t.column.Width = c.Width
	}
	if t.numbers += rows; rows > t.mostRows {
		t.mostRows, t.column.Caveat = rows, c.Caveat
	}
}

// Add takes in the columns of so many rows.
func (s *ColumnSet) Add(columns []codec.Column, rows int) {
	for _, c := range columns {
		s.of(c.Name).add(c, rows)
	}
}

// AddNumber takes in one field of an event. The value of a vector is not used.
func (s *ColumnSet) AddNumber(c codec.Column, value float64) {
	t := s.of(c.Name)
	if t.add(c, 1); c.Width == 0 && len(t.first) < firstValues {
		t.first = append(t.first, value)
	}
}

// AddOther takes in a field of an event that is neither null nor numbers.
func (s *ColumnSet) AddOther(name string) { s.of(name).others++ }

func (t *tally) holdsNumbers() bool { return t.numbers*valuesPerNumber >= t.numbers+t.others }

// Columns returns the columns of numbers.
func (s *ColumnSet) Columns() (columns []codec.Column) {
	for _, t := range s.tallies {
		if !t.holdsNumbers() {
			continue
		}
		c := t.column
		if t.first != nil && c.Width == 0 && !c.Integer {
			if batch, err := codec.NewBatch(codec.Values{Name: c.Name, Data: t.first}); err == nil {
				c.Caveat = batch.Columns()[0].Caveat
			}
		}
		columns = append(columns, c)
	}
	return columns
}

// Others returns the fields of events that Columns leaves out.
func (s *ColumnSet) Others() (fields codec.Features) {
	for _, t := range s.tallies {
		if !t.holdsNumbers() {
			fields = append(fields, codec.Column{Name: t.column.Name})
		}
	}
	return fields
}
