package avroevent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/otstream/otstream/internal/format/events"
)

// Text implements events.Syntax.
func (x *Syntax) Text(old []byte, c *events.Cell) string {
	s := scanner{data: old}
	switch n := s.branch(x.nodes[c.Slot]); {
	case n.wire == enum:
		return n.source.Symbols[s.long()]
	case n.wire == array, n.hasFields():
		return asJSON(n, old[s.at:])
	case n.kind == events.Decimal:
		return s.decimal(n, s.bytes(n)).FloatString(n.source.Scale)
	case n.wire == int32s && n.source.LogicalType == "date":
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(int32(s.long()))).Format(time.DateOnly)
	case n.wire == int32s, n.wire == int64s:
		return strconv.FormatInt(s.long(), 10)
	default:
		return string(s.bytes(n))
	}
}

// asJSON spells a value, in hexadecimal if the library refuses it.
func asJSON(n *node, data []byte) string {
	var value any
	var text []byte
	schema, err := n.library()
	if err == nil {
		_, err = schema.Decode(data, &value)
	}
	if err == nil {
		text, err = schema.EncodeJSON(value)
	}
	if err != nil {
		return fmt.Sprintf("%x", data)
	}
	return string(text)
}

// choose appends a union's index for a new value, and returns the type to write it in, or nil.
// That is the old value's type if it fits, or else the first that does.
func choose(dst, old []byte, n *node, fits func(*node) bool) ([]byte, *node) {
	if n.wire != union {
		if fits(n) {
			return dst, n
		}
		return dst, nil
	}
	i, _ := binary.Varint(old)
	if !fits(n.parts[i]) {
		if i = int64(slices.IndexFunc(n.parts, fits)); i < 0 {
			return dst, nil
		}
	}
	return binary.AppendVarint(dst, i), n.parts[i]
}

// AppendNumber implements events.Syntax. The value keeps its type: an integer or a decimal is rounded
// to the nearest, and ties to even. A float whose type has no null gets NaN for one.
func (x *Syntax) AppendNumber(dst, old []byte, c *events.Cell, _ string, v float64) ([]byte, error) {
	n := x.nodes[c.Slot]
	if math.IsNaN(v) {
		if out, chosen := choose(dst, old, n, func(n *node) bool { return n.wire == null }); chosen != nil {
			return out, nil
		}
	}
	if n.wire != double && n.wire != float {
		if dst, n = choose(dst, old, n, (*node).isNumber); n == nil {
			return nil, errors.New("its Avro type holds no number")
		}
	}
	switch {
	case n.wire == double:
		return appendDouble(dst, v), nil
	case n.wire == float && !math.IsInf(float64(float32(v)), 0):
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v))), nil
	case math.IsNaN(v):
		return nil, errors.New("the value is a declared marker of a missing one, and its Avro type has neither null nor NaN")
	case n.kind == events.Decimal:
		return appendDecimal(dst, n, v)
	}
	whole := math.RoundToEven(v)
	if n.wire == int32s && math.MinInt32 <= whole && whole <= math.MaxInt32 || n.wire == int64s && math.Abs(whole) < 1<<63 {
		return binary.AppendVarint(dst, int64(whole)), nil
	}
	return nil, fmt.Errorf("the mapped value %v does not fit an Avro %s", v, n.source.Type)
}

func appendDouble(dst []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
}

func appendDecimal(dst []byte, n *node, v float64) ([]byte, error) {
	digits := slices.DeleteFunc(strconv.AppendFloat(nil, v, 'f', n.source.Scale, 64), func(c byte) bool { return c == '.' })
	unscaled, _ := new(big.Int).SetString(string(digits), 10)
	size := unscaled.BitLen()/8 + 1
	if unscaled.CmpAbs(powerOfTen(n.source.Precision)) >= 0 || n.wire == fixed && size > n.source.Size {
		return nil, fmt.Errorf("the mapped value %v does not fit a decimal(%d, %d)", v, n.source.Precision, n.source.Scale)
	}
	if n.wire == fixed {
		size = n.source.Size
	} else {
		dst = binary.AppendVarint(dst, int64(size))
	}
	if unscaled.Sign() < 0 {
		unscaled.Add(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return append(dst, unscaled.FillBytes(make([]byte, size))...), nil
}

// AppendText implements events.Syntax.
func (x *Syntax) AppendText(dst, old []byte, c *events.Cell, text string) ([]byte, error) {
	dst, n := choose(dst, old, x.nodes[c.Slot], func(n *node) bool { return n.wire == stringType })
	if n == nil {
		return nil, errors.New("its Avro type holds no string")
	}
	return appendBytes(dst, text), nil
}

func appendBytes[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// The indices of an optional type's branches, as they are encoded.
const absent, present = 0, 2

// AppendField implements events.Syntax, for the schema that Extend returns.
func (*Syntax) AppendField(dst []byte, f *events.Added) []byte {
	if f.Null {
		return append(dst, absent)
	}
	switch dst = append(dst, present); f.Kind {
	case events.Text:
		return appendBytes(dst, f.Text)
	case events.Vector:
		return appendArray(dst, 0, len(f.Numbers), func(dst []byte, i int) []byte { return appendDouble(dst, f.Numbers[i]) })
	}
	return appendDouble(dst, f.Numbers[0])
}

func appendArray(dst []byte, from, to int, item func(dst []byte, i int) []byte) []byte {
	if from < to {
		dst = binary.AppendVarint(dst, int64(to-from))
	}
	for i := from; i < to; i++ {
		dst = item(dst, i)
	}
	return append(dst, 0)
}
