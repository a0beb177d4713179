// Package columnar reads, checks, rearranges and writes Arrow record batches.
//
// The Arrow library supplies the types and the schema's encoding. Record
// batches are handled here, because the library's reader trusts every length
// and offset, and its writer corrupts dictionaries of string views. An Array
// that this package hands out has been checked in full, so indexing it by its
// own offsets, views and dictionary indices cannot go out of bounds.
//
// Arrays alias the bytes that they were read from and are never changed.
package columnar

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

var le = binary.LittleEndian

// Layout says which fields of an Array a type uses.
type Layout uint8

// The layouts. All but Null also use Array.Valid.
const (
	Null       Layout = iota // nothing
	Bits                     // Values: a bit per slot
	Fixed                    // Values: Width bytes per slot
	Bytes                    // Values: offsets of Width bytes into Data[0]
	View                     // Values: 16-byte views, inline or into Data
	List                     // Values: offsets of Width bytes into Children[0]
	FixedList                // Children[0]: Width slots per slot
	Struct                   // Children: one per field
	Dictionary               // Values: indices of Width bytes into Children[0]
)

// A view is a length, then either the value or its first four bytes, the
// number of its buffer and its offset there.
const (
	viewBytes   = 16
	inlineBytes = 12
)

// Type is an Arrow type with its layout worked out.
type Type struct {
	Arrow    arrow.DataType
	Layout   Layout
	Width    int
	Children []Type

	// A dictionary's place among the schema's, depth first, and the number of
	// values that its indices can address.
	ordinal, capacity int
}

// Array is a column, or a part of a nested one, starting at its first slot.
type Array struct {
	Len, Nulls int
	Valid      []byte // nil unless a slot is null
	Values     []byte
	Data       [][]byte
	Children   []Array
}

// Record is a table of Rows rows.
type Record struct {
	Schema  *Schema
	Rows    int
	Columns []Array
}

// IsNull reports whether slot i is null.
func (a *Array) IsNull(i int) bool {
	return a.Nulls > 0 && (a.Valid == nil || bitutil.BitIsNotSet(a.Valid, i))
}

// SetNull marks a slot of an array that is still being built.
func (a *Array) SetNull(i int) {
	if a.Valid == nil {
		a.Valid = make([]byte, bitmapBytes(a.Len))
		bitutil.SetBitsTo(a.Valid, 0, int64(a.Len), true)
	}
	if bitutil.BitIsSet(a.Valid, i) {
		bitutil.ClearBit(a.Valid, i)
		a.Nulls++
	}
}

// setValid adopts a bitmap, counting its nulls.
func (a *Array) setValid(bitmap []byte) {
	a.Nulls = a.Len - bitutil.CountSetBits(bitmap, 0, a.Len)
	if a.Nulls > 0 {
		a.Valid = bitmap
	}
}

// Index returns entry i of an array's offsets or dictionary indices.
func (t *Type) Index(a *Array, i int) int {
	switch t.Width {
	case 1:
		return int(a.Values[i])
	case 2:
		return int(le.Uint16(a.Values[2*i:]))
	case 4:
		return int(le.Uint32(a.Values[4*i:]))
	}
	return int(le.Uint64(a.Values[8*i:]))
}

// AppendIndex appends an offset or a dictionary index.
func (t *Type) AppendIndex(values []byte, index int) []byte {
	var b [8]byte
	le.PutUint64(b[:], uint64(index))
	return append(values, b[:t.Width]...)
}

// Range returns the child's slots that make up slot i of a list.
func (t *Type) Range(a *Array, i int) (from, to int) {
	if t.Layout == FixedList {
		return i * t.Width, (i + 1) * t.Width
	}
	return t.Index(a, i), t.Index(a, i+1)
}

// Value returns the bytes of slot i, which must not be null, in the Bits,
// Fixed, Bytes or View layout. A bit is returned as a byte.
func (t *Type) Value(a *Array, i int) []byte {
	switch t.Layout {
	case Bits:
		return []byte{a.Values[i/8] >> (i % 8) & 1}
	case Fixed:
		return a.Values[i*t.Width : (i+1)*t.Width]
	case Bytes:
		return a.Data[0][t.Index(a, i):t.Index(a, i+1)]
	}
	view := a.Values[i*viewBytes:]
	n := le.Uint32(view)
	if n <= inlineBytes {
		return view[4 : 4+n]
	}
	return a.Data[le.Uint32(view[8:])][le.Uint32(view[12:]):][:n]
}

// Numbers returns a fixed-width array that aliases values.
func Numbers[T arrow.NumericType](values []T) Array {
	return Array{Len: len(values), Values: arrow.GetBytes(values)}
}

// Strings builds a utf8 array, which holds up to 2 GiB.
type Strings struct {
	ends  []int32
	data  []byte
	nulls []int
}

// Append adds a value.
func (s *Strings) Append(value string) {
	s.data = append(s.data, value...)
	s.ends = append(s.ends, int32(len(s.data)))
}

// AppendNull adds a null.
func (s *Strings) AppendNull() {
	s.nulls = append(s.nulls, len(s.ends))
	s.Append("")
}

// Array returns the values so far.
func (s *Strings) Array() Array {
	a := Array{Len: len(s.ends), Values: arrow.GetBytes(append([]int32{0}, s.ends...)), Data: [][]byte{s.data}}
	for _, i := range s.nulls {
		a.SetNull(i)
	}
	return a
}

// Size returns the bytes in the array's buffers, and its children's.
func (a *Array) Size() int {
	n := len(a.Valid) + len(a.Values)
	for _, d := range a.Data {
		n += len(d)
	}
	for i := range a.Children {
		n += a.Children[i].Size()
	}
	return n
}

// Size returns the bytes in the record's buffers.
func (r Record) Size() int {
	return (&Array{Children: r.Columns}).Size()
}

func bitmapBytes(bits int) int { return (bits + 7) / 8 }
