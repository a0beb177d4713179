package columnar

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// Span is the slots of an array from From up to To.
type Span struct {
	Array    *Array
	From, To int
}

func whole(a *Array) Span { return Span{a, 0, a.Len} }

func empty(t *Type) Array {
	a, _ := Gather(t, nil) // nothing to overflow
	return a
}

var errOverflow = fmt.Errorf("%w of 2 GiB in one column of one batch", ErrLimit)

// Gather joins spans of arrays of type t. The result holds only what the spans
// refer to, except that dictionaries are kept whole. It fails only where the
// result outgrows its offsets or its dictionary's indices.
func Gather(t *Type, spans []Span) (Array, error) {
	var a Array
	nulls := false
	for _, s := range spans {
		a.Len += s.To - s.From
		nulls = nulls || s.Array.Nulls > 0
	}
	if t.Layout == Null {
		a.Nulls = a.Len
		return a, nil
	}
	if nulls {
		a.setValid(gatherBits(spans, a.Len, func(a *Array) []byte { return a.Valid }))
	}
	var err error
	switch t.Layout {
	case Bits:
		a.Values = gatherBits(spans, a.Len, func(a *Array) []byte { return a.Values })
	case Fixed:
		a.Values = gatherValues(spans, a.Len, t.Width)
	case Bytes:
		err = gatherText(t, &a, spans)
	case View:
		err = gatherViews(t, &a, spans)
	case List:
		if spans, _, err = gatherOffsets(t, &a, spans); err == nil {
			err = gatherChildren(t, &a, spans, 1)
		}
	case FixedList:
		err = gatherChildren(t, &a, spans, t.Width)
	case Struct:
		err = gatherChildren(t, &a, spans, 1)
	case Dictionary:
		err = gatherIndices(t, &a, spans)
	}
	return a, err
}

// gatherBits joins bitmaps, a missing one counting as all ones.
func gatherBits(spans []Span, n int, bitmap func(*Array) []byte) []byte {
	out, at := make([]byte, bitmapBytes(n)), 0
	for _, s := range spans {
		bits := bitmap(s.Array)
		for i := s.From; i < s.To; i++ {
			if bits == nil || bitutil.BitIsSet(bits, i) {
				bitutil.SetBit(out, at)
			}
			at++
		}
	}
	return out
}

func gatherValues(spans []Span, n, width int) []byte {
	if len(spans) == 1 {
		return spans[0].Array.Values[spans[0].From*width : spans[0].To*width]
	}
	out := make([]byte, 0, n*width)
	for _, s := range spans {
		out = append(out, s.Array.Values[s.From*width:s.To*width]...)
	}
	return out
}

// gatherOffsets sets a's offsets, and returns the spans that the old ones
// covered and their total length.
func gatherOffsets(t *Type, a *Array, spans []Span) (covered []Span, total int, err error) {
	a.Values = make([]byte, t.Width, (a.Len+1)*t.Width)
	covered = make([]Span, len(spans))
	for k, s := range spans {
		from, to := t.Index(s.Array, s.From), t.Index(s.Array, s.To)
		for i := s.From; i < s.To; i++ {
			a.Values = t.AppendIndex(a.Values, total+t.Index(s.Array, i+1)-from)
		}
		covered[k] = Span{s.Array, from, to}
		total += to - from
	}
	if total > math.MaxInt32 {
		return nil, 0, errOverflow
	}
	return covered, total, nil
}

func gatherText(t *Type, a *Array, spans []Span) error {
	covered, total, err := gatherOffsets(t, a, spans)
	data := make([]byte, 0, total)
	for _, s := range covered {
		data = append(data, s.Array.Data[0][s.From:s.To]...)
	}
	a.Data = [][]byte{data}
	return err
}

func gatherViews(t *Type, a *Array, spans []Span) error {
	a.Values = make([]byte, a.Len*viewBytes)
	var data []byte
	next := a.Values
	for _, s := range spans {
		for i := s.From; i < s.To; i++ {
			view := next[:viewBytes]
			next = next[viewBytes:]
			if s.Array.IsNull(i) {
				continue
			}
			value := t.Value(s.Array, i)
			le.PutUint32(view, uint32(len(value)))
			copy(view[4:], value)
			if len(value) > inlineBytes {
				if len(data)+len(value) > math.MaxInt32 {
					return errOverflow
				}
				le.PutUint32(view[8:], 0)
				le.PutUint32(view[12:], uint32(len(data)))
				data = append(data, value...)
			}
		}
	}
	if data != nil {
		a.Data = [][]byte{data}
	}
	return nil
}

// gatherChildren gathers each child, which has per slots for each of a span's.
func gatherChildren(t *Type, a *Array, spans []Span, per int) (err error) {
	a.Children = make([]Array, len(t.Children))
	inner := make([]Span, len(spans))
	for c := range a.Children {
		for k, s := range spans {
			inner[k] = Span{&s.Array.Children[c], s.From * per, s.To * per}
		}
		if a.Children[c], err = Gather(&t.Children[c], inner); err != nil {
			return err
		}
	}
	return nil
}

// Concat joins records of one schema.
func Concat(schema *Schema, records []Record) (Record, error) {
	if len(records) == 1 {
		return records[0], nil
	}
	spans := make([]Span, len(records))
	for i, r := range records {
		spans[i] = whole(r.asStruct())
	}
	return gatherRows(schema, spans)
}

// Slice returns the rows from from up to to. It panics if they do not exist.
func (r Record) Slice(from, to int) Record {
	if from < 0 || to < from || to > r.Rows {
		panic(fmt.Sprintf("columnar: rows %d to %d of %d", from, to, r.Rows))
	}
	if to-from == r.Rows {
		return r
	}
	out, _ := gatherRows(r.Schema, []Span{{r.asStruct(), from, to}}) // a part cannot overflow
	return out
}

// Take returns the given rows, in the order given.
func (r Record) Take(rows []int) (Record, error) {
	for _, row := range rows {
		if row < 0 || row >= r.Rows {
			return Record{}, fmt.Errorf("there is no row %d among %d", row, r.Rows)
		}
	}
	return gatherRows(r.Schema, runs(r.asStruct(), rows))
}

// Take returns the given slots of an array, passing over those that are negative.
func (t *Type) Take(a *Array, slots []int32) (Array, error) {
	var spans []Span
	for _, i := range slots {
		if i >= 0 {
			spans = appendSpan(spans, Span{a, int(i), int(i) + 1})
		}
	}
	return Gather(t, spans)
}

// runs returns a span for each run of consecutive slots.
func runs(a *Array, slots []int) (spans []Span) {
	for _, i := range slots {
		spans = appendSpan(spans, Span{a, i, i + 1})
	}
	return spans
}

// appendSpan appends s, or extends the last span if s continues it.
func appendSpan(spans []Span, s Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].Array == s.Array && spans[last].To == s.From {
		spans[last].To = s.To
		return spans
	}
	return append(spans, s)
}

func (r Record) asStruct() *Array { return &Array{Len: r.Rows, Children: r.Columns} }

func gatherRows(schema *Schema, spans []Span) (Record, error) {
	a, err := Gather(&Type{Layout: Struct, Children: schema.Types}, spans)
	return Record{Schema: schema, Rows: a.Len, Columns: a.Children}, err
}
