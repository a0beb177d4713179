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

	flat *flatSchema // which the columns below count in

	dims         int
	sites        []site
	byColumn     []*site // in the order of their columns
	single       bool    // every feature is a float32
	columns      []int   // of the sites
	nested       bool    // some feature is a member of a struct
	parsed       bool    // some feature is text or a decimal
	labelColumn  int     // or -1
	unreadColumn int     // or -1; see textfile.UnreadColumn

	output      *columnar.Schema
	outputBytes int     // of one row's mapped features
	overflow    float64 // the least magnitude that some feature's output type cannot hold

	audited   atomic.Pointer[auditedSchema] // the last one asked for
	keys      atomic.Pointer[keySite]       // likewise
	columnMap atomic.Pointer[columnMap]     // likewise
}

// site is a feature's place in the batch and in the matrix.
type site struct {
	Column
	column, dim int
	text        *textfile.Spelling // nil unless it has to be parsed, to the types below
	decimal     bool               // it has to be converted, likewise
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

func planFor(schema *columnar.Schema, features Features, label string) (_ *plan, err error) {
	remembered := &memoOf(schema).plan
	if p := remembered.Load(); p != nil && p.label == label && p.features.Equal(features) {
		return p, nil
	}
	p := &plan{features: slices.Clone(features), label: label, labelColumn: -1, unreadColumn: -1, overflow: math.Inf(1)}
	p.flat = memoOf(schema).flat()
	if err := p.findFeatures(); err != nil {
		return nil, err
	}
	for i := range p.sites {
		p.byColumn = append(p.byColumn, &p.sites[i])
	}
	slices.SortFunc(p.byColumn, func(a, b *site) int { return a.column - b.column })
	p.single = !slices.ContainsFunc(p.sites, func(s site) bool { return s.number != arrow.FLOAT32 })
	if label != "" {
		if p.labelColumn, err = p.flat.index.find(label); err != nil {
			return nil, err
		}
		if p.labelColumn >= 0 && !canLabel(p.flat.types[p.labelColumn]) {
			return nil, fmt.Errorf("the label column %q has the type %.200s: labels are text, numbers or booleans",
				label, p.flat.fields[p.labelColumn].Type.String())
		}
	}
	if p.output, err = p.outputSchema(schema); err != nil {
		return nil, err
	}
	remembered.Store(p)
	return p, nil
}

func (p *plan) findFeatures() error {
	flat, index := p.flat, p.flat.index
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
		s, err := newSite(c, flat.types[i], textfile.SpellingOf(flat.fields[i]))
		if err != nil {
			return err
		}
		s.column, s.dim = i, p.dims
		_, overflow := floatFormat(s.outputNumber())
		p.sites, p.columns, p.dims = append(p.sites, s), append(p.columns, i), p.dims+c.dims()
		p.nested, p.parsed = p.nested || i >= flat.top, p.parsed || s.text != nil || s.decimal
		p.outputBytes, p.overflow = p.outputBytes+s.outputBytes(), min(p.overflow, overflow)
	}
	if len(absent) > 0 {
		return fmt.Errorf("missing column %s (the batch has %s)", listNames(absent), listNames(flat.names()))
	}
	for _, i := range index.exact[textfile.UnreadColumn] {
		if s := textfile.SpellingOf(flat.fields[i]); s != nil && s.Kind == textfile.Unread && !taken[i] {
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
	if s.number, s.decimal = number.Arrow.ID(), isDecimal(number); s.decimal {
		s.number = arrow.FLOAT64
	}
	numeric := arrow.IsFloating(s.number) || arrow.IsInteger(s.number)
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
	fields, changed := slices.Clone(p.flat.fields), p.unreadColumn >= 0
	for _, s := range p.sites {
		if s.text == nil && !s.decimal && s.number == s.outputNumber() {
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
	if fields = p.flat.nestFields(schema, fields, p.columns); p.unreadColumn >= 0 {
		fields = slices.Delete(fields, p.unreadColumn, p.unreadColumn+1)
	}
	if !changed && !p.nested {
		return schema, nil
	}
	return schema.Reshape(fields)
}

// reach returns r's columns, and their members if a feature is one.
func (p *plan) reach(r columnar.Record) []columnar.Array {
	if !p.nested {
		return r.Columns
	}
	return p.flat.columns(r)
}

// parse is reach with the features that are text or decimals read as floats.
func (p *plan) parse(r columnar.Record) []columnar.Array {
	if !p.parsed {
		return p.reach(r)
	}
	columns := slices.Clone(p.reach(r))
	for _, s := range p.sites {
		if s.text != nil {
			columns[s.column] = s.text.Floats(&columns[s.column], s.Width > 0)
		} else if s.decimal {
			columns[s.column] = decimalsAsFloats(p.flat.types[s.column], columns[s.column])
		}
	}
	return columns
}
