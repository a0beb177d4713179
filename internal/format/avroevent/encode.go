package avroevent

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/twmb/avro"

	"github.com/otstream/otstream/internal/format/columnar"
)

// An AppendFunc appends the encoding of a slot.
type AppendFunc func(dst []byte, slot int) []byte

// Encode returns a schema for a table's rows, in which every field is optional, and what
// encodes a row. A dot in a column's name gives a nested record, so the name reads back as it was.
func Encode(r columnar.Record) (schema string, row AppendFunc, err error) {
	fields := r.Schema.Arrow.Fields()
	for i := range fields {
		fields[i].Type = columnar.Plain(fields[i].Type)
	}
	plain, err := columnar.NewSchema(arrow.NewSchema(fields, nil))
	if err == nil {
		r, err = r.Cast(plain)
	}
	if err != nil {
		return "", nil, err
	}
	root, row, err := encodeRecord("Row", members(fields, plain.Types, r.Columns))
	if err != nil {
		return "", nil, err
	}
	parsed, err := root.Schema()
	if err != nil {
		return "", nil, fmt.Errorf("the columns make no Avro schema, whose names have only letters, digits and underscores: %w", err)
	}
	return parsed.String(), row, nil
}

type member struct {
	name string
	t    *columnar.Type
	a    *columnar.Array
}

func members(fields []arrow.Field, types []columnar.Type, arrays []columnar.Array) (all []member) {
	for i, f := range fields {
		all = append(all, member{f.Name, &types[i], &arrays[i]})
	}
	return all
}

func encodeRecord(name string, left []member) (avro.SchemaNode, AppendFunc, error) {
	node := avro.SchemaNode{Type: "record", Name: name}
	var writers []AppendFunc
	for len(left) > 0 {
		var value avro.SchemaNode
		var write AppendFunc
		var err error
		first := left[0]
		if parent, _, dotted := strings.Cut(first.name, "."); dotted {
			var inner []member
			left = slices.DeleteFunc(left, func(m member) (within bool) {
				if m.name, within = strings.CutPrefix(m.name, parent+"."); within {
					inner = append(inner, m)
				}
				return within
			})
			value, write, err = encodeRecord(name+"_"+parent, inner)
			node.Fields = append(node.Fields, avro.SchemaField{Name: parent, Type: value})
		} else {
			left = left[1:]
			value, write, err = encodeOptional(name+"_"+first.name, first)
			node.Fields = append(node.Fields, optionalField(first.name, value))
		}
		if writers = append(writers, write); err != nil {
			return node, nil, err
		}
	}
	return node, func(dst []byte, slot int) []byte {
		for _, write := range writers {
			dst = write(dst, slot)
		}
		return dst
	}, nil
}

// encodeOptional returns a column's type when it is not null, and what encodes it as optional.
func encodeOptional(name string, m member) (avro.SchemaNode, AppendFunc, error) {
	node, write, err := encodeValue(name, m)
	return node, func(dst []byte, slot int) []byte {
		if m.a.IsNull(slot) {
			return append(dst, absent)
		}
		return write(append(dst, present), slot)
	}, err
}

func encodeValue(name string, m member) (avro.SchemaNode, AppendFunc, error) {
	t, a := m.t, m.a
	verbatim := func(dst []byte, slot int) []byte { return append(dst, t.Value(a, slot)...) }
	counted := func(dst []byte, slot int) []byte { return appendBytes(dst, t.Value(a, slot)) }
	integer := func(dst []byte, slot int) []byte {
		var wide [8]byte
		copy(wide[:], t.Value(a, slot))
		v := int64(binary.LittleEndian.Uint64(wide[:]))
		if spare := 64 - 8*t.Width; !arrow.IsUnsignedInteger(t.Arrow.ID()) {
			v = v << spare >> spare
		}
		return binary.AppendVarint(dst, v)
	}
	switch id := t.Arrow.ID(); {
	case id == arrow.FLOAT64:
		return avro.SchemaNode{Type: "double"}, verbatim, nil
	case id == arrow.FLOAT32:
		return avro.SchemaNode{Type: "float"}, verbatim, nil
	case id == arrow.BOOL:
		return avro.SchemaNode{Type: "boolean"}, verbatim, nil
	case id == arrow.STRING, id == arrow.LARGE_STRING, id == arrow.NULL:
		return avro.SchemaNode{Type: "string"}, counted, nil
	case id == arrow.BINARY, id == arrow.LARGE_BINARY, id == arrow.FIXED_SIZE_BINARY:
		return avro.SchemaNode{Type: "bytes"}, counted, nil
	case arrow.IsInteger(id) && id != arrow.UINT64:
		return avro.SchemaNode{Type: "long"}, integer, nil
	case id == arrow.DATE32:
		return avro.SchemaNode{Type: "int", LogicalType: "date"}, integer, nil
	case id == arrow.TIMESTAMP && t.Arrow.(*arrow.TimestampType).Unit != arrow.Second:
		stamp := t.Arrow.(*arrow.TimestampType)
		logical := "timestamp-" + map[arrow.TimeUnit]string{arrow.Millisecond: "millis", arrow.Microsecond: "micros", arrow.Nanosecond: "nanos"}[stamp.Unit]
		if stamp.TimeZone == "" {
			logical = "local-" + logical
		}
		return avro.SchemaNode{Type: "long", LogicalType: logical}, integer, nil
	case id == arrow.STRUCT:
		return encodeRecord(name, members(t.Arrow.(*arrow.StructType).Fields(), t.Children, a.Children))
	case t.IsList():
		item, write, err := encodeOptional(name, member{m.name, &t.Children[0], &a.Children[0]})
		item = optional(item)
		return avro.SchemaNode{Type: "array", Items: &item}, func(dst []byte, slot int) []byte {
			from, to := t.Range(a, slot)
			return appendArray(dst, from, to, write)
		}, err
	}
	return avro.SchemaNode{}, nil, fmt.Errorf("column %.80q has the type %.200s, which is not written as Avro (cast it, or publish Arrow)", m.name, t.Arrow.String())
}
