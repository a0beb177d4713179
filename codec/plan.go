package codec

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// plan says where one schema keeps given features and their label. It is
// worked out once and remembered by the schema.
type plan struct {
	features Features
	label    string

	dims         int
	sites        []site
	byColumn     []*site // in the order of their columns
	single       bool    // every feature is a float32
	hasText      bool    // some feature has to be parsed
	labelColumn  int     // or -1
	unreadColumn int     // or -1; see textfile.UnreadColumn

	output      *columnar.Schema
	outputBytes int     // of one row's mapped features
	overflow    float64 // the least magnitude that some feature's output type cannot hold

	audited atomic.Pointer[auditedSchema] // the last one asked for
	keys    atomic.Pointer[keySite]       // likewise
}

// site is a feature's place in the batch and in the matrix.
type site struct {
	Column
	column, dim int
	text        *textfile.Spelling // nil unless it has to be parsed, to the types below
	list        *columnar.Type     // of a vector, in and out
	number      arrow.Type         // of the scalar, or of the list's elements
}

// outputNumber returns the type in which mapped values are written.
func (s *site) outputNumber() arrow.Type {
	if s.number == arrow.FLOAT32 || s.number == arrow.FLOAT16 {
		return s.number
	}
	return arrow.FLOAT64
}

// outputBytes returns the size of one row's mapped values.
func (s *site) outputBytes() int {
	size, _ := floatFormat(s.outputNumber())
	return size * s.dims()
}

// outputColumn returns a feature's place in the output, which lacks the unread column.
func (p *plan) outputColumn(s *site) int {
	if p.unreadColumn >= 0 && s.column > p.unreadColumn {
		return s.column - 1
	}
	return s.column
}

func planFor(schema *columnar.Schema, features Features, label string) (_ *plan, err error) {
	remembered := &memoOf(schema).plan
	if p := remembered.Load(); p != nil && p.label == label && p.features.Equal(features) {
		return p, nil
	}
	p := &plan{features: slices.Clone(features), label: label, labelColumn: -1, unreadColumn: -1, overflow: math.Inf(1)}
	index := indexNames(columnNames(schema))
	if err := p.findFeatures(schema, index); err != nil {
		return nil, err
	}
	for i := range p.sites {
		p.byColumn = append(p.byColumn, &p.sites[i])
	}
	slices.SortFunc(p.byColumn, func(a, b *site) int { return a.column - b.column })
	p.single = !slices.ContainsFunc(p.sites, func(s site) bool { return s.number != arrow.FLOAT32 })
	if label != "" {
		if p.labelColumn, err = index.find(label); err != nil {
			return nil, err
		}
		if p.labelColumn >= 0 && !canLabel(&schema.Types[p.labelColumn]) {
			return nil, fmt.Errorf("the label column %q has the type %.200s: labels are text, numbers or booleans",
				label, schema.Fields[p.labelColumn].Type.String())
		}
	}
	if p.output, err = p.outputSchema(schema); err != nil {
		return nil, err
	}
	remembered.Store(p)
	return p, nil
}

func (p *plan) findFeatures(schema *columnar.Schema, index nameIndex) error {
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
		s, err := newSite(c, &schema.Types[i], textfile.SpellingOf(schema.Fields[i]))
		if err != nil {
			return err
		}
		s.column, s.dim = i, p.dims
		_, overflow := floatFormat(s.outputNumber())
		p.sites, p.dims, p.hasText = append(p.sites, s), p.dims+c.dims(), p.hasText || s.text != nil
		p.outputBytes, p.overflow = p.outputBytes+s.outputBytes(), min(p.overflow, overflow)
	}
	if len(absent) > 0 {
		return fmt.Errorf("missing column %s (the batch has %s)", listNames(absent), listNames(columnNames(schema)))
	}
	for _, i := range index.exact[textfile.UnreadColumn] {
		if s := textfile.SpellingOf(schema.Fields[i]); s != nil && s.Kind == textfile.Unread && !taken[i] {
			p.unreadColumn = i
		}
	}
	return nil
}

// plainList is the layout of vectors that came as text, or only as nulls.
var plainList = columnar.Type{Layout: columnar.List, Width: 4}

func newSite(c Column, t *columnar.Type, text *textfile.Spelling) (site, error) {
	if text != nil {
		if text.Ambiguous {
			return site{}, fmt.Errorf("column %q has only numbers such as 1,234 or 1.234, "+
				"which do not show their decimal mark (give it with --decimal)", c.Name)
		}
		return site{Column: c, text: text, list: &plainList, number: arrow.FLOAT64}, nil
	}
	s, number := site{Column: c, list: &plainList}, t
	if c.Width > 0 && t.IsList() {
		s.list, number = t, &t.Children[0]
	}
	s.number = number.Arrow.ID()
	numeric := number.IsFloat() || arrow.IsInteger(s.number)
	switch {
	case t.Layout == columnar.Null: // how Python types a column of only None
		return s, nil
	case !numeric && s.number != arrow.NULL, c.Width > 0 && !t.IsList(), t.Layout == columnar.FixedList && t.Width != c.Width:
		return s, fmt.Errorf("column %q has the type %.200s, but should hold %s", c.Name, t.Arrow.String(), shape(c.Width))
	}
	return s, nil
}

// outputSchema makes float64 the features that are not floats.
func (p *plan) outputSchema(schema *columnar.Schema) (*columnar.Schema, error) {
	fields, changed := schema.Arrow.Fields(), p.unreadColumn >= 0
	for _, s := range p.sites {
		if s.text == nil && s.number == s.outputNumber() {
			continue
		}
		f, element := &fields[s.column], arrow.Field{Name: "item", Nullable: true}
		if list, ok := f.Type.(arrow.ListLikeType); ok {
			element = list.ElemField()
		}
		element.Type = arrow.PrimitiveTypes.Float64
		if f.Type, changed = listLike(f.Type, element), true; s.Width == 0 {
			f.Type = element.Type
		}
		if s.text != nil {
			f.Metadata = arrow.Metadata{}
		}
	}
	if p.unreadColumn >= 0 {
		fields = slices.Delete(fields, p.unreadColumn, p.unreadColumn+1)
	}
	if !changed {
		return schema, nil
	}
	return schema.Reshape(fields)
}

// parse returns r's columns, with the features that are text read as numbers.
func (p *plan) parse(r columnar.Record) []columnar.Array {
	if !p.hasText {
		return r.Columns
	}
	columns := slices.Clone(r.Columns)
	for _, s := range p.sites {
		if s.text != nil {
			columns[s.column] = s.text.Floats(&r.Columns[s.column], s.Width > 0)
		}
	}
	return columns
}
