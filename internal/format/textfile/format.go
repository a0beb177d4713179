package textfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/otstream/otstream/internal/format/columnar"
)

// formatter appends the text of a slot that is not null.
type formatter func(dst []byte, i int) []byte

// plain returns the formatter of an array without dictionaries, and whether
// its text needs quoting to be JSON.
func plain(t *columnar.Type, a *columnar.Array) (format formatter, needsQuotes bool) {
	switch t.Layout {
	case columnar.List, columnar.FixedList:
		return listJSON(t, a), false
	case columnar.Struct:
		return structJSON(t, a), false
	}
	switch values := t.ToArrow(a).(type) {
	case *array.Float64:
		return func(dst []byte, i int) []byte { return appendFloat(dst, values.Value(i), 64) }, false
	case *array.Float32:
		return func(dst []byte, i int) []byte { return appendFloat(dst, float64(values.Value(i)), 32) }, false
	case *array.Float16:
		return func(dst []byte, i int) []byte {
			return appendFloat(dst, columnar.FromHalf(values.Value(i).Uint16()), 32)
		}, false
	case *array.String:
		return func(dst []byte, i int) []byte { return append(dst, t.Value(a, i)...) }, true
	case *array.Binary, *array.FixedSizeBinary:
		return func(dst []byte, i int) []byte { return base64.StdEncoding.AppendEncode(dst, t.Value(a, i)) }, true
	case *array.Decimal128, *array.Decimal256:
		return func(dst []byte, i int) []byte { return t.AppendDecimal(dst, t.Value(a, i)) }, false
	case *array.Timestamp:
		typ, layout := t.Arrow.(*arrow.TimestampType), "2006-01-02T15:04:05.999999999"
		if typ.TimeZone != "" {
			layout += "Z"
		}
		return func(dst []byte, i int) []byte {
			return values.Value(i).ToTime(typ.Unit).UTC().AppendFormat(dst, layout)
		}, true
	default:
		bare := arrow.IsInteger(t.Arrow.ID()) || t.Layout == columnar.Bits
		return func(dst []byte, i int) []byte { return append(dst, values.ValueStr(i)...) }, !bare
	}
}

// appendFloat writes the shortest text that reads back as v, and as a float.
// What is not finite is spelled as Python's json module has it.
func appendFloat(dst []byte, v float64, bits int) []byte {
	switch size := math.Abs(v); {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e15 || size < 1e-5 && v != 0:
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	case v == math.Trunc(v):
		return strconv.AppendFloat(dst, v, 'f', 1, bits)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, bits)
}

// asJSON returns a formatter that writes JSON, nulls included.
func asJSON(t *columnar.Type, a *columnar.Array) formatter {
	format, needsQuotes := plain(t, a)
	var text []byte
	return func(dst []byte, i int) []byte {
		switch {
		case a.IsNull(i):
			return append(dst, "null"...)
		case needsQuotes:
			text = format(text[:0], i)
			return appendQuoted(dst, string(text))
		}
		return format(dst, i)
	}
}

func appendQuoted(dst []byte, text string) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string, into memory
	return buffer.Bytes()[:buffer.Len()-1]
}

func listJSON(t *columnar.Type, a *columnar.Array) formatter {
	element := asJSON(&t.Children[0], &a.Children[0])
	return func(dst []byte, i int) []byte {
		dst = append(dst, '[')
		from, to := t.Range(a, i)
		for k := from; k < to; k++ {
			if k > from {
				dst = append(dst, ',')
			}
			dst = element(dst, k)
		}
		return append(dst, ']')
	}
}

func structJSON(t *columnar.Type, a *columnar.Array) formatter {
	var members []member
	for k, f := range t.Arrow.(*arrow.StructType).Fields() {
		members = append(members, newMember(f.Name, asJSON(&t.Children[k], &a.Children[k])))
	}
	return objectJSON(members)
}

// member is a key and its values. It is left out where absent is null.
type member struct {
	key    []byte
	value  formatter
	absent *columnar.Array
}

func newMember(name string, value formatter) member {
	return member{key: append(appendQuoted(nil, name), ':'), value: value}
}

func objectJSON(members []member) formatter {
	return func(dst []byte, i int) []byte {
		dst = append(dst, '{')
		start := len(dst)
		for _, m := range members {
			if m.absent != nil && m.absent.IsNull(i) {
				continue
			}
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = m.value(append(dst, m.key...), i)
		}
		return append(dst, '}')
	}
}
