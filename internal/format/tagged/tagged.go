// Package tagged writes and reads stored values as numbered fields, in the wire format
// of Protocol Buffers. A reader skips the fields that it does not know, so a later release
// can add some. A field that is absent reads as zero or empty.
package tagged

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Tag is the number of a field, from 1 to 31.
type Tag = protowire.Number

const tags = 32

// A Writer is the fields that have been written so far.
type Writer []byte

// Int adds a whole number, as a sint64.
func (w *Writer) Int(tag Tag, v int64) {
	if v != 0 {
		*w = protowire.AppendVarint(protowire.AppendTag(*w, tag, protowire.VarintType), protowire.EncodeZigZag(v))
	}
}

// Flag adds a 1 for true.
func (w *Writer) Flag(tag Tag, set bool) {
	if set {
		w.Int(tag, 1)
	}
}

// Bytes adds text, or the fields of another Writer.
func (w *Writer) Bytes(tag Tag, v []byte) {
	w.start(tag, len(v))
	*w = append(*w, v...)
}

// Floats adds packed doubles.
func (w *Writer) Floats(tag Tag, v []float64) {
	w.start(tag, 8*len(v))
	for _, x := range v {
		*w = binary.LittleEndian.AppendUint64(*w, math.Float64bits(x))
	}
}

// Floats32 adds packed floats.
func (w *Writer) Floats32(tag Tag, v []float32) {
	w.start(tag, 4*len(v))
	for _, x := range v {
		*w = binary.LittleEndian.AppendUint32(*w, math.Float32bits(x))
	}
}

func (w *Writer) start(tag Tag, length int) {
	if length > 0 {
		*w = protowire.AppendVarint(protowire.AppendTag(*w, tag, protowire.BytesType), uint64(length))
	}
}

// Fields are those of a stored value, whose memory they share.
type Fields struct {
	ints  [tags]int64
	bytes [tags][]byte
}

// Parse finds the fields of a value.
func Parse(data []byte) (*Fields, error) {
	f := new(Fields)
	for len(data) > 0 {
		tag, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		_, _, head := protowire.ConsumeTag(data)
		switch value := data[head:length]; {
		case tag >= tags:
		case kind == protowire.VarintType:
			v, _ := protowire.ConsumeVarint(value)
			f.ints[tag] = protowire.DecodeZigZag(v)
		case kind == protowire.BytesType:
			f.bytes[tag], _ = protowire.ConsumeBytes(value)
		}
		data = data[length:]
	}
	return f, nil
}

// Int returns what Writer.Int wrote.
func (f *Fields) Int(tag Tag) int64 { return f.ints[tag] }

// Flag returns what Writer.Flag wrote.
func (f *Fields) Flag(tag Tag) bool { return f.ints[tag] != 0 }

// Bytes returns what Writer.Bytes wrote.
func (f *Fields) Bytes(tag Tag) []byte { return f.bytes[tag] }

// Floats returns a copy of what Writer.Floats wrote.
func (f *Fields) Floats(tag Tag) []float64 { return unpack[float64](f.bytes[tag], 8) }

// Floats32 returns a copy of what Writer.Floats32 wrote.
func (f *Fields) Floats32(tag Tag) []float32 { return unpack[float32](f.bytes[tag], 4) }

func unpack[T float32 | float64](data []byte, size int) []T {
	if len(data) < size {
		return nil
	}
	values := make([]T, len(data)/size)
	_, _ = binary.Decode(data, binary.LittleEndian, values) // data is long enough
	return values
}
