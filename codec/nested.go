package codec

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// A flatSchema lists a schema's columns, in their places, and then the members
// of its structs as further columns, named with dots. Every name is looked up in one.
type flatSchema struct {
	fields  []arrow.Field
	types   []*columnar.Type
	top     int      // how many are the schema's own columns
	members []member // for the others
	index   nameIndex
}

// A member is a child of the struct in an earlier column.
type member struct {
	parent, child int
	sparkValues   bool // it holds the numbers of a Spark vector, and has the vector's name
}

// longestPath bounds a member's name, in bytes. Each repeats those of its
// parents, so a small schema could otherwise ask for gigabytes of names.
const longestPath = 1024

func flatten(schema *columnar.Schema) *flatSchema {
	f := &flatSchema{fields: slices.Clone(schema.Fields), top: len(schema.Fields)}
	taken := map[string]bool{}
	for i, field := range schema.Fields {
		f.types, taken[field.Name] = append(f.types, &schema.Types[i]), true
	}
	for i := range f.top {
		f.addMembers(i, taken)
	}
	f.index = indexNames(f.names())
	return f
}

// addMembers lists the members of a column, depth first. One whose name is also a top-level column's is out of reach.
func (f *flatSchema) addMembers(parent int, taken map[string]bool) {
	t, prefix := f.types[parent], f.fields[parent].Name
	if t.Layout != columnar.Struct {
		return
	}
	spark := isSparkVector(t)
	for k, field := range t.Arrow.(*arrow.StructType).Fields() {
		switch {
		case spark && k == sparkValues:
			field.Name, f.fields[parent].Name = prefix, prefix+" (Spark vector)"
		case spark, field.Name == textfile.UnreadColumn, len(prefix)+len(field.Name) >= longestPath, taken[prefix+"."+field.Name]:
			continue
		default:
			field.Name = prefix + "." + field.Name
		}
		f.fields, f.types, f.members = append(f.fields, field), append(f.types, &t.Children[k]), append(f.members, member{parent, k, spark})
		f.addMembers(len(f.fields)-1, taken)
	}
}

func (f *flatSchema) names() []string {
	names := make([]string, len(f.fields))
	for i, field := range f.fields {
		names[i] = field.Name
	}
	return names
}

// isSparkValues reports whether a column holds the numbers of a Spark vector.
func (f *flatSchema) isSparkValues(column int) bool {
	return column >= f.top && f.members[column-f.top].sparkValues
}

// columns returns a record's columns and their members. A member is null wherever its parent is.
func (f *flatSchema) columns(r columnar.Record) []columnar.Array {
	columns := slices.Clip(r.Columns)
	for _, m := range f.members {
		parent := &columns[m.parent]
		a := parent.Children[m.child]
		if m.sparkValues {
			a = denseOnly(f.types[m.parent], parent)
		}
		if parent.Nulls > 0 && a.Nulls < a.Len {
			a.Valid = slices.Clone(a.Valid)
			for i := range a.Len {
				if parent.IsNull(i) {
					a.SetNull(i)
				}
			}
		}
		columns = append(columns, a)
	}
	return columns
}

// upTo is columns for a caller that needs none past the given one.
func (f *flatSchema) upTo(r columnar.Record, last int) []columnar.Array {
	if last < f.top {
		return r.Columns
	}
	return f.columns(r)
}

// nestColumns puts the changed members among columns back into their structs, and returns the top-level columns.
func (f *flatSchema) nestColumns(columns []columnar.Array, changed []int) []columnar.Array {
	f.eachChanged(changed, func(column int, m member, first bool) {
		parent := &columns[m.parent]
		if first {
			parent.Children = slices.Clone(parent.Children)
		}
		parent.Children[m.child] = columns[column]
	})
	return columns[:f.top]
}

// nestFields is nestColumns for their fields. A changed member may be null, as it is under a null parent.
func (f *flatSchema) nestFields(schema *columnar.Schema, fields []arrow.Field, changed []int) []arrow.Field {
	children := map[int][]arrow.Field{}
	settle := func(column int) arrow.Field {
		if own := children[column]; own != nil {
			fields[column].Type = arrow.StructOf(own...)
		}
		return fields[column]
	}
	f.eachChanged(changed, func(column int, m member, first bool) {
		if first {
			children[m.parent] = f.types[m.parent].Arrow.(*arrow.StructType).Fields()
		}
		field := settle(column)
		field.Name, field.Nullable = children[m.parent][m.child].Name, field.Nullable || f.mayBeNull(m.parent)
		children[m.parent][m.child] = field
	})
	for i := range f.top {
		settle(i)
		fields[i].Name = schema.Fields[i].Name
	}
	return fields[:f.top]
}

func (f *flatSchema) mayBeNull(column int) bool {
	return f.fields[column].Nullable || column >= f.top && f.mayBeNull(f.members[column-f.top].parent)
}

// eachChanged visits the changed members and those that hold them, children
// before parents, and says which is the first of its parent's.
func (f *flatSchema) eachChanged(changed []int, visit func(column int, m member, first bool)) {
	if len(f.members) == 0 {
		return
	}
	marked := make([]bool, len(f.fields))
	for _, column := range changed {
		marked[column] = column >= f.top && f.types[column].Layout != columnar.Struct
	}
	for k, m := range slices.Backward(f.members) {
		if marked[f.top+k] {
			visit(f.top+k, m, !marked[m.parent])
			marked[m.parent] = true
		}
	}
}
