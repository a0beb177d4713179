package columnar

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// FromArrow adopts, unchecked, the buffers of an array that the Arrow library
// built with its Go allocator.
func (t *Type) FromArrow(a arrow.Array) Array { return fromData(t, a.Data(), 0, a.Len()) }

// fromData converts n slots of d, skipping the first skip.
func fromData(t *Type, d arrow.ArrayData, skip, n int) Array {
	if n == 0 && t.Layout != Dictionary {
		return empty(t)
	}
	a, from := Array{Len: n}, d.Offset()+skip
	if t.Layout == Null {
		a.Nulls = n
		return a
	}
	var buffers [][]byte
	for _, b := range d.Buffers() {
		if b == nil {
			b = memory.NewBufferBytes(nil)
		}
		buffers = append(buffers, b.Bytes())
	}
	bits := func(bitmap []byte) []byte {
		out := make([]byte, bitmapBytes(n))
		bitutil.CopyBitmap(bitmap, from, n, out, 0)
		return out
	}
	if d.NullN() != 0 && len(buffers[0]) > 0 {
		a.setValid(bits(buffers[0]))
	}
	switch t.Layout {
	case Bits:
		a.Values = bits(buffers[1])
	case Fixed:
		a.Values = buffers[1][from*t.Width : (from+n)*t.Width]
	case Bytes:
		a.Values = buffers[1][from*t.Width : (from+n+1)*t.Width]
		a.Data = [][]byte{buffers[2][:t.Index(&a, n)]}
	case View:
		a.Values, a.Data = buffers[1][from*viewBytes:(from+n)*viewBytes], buffers[2:]
	case List:
		a.Values = buffers[1][from*t.Width : (from+n+1)*t.Width]
		a.Children = []Array{fromData(&t.Children[0], d.Children()[0], 0, t.Index(&a, n))}
	case FixedList:
		a.Children = []Array{fromData(&t.Children[0], d.Children()[0], from*t.Width, n*t.Width)}
	case Struct:
		for i, child := range d.Children() {
			a.Children = append(a.Children, fromData(&t.Children[i], child, from, n))
		}
	case Dictionary:
		a.Values = buffers[1][from*t.Width : (from+n)*t.Width]
		a.Children = []Array{fromData(&t.Children[0], d.Dictionary(), 0, d.Dictionary().Len())}
	}
	return a
}

// ToArrow returns the array as the Arrow library's, sharing its buffers.
func (t *Type) ToArrow(a *Array) arrow.Array { return array.MakeFromData(t.toData(a)) }

func (t *Type) toData(a *Array) *array.Data {
	buffers := []*memory.Buffer{nil}
	if a.Valid != nil {
		buffers[0] = memory.NewBufferBytes(a.Valid)
	}
	if t.Layout != Null && t.Layout != FixedList && t.Layout != Struct {
		buffers = append(buffers, memory.NewBufferBytes(a.Values))
	}
	for _, data := range a.Data {
		buffers = append(buffers, memory.NewBufferBytes(data))
	}
	if t.Layout == Dictionary {
		return array.NewDataWithDictionary(t.Arrow, a.Len, buffers, a.Nulls, 0, t.Children[0].toData(&a.Children[0]))
	}
	var children []arrow.ArrayData
	for i := range a.Children {
		children = append(children, t.Children[i].toData(&a.Children[i]))
	}
	return array.NewData(t.Arrow, a.Len, buffers, children, a.Nulls, 0)
}

// ToArrow returns the record as the Arrow library's, sharing its buffers.
func (r Record) ToArrow() arrow.Record {
	columns := make([]arrow.Array, len(r.Columns))
	for i := range columns {
		columns[i] = r.Schema.Types[i].ToArrow(&r.Columns[i])
	}
	return array.NewRecord(r.Schema.Arrow, columns, int64(r.Rows))
}
