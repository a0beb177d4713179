package textfile

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

// A column of JSON objects is yielded as a struct. Its first member, named
// UnreadColumn, is the text as it came, and the others are the keys' cells.

// A column that goes past one of these stays text. Every key costs memory in every
// row, which objects that serve as dictionaries would otherwise multiply.
const (
	mostNestedKeys = 4096 // in a file
	mostDepth      = 16
)

// objectProfile counts what the members of a column's objects could be.
type objectProfile struct {
	objects int
	names   []string
	members map[string]*profile
}

// addObject counts a cell's members if it is an object, and reports false past a limit. keys counts those of the file.
func (p *profile) addObject(s *Spelling, cell string, depth int, keys *int) bool {
	members, ok := splitObject(nil, cell)
	if !ok {
		return true
	}
	o := &p.object
	if o.objects++; o.members == nil {
		o.members = map[string]*profile{}
	}
	for ; len(members) > 0; members = members[2:] {
		member := o.members[members[0]]
		if member == nil {
			if *keys++; *keys > mostNestedKeys || depth > mostDepth {
				return false
			}
			name := strings.Clone(members[0])
			member = &profile{}
			o.names, o.members[name] = append(o.names, name), member
		}
		if member.add(s, members[1]); !member.addObject(s, members[1], depth+1, keys) {
			return false
		}
	}
	return true
}

// field describes a column, given how to decide a spelling.
func (p *profile) field(name string, spell func(*profile) Spelling) arrow.Field {
	s := spell(p)
	if p.tooLarge || len(p.object.names) == 0 || 2*p.object.objects <= p.filled {
		return s.field(name)
	}
	s.Kind, s.Irregular = Object, p.object.objects < p.filled
	fields := []arrow.Field{s.field(UnreadColumn)}
	for _, name := range p.object.names {
		fields = append(fields, p.object.members[name].field(name, spell))
	}
	return arrow.Field{Name: name, Type: arrow.StructOf(fields...), Nullable: true}
}

// objectFields returns the members of a column of objects and the spelling of its text, or nil for any other column.
func objectFields(f arrow.Field) ([]arrow.Field, *Spelling) {
	if t, ok := f.Type.(*arrow.StructType); ok && t.NumFields() > 1 {
		if s := SpellingOf(t.Field(0)); s != nil && s.Kind == Object {
			return t.Fields(), s
		}
	}
	return nil, nil
}

// openObjects returns a column of cells in the form that its field has. Of repeated keys the last counts.
func openObjects(f arrow.Field, text columnar.Array) columnar.Array {
	t, ok := f.Type.(*arrow.StructType)
	if !ok {
		return text
	}
	places := map[string]int{}
	for k, member := range t.Fields()[1:] {
		places[member.Name] = k
	}
	columns, values, cell := make([]columnar.Strings, len(places)), make([]string, len(places)), cells(&text)
	var members []string
	for i := range text.Len {
		clear(values)
		members, ok = splitObject(members[:0], cell(i))
		for k := 0; ok && k < len(members); k += 2 {
			values[places[members[k]]] = members[k+1]
		}
		for k, value := range values {
			appendCell(&columns[k], value)
		}
	}
	out := columnar.Array{Len: text.Len, Children: []columnar.Array{text}}
	for k := range columns {
		out.Children = append(out.Children, openObjects(t.Field(k+1), columns[k].Array()))
	}
	return out
}

// isMapped reports whether a column that came as text has been replaced by numbers, or some member of it has.
func isMapped(f arrow.Field) bool {
	if members, _ := objectFields(f); members != nil {
		return slices.ContainsFunc(members, isMapped)
	}
	return SpellingOf(f) == nil
}

// closeObjects returns the text of a column of objects, with the values of its mapped members in place of those that came.
func closeObjects(f arrow.Field, t *columnar.Type, a *columnar.Array) columnar.Array {
	if !isMapped(f) {
		return a.Children[0]
	}
	fields, _ := objectFields(f)
	var names []string
	values := map[string]func(i int) string{}
	for k, member := range fields {
		if !isMapped(member) {
			continue
		}
		names = append(names, member.Name)
		if inner, _ := objectFields(member); inner != nil {
			values[member.Name] = cells(new(closeObjects(member, &t.Children[k], &a.Children[k])))
		} else {
			format := asJSON(&t.Children[k], &a.Children[k])
			values[member.Name] = func(i int) string { return string(format(nil, i)) }
		}
	}
	var out columnar.Strings
	cell := cells(&a.Children[0])
	for i := range a.Len {
		appendCell(&out, replaceMembers(cell(i), names, func(name string) string {
			if value := values[name]; value != nil {
				return value(i)
			}
			return ""
		}))
	}
	return out.Array()
}

// replaceMembers returns an object with the values that value gives, where those are not empty.
// Of the names that it lacks, those whose value is not null come last.
func replaceMembers(object string, names []string, value func(name string) string) string {
	members, ok := splitObject(nil, object)
	if !ok {
		members = nil
	}
	has := map[string]bool{}
	for k := 0; k < len(members); k += 2 {
		if v := value(members[k]); v != "" {
			members[k+1], has[members[k]] = v, true
		}
	}
	for _, name := range names {
		if has[name] {
			continue
		}
		if v := value(name); v != "" && v != "null" {
			members = append(members, name, v)
		}
	}
	if len(members) == 0 {
		return object
	}
	text := []byte{'{'}
	for k := 0; k < len(members); k += 2 {
		text = append(append(append(appendQuoted(text, members[k]), ':'), members[k+1]...), ',')
	}
	return string(text[:len(text)-1]) + "}"
}

// CloseObjects returns r with its columns of objects as JSON text again: all of them, or those that neither
// hold a mapped feature nor are named in open.
func CloseObjects(r columnar.Record, all bool, open ...string) (_ columnar.Record, err error) {
	var fields []arrow.Field
	for i, f := range r.Schema.Fields {
		if _, s := objectFields(f); s != nil && (all || !isMapped(f) && !slices.Contains(open, f.Name)) {
			if fields == nil {
				fields, r.Columns = r.Schema.Arrow.Fields(), slices.Clone(r.Columns)
			}
			s.Kind, s.Irregular = Text, false
			fields[i], r.Columns[i] = s.field(f.Name), closeObjects(f, &r.Schema.Types[i], &r.Columns[i])
		}
	}
	if fields != nil {
		r.Schema, err = r.Schema.Reshape(fields)
	}
	return r, err
}

// typedObject is Spelling.Typed for a column of objects. If some of its cells are no objects, they are kept in UnreadColumn.
func typedObject(name string, members []arrow.Field, s *Spelling) (arrow.Field, func(*columnar.Array) columnar.Array) {
	converters := make([]func(*columnar.Array) columnar.Array, len(members))
	for k := 1; k < len(members); k++ {
		members[k], converters[k] = typedField(members[k])
	}
	if members[0].Metadata = (arrow.Metadata{}); !s.Irregular {
		members = members[1:]
	}
	return arrow.Field{Name: name, Type: arrow.StructOf(members...), Nullable: true}, func(a *columnar.Array) columnar.Array {
		out, cell := columnar.Array{Len: a.Len}, cells(&a.Children[0])
		var others columnar.Strings
		for i := range a.Len {
			text := cell(i)
			if strings.HasPrefix(text, "{") {
				text = ""
			} else if s.isMissing(s.content(text), '.') {
				text = ""
				out.SetNull(i)
			}
			appendCell(&others, text)
		}
		if s.Irregular {
			out.Children = append(out.Children, others.Array())
		}
		for k := 1; k < len(converters); k++ {
			out.Children = append(out.Children, converters[k](&a.Children[k]))
		}
		return out
	}
}
