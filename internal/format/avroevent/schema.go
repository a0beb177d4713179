// Package avroevent is the syntax of Avro messages, which hold one record each.
// The Avro library checks schemas. Records are read here, since it cannot say
// where a value's bytes are.
package avroevent

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/events"
)

// wire is how a type is encoded.
type wire uint8

const (
	null wire = iota
	boolean
	int32s
	int64s
	float
	double
	bytesType
	stringType
	fixed
	enum
	array
	mapType
	record
	union
)

var wires = map[string]wire{
	"null": null, "boolean": boolean, "int": int32s, "long": int64s, "float": float, "double": double, "bytes": bytesType, "string": stringType,
	"fixed": fixed, "enum": enum, "array": array, "map": mapType, "record": record, "error": record, "union": union,
}

// A node is a type of a schema.
type node struct {
	wire wire
	kind events.Kind // of its cells, unless it is a map, a record or a union
	slot uint16
	// parts holds a record's fields, a union's branches, or the items of an array or a map.
	parts []*node
	// scale is a decimal's 10^scale, and perUnit the microseconds in a timestamp's unit.
	scale   *big.Int
	perUnit int64
	source  *avro.SchemaNode
	// library returns the type as the library knows it.
	library func() (*avro.Schema, error)
}

// Syntax is the events.Syntax of one schema.
type Syntax struct {
	skip  int
	root  *node
	nodes []*node // by slot
	class string
	// recursive says that the root's type occurs within it.
	recursive bool
}

// mostDigits bounds a decimal's precision, and so the work on one. It is the most that Arrow holds.
const mostDigits = 76

// Parse returns the syntax of messages that follow a schema, and start after skip bytes.
// references holds the schemas that it needs, each after those that it needs itself.
func Parse(skip int, schema string, references []string) (*Syntax, error) {
	var cache avro.SchemaCache
	var parsed *avro.Schema
	for _, text := range append(slices.Clone(references), schema) {
		var err error
		if parsed, err = cache.Parse(text, avro.WithLaxNames(nil)); err != nil {
			return nil, err
		}
	}
	c := compiler{Syntax: Syntax{skip: skip}, named: map[string]*node{}}
	if c.root = c.compile(parsed.Root(), "", ""); c.err != nil {
		return nil, c.err
	}
	// A batch of only float32 features is mapped in float32, so its rows must agree on which are.
	slices.Sort(c.singles)
	x := c.Syntax
	x.class = "avro " + strings.Join(c.singles, " ")
	return &x, nil
}

type compiler struct {
	Syntax
	named   map[string]*node
	singles []string // the fields that hold floats
	err     error
}

func (c *compiler) compile(s *avro.SchemaNode, namespace, field string) *node {
	w, builtIn := wires[s.Type]
	if !builtIn {
		return c.resolve(s.Type, namespace)
	}
	n := &node{wire: w, slot: uint16(len(c.nodes)), source: s, library: sync.OnceValues(func() (*avro.Schema, error) {
		return s.Schema(avro.WithLaxNames(nil))
	})}
	if c.nodes = append(c.nodes, n); len(c.nodes) > math.MaxUint16 {
		c.err = fmt.Errorf("its types are %w of %d", columnar.ErrLimit, math.MaxUint16)
		return n
	}
	if w == record || w == enum || w == fixed {
		name := s.Name
		if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
			namespace, name = name[:dot], name[dot+1:]
		} else {
			namespace = s.Namespace
		}
		c.named[namespace+"."+name] = n
	}
	switch w {
	case record:
		for i := range s.Fields {
			n.parts = append(n.parts, c.compile(&s.Fields[i].Type, namespace, s.Fields[i].Name))
		}
	case union:
		for i := range s.Branches {
			n.parts = append(n.parts, c.compile(&s.Branches[i], namespace, field))
		}
	case array:
		n.parts = []*node{c.compile(s.Items, namespace, field)}
	case mapType:
		n.parts = []*node{c.compile(s.Values, namespace, field)}
	case float:
		c.singles = append(c.singles, field)
	}
	n.classify()
	return n
}

func (c *compiler) resolve(name, namespace string) *node {
	for _, full := range []string{namespace + "." + name, name, "." + name} {
		if n := c.named[full]; n != nil {
			c.recursive = c.recursive || n.slot == 0
			return n
		}
	}
	c.err = fmt.Errorf("it uses the type %.80q before defining it", name)
	return &node{}
}

// timestamps has, by logical type, the kind of a cell and how many of its units make one of the type's.
var timestamps = map[string]struct {
	kind    events.Kind
	perUnit int64
}{
	"timestamp-millis": {events.Time, 1000}, "local-timestamp-millis": {events.LocalTime, 1000},
	"timestamp-micros": {events.Time, 1}, "local-timestamp-micros": {events.LocalTime, 1},
	"timestamp-nanos": {events.NanoTime, 1}, "local-timestamp-nanos": {events.LocalNanoTime, 1},
}

// classify sets the kind. An integer with a logical type is no number, and so never a feature.
func (n *node) classify() {
	s := n.source
	n.kind = map[wire]events.Kind{
		boolean: events.Bool, int32s: events.Int, int64s: events.Int, float: events.Single, double: events.Double,
		bytesType: events.Binary, fixed: events.Binary, stringType: events.Text, enum: events.Text, array: events.Text,
		record: events.Object, mapType: events.Object,
	}[n.wire]
	switch stamp, isStamp := timestamps[s.LogicalType]; {
	case n.wire == int64s && isStamp:
		n.kind, n.perUnit = stamp.kind, stamp.perUnit
	case n.kind == events.Int && (s.LogicalType == "date" || strings.Contains(s.LogicalType, "time")):
		n.kind = events.Text
	case n.kind == events.Binary && s.LogicalType == "decimal" && 0 <= s.Scale && s.Scale <= s.Precision && s.Precision <= mostDigits:
		n.kind, n.scale = events.Decimal, powerOfTen(s.Scale)
	case n.wire == array && n.parts[0].holdsNumbers():
		n.kind = events.Vector
	}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func (n *node) isNumber() bool { return events.Int <= n.kind && n.kind <= events.Decimal }

func (n *node) hasFields() bool { return n.wire == record || n.wire == mapType }

// holdsNumbers reports whether each value is a number or a null.
func (n *node) holdsNumbers() bool {
	return n.isNumber() || n.wire == union && !slices.ContainsFunc(n.parts, func(p *node) bool { return !p.isNumber() && p.wire != null })
}

// Class implements events.Syntax.
func (x *Syntax) Class() string { return x.class }

// Extend returns the schema of records that have gained some fields. Those are null by default,
// so that it can read older output, and have an underscore for each character that Avro forbids in a name.
func (x *Syntax) Extend(added []events.Added) (string, error) {
	if x.root.wire != record || x.recursive {
		return "", errors.New("fields can be added only to an Avro record that does not contain itself")
	}
	root := *x.root.source
	root.Fields = slices.Clone(root.Fields)
	for _, f := range added {
		name := legalName(f.Name)
		if i := slices.IndexFunc(root.Fields, func(old avro.SchemaField) bool { return old.Name == name }); i >= 0 {
			if !f.Replaces {
				return "", events.Taken(name)
			}
			if old := x.root.parts[i]; old.hasFields() || slices.ContainsFunc(old.parts, (*node).hasFields) {
				return "", fmt.Errorf("--annotate cannot replace the field %q, which has fields of its own", name)
			}
			continue
		}
		value := avro.SchemaNode{Type: "double"}
		switch f.Kind {
		case events.Text:
			value = avro.SchemaNode{Type: "string"}
		case events.Vector:
			value = avro.SchemaNode{Type: "array", Items: &avro.SchemaNode{Type: "double"}}
		}
		root.Fields = append(root.Fields, optionalField(name, value))
	}
	schema, err := root.Schema(avro.WithLaxNames(nil))
	if err != nil {
		return "", err
	}
	return schema.String(), nil
}

func optional(value avro.SchemaNode) avro.SchemaNode {
	return avro.SchemaNode{Type: "union", Branches: []avro.SchemaNode{{Type: "null"}, value}}
}

func optionalField(name string, value avro.SchemaNode) avro.SchemaField {
	return avro.SchemaField{Name: name, Type: optional(value), HasDefault: true}
}

func legalName(name string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' {
			return r
		}
		return '_'
	}, name)
}
