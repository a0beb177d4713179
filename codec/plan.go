package codec

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/columnar"
)

// errorColumn is added to rejected rows.
const errorColumn = "otstream_error"

// plan says where one schema keeps given features and their label. It is
// worked out once and remembered by the schema.
type plan struct {
	features Features
	label    string

	dims        int
	sites       []site
	labelColumn int // or -1
	output      *columnar.Schema
	outputBytes int     // of one row's mapped features
	overflow    float64 // the least magnitude that some feature's output type cannot hold
	rejects     func() (*columnar.Schema, error)
}

// site is a feature's place in the batch and in the matrix.
type site struct {
	Column
	column, dim int
	list        *columnar.Type // nil for a scalar
	number      arrow.Type     // of the scalar, or of the list's elements
}

// outputNumber returns the type in which mapped values are written.
func (s *site) outputNumber() arrow.Type {
	if s.number == arrow.FLOAT32 || s.number == arrow.FLOAT16 {
		return s.number
	}
	return arrow.FLOAT64
}

func planFor(schema *columnar.Schema, features Features, label string) (*plan, error) {
	if p, ok := schema.Memo.Load().(*plan); ok && p.label == label && p.features.Equal(features) {
		return p, nil
	}
	p := &plan{features: slices.Clone(features), label: label, labelColumn: -1, output: schema, overflow: math.Inf(1)}
	p.rejects = sync.OnceValues(func() (*columnar.Schema, error) { return rejectsSchema(schema) })
	index := indexNames(columnNames(schema))
	if err := p.findFeatures(schema, index); err != nil {
		return nil, err
	}
	if label != "" {
		var err error
		if p.labelColumn, err = index.find(label); err != nil {
			return nil, err
		}
		if p.labelColumn >= 0 && !canLabel(&schema.Types[p.labelColumn]) {
			return nil, fmt.Errorf("the label column %q has the type %.200v: labels are text, numbers or booleans",
				label, schema.Fields[p.labelColumn].Type.String())
		}
	}
	schema.Memo.Store(p)
	return p, nil
}

func (p *plan) findFeatures(schema *columnar.Schema, index nameIndex) (err error) {
	fields, retyped := slices.Clone(schema.Fields), false
	var absent []string
	taken := map[int]bool{}
	for _, c := range p.features {
		i, err := index.find(c.Name)
		if err != nil {
			return err
		}
		// Of the features t and T, a column named T serves only the second.
		if i < 0 || taken[i] {
			absent = append(absent, fmt.Sprintf("%q", c.Name))
			continue
		}
		taken[i] = true
		s, err := newSite(c, &schema.Types[i])
		if err != nil {
			return err
		}
		s.column, s.dim = i, p.dims
		p.sites, p.dims = append(p.sites, s), p.dims+c.dims()
		size, overflow := floatFormat(s.outputNumber())
		p.outputBytes, p.overflow = p.outputBytes+size*c.dims(), min(p.overflow, overflow)
		if s.number != s.outputNumber() {
			fields[i].Type, retyped = asFloat64(fields[i].Type, c.Width), true
		}
	}
	if len(absent) > 0 {
		return fmt.Errorf("missing column %s (the batch has %s)", listNames(absent), listNames(columnNames(schema)))
	}
	if retyped {
		p.output, err = reshape(schema, fields)
	}
	return err
}

func newSite(c Column, t *columnar.Type) (site, error) {
	s, number := site{Column: c}, t
	if c.Width > 0 && isList(t) {
		s.list, number = t, &t.Children[0]
	}
	s.number = number.Arrow.ID()
	numeric := isFloat(number) || arrow.IsInteger(s.number)
	switch {
	case t.Layout == columnar.Null: // how Python types a column of only None
		return s, nil
	case !numeric && s.number != arrow.NULL, c.Width > 0 && !isList(t), t.Layout == columnar.FixedList && t.Width != c.Width:
		return s, fmt.Errorf("column %q has the type %.200s, but should hold %s", c.Name, t.Arrow.String(), shape(c.Width))
	}
	return s, nil
}

// asFloat64 returns the type that a column of integers or nulls is mapped to.
func asFloat64(typ arrow.DataType, width int) arrow.DataType {
	element := arrow.Field{Name: "item", Nullable: true}
	if list, ok := typ.(arrow.ListLikeType); ok {
		element = list.ElemField()
	}
	element.Type = arrow.PrimitiveTypes.Float64
	switch {
	case width == 0:
		return element.Type
	case typ.ID() == arrow.FIXED_SIZE_LIST:
		return arrow.FixedSizeListOfField(int32(width), element)
	case typ.ID() == arrow.LARGE_LIST:
		return arrow.LargeListOfField(element)
	}
	return arrow.ListOfField(element)
}

// rejectsSchema adds the error column. Rows rejected once already, and sent
// in again, lose the old one.
func rejectsSchema(schema *columnar.Schema) (*columnar.Schema, error) {
	fields := slices.DeleteFunc(slices.Clone(schema.Fields), func(f arrow.Field) bool { return f.Name == errorColumn })
	return reshape(schema, append(fields, arrow.Field{Name: errorColumn, Type: arrow.BinaryTypes.String, Nullable: true}))
}
