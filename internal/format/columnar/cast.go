package columnar

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
)

// Plain returns the type with the same values in its simplest layout: without
// dictionaries, views or 64-bit offsets.
func Plain(typ arrow.DataType) arrow.DataType {
	field := func(f arrow.Field) arrow.Field {
		f.Type = Plain(f.Type)
		return f
	}
	switch typ := typ.(type) {
	case *arrow.DictionaryType:
		return Plain(typ.ValueType)
	case *arrow.LargeStringType, *arrow.StringViewType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.MapType:
		return arrow.MapOf(Plain(typ.KeyType()), Plain(typ.ItemType()))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(typ.Len(), field(typ.ElemField()))
	case arrow.ListLikeType:
		return arrow.ListOfField(field(typ.ElemField()))
	case *arrow.StructType:
		fields := typ.Fields()
		for i := range fields {
			fields[i] = field(fields[i])
		}
		return arrow.StructOf(fields...)
	}
	return typ
}

// Cast returns a's values in another layout. It fails unless the two types
// hold the same kind of value; a column of the null type can become any other.
func Cast(from *Type, a Array, to *Type) (_ Array, err error) {
	switch {
	case from.Layout == Null:
		return nulls(to, a.Len), nil
	case from.Layout == Dictionary && to.Layout == Dictionary:
		return castIndices(from, a, to)
	case from.Layout == Dictionary:
		if a, err = lookUp(from, a); err != nil {
			return Array{}, err
		}
		return Cast(&from.Children[0], a, to)
	case from.Layout <= View && sameValues(from.Arrow, to.Arrow):
		return a, nil
	case (from.Layout == Bytes || from.Layout == View) && to.Layout == Bytes && Plain(from.Arrow) == Plain(to.Arrow):
		return castText(from, a, to)
	case from.Layout == Bytes && to.Layout == View && Plain(from.Arrow) == Plain(to.Arrow):
		views := Array{Len: a.Len, Nulls: a.Nulls, Valid: a.Valid}
		err := gatherViews(from, &views, []Span{whole(&a)})
		return views, err
	case from.Layout == Fixed && from.Arrow.ID() == arrow.DATE32 && to.Arrow.ID() == arrow.DATE64:
		const millisPerDay = 86400e3
		millis := make([]int64, a.Len)
		for i, day := range arrow.GetData[int32](a.Values)[:a.Len] {
			millis[i] = int64(day) * millisPerDay
		}
		a.Values = arrow.GetBytes(millis)
		return a, nil
	case (from.Layout == List || from.Layout == FixedList) && to.Layout == List:
		return castList(from, a, to)
	case from.Layout == List && to.Layout == FixedList:
		return castFixedList(from, a, to)
	case from.Layout == FixedList && to.Layout == FixedList && from.Width == to.Width,
		from.Layout == Struct && to.Layout == Struct && sameNames(from, to):
		return castChildren(from, a, to)
	}
	return Array{}, fmt.Errorf("%v is not %v", from.Arrow, to.Arrow)
}

// sameValues reports whether two flat types differ at most in what Parquet
// does not record: an instant's time zone, or that an integer is a duration.
func sameValues(a, b arrow.DataType) bool {
	x, isTime := a.(*arrow.TimestampType)
	if y, ok := b.(*arrow.TimestampType); ok && isTime {
		return x.Unit == y.Unit
	}
	return arrow.TypeEqual(a, b) ||
		a.ID() == arrow.INT64 && b.ID() == arrow.DURATION || a.ID() == arrow.DURATION && b.ID() == arrow.INT64
}

func sameNames(a, b *Type) bool {
	x, y := a.Arrow.(*arrow.StructType), b.Arrow.(*arrow.StructType)
	for i := range min(x.NumFields(), y.NumFields()) {
		if x.Field(i).Name != y.Field(i).Name {
			return false
		}
	}
	return x.NumFields() == y.NumFields()
}

// nulls returns n nulls.
func nulls(t *Type, n int) Array {
	a := empty(t)
	a.Len, a.Nulls = n, n
	if t.Layout != Null && n > 0 {
		a.Valid = make([]byte, bitmapBytes(n))
	}
	switch t.Layout {
	case Bits:
		a.Values = a.Valid
	case Fixed, Dictionary:
		a.Values = make([]byte, n*t.Width)
	case Bytes, List:
		a.Values = make([]byte, (n+1)*t.Width)
	case View:
		a.Values = make([]byte, n*viewBytes)
	case FixedList:
		a.Children[0] = nulls(&t.Children[0], n*t.Width)
	case Struct:
		for i := range a.Children {
			a.Children[i] = nulls(&t.Children[i], n)
		}
	}
	return a
}

func castChildren(from *Type, a Array, to *Type) (_ Array, err error) {
	children := make([]Array, len(a.Children))
	for i, child := range a.Children {
		if children[i], err = Cast(&from.Children[i], child, &to.Children[i]); err != nil {
			return Array{}, err
		}
	}
	a.Children = children
	return a, nil
}

func castIndices(from *Type, a Array, to *Type) (Array, error) {
	if from.capacity != to.capacity || from.Width != to.Width {
		if a.Children[0].Len > to.capacity {
			return Array{}, fmt.Errorf("%v cannot index %d values", to.Arrow, a.Children[0].Len)
		}
		var indices []byte
		for i := range a.Len {
			indices = to.AppendIndex(indices, from.Index(&a, i))
		}
		a.Values = indices
	}
	return castChildren(from, a, to)
}

// lookUp replaces a dictionary's indices with the values that they stand for.
func lookUp(t *Type, a Array) (Array, error) {
	null := nulls(&t.Children[0], 1)
	spans := make([]Span, a.Len)
	for i := range spans {
		if spans[i] = whole(&null); !a.IsNull(i) {
			index := t.Index(&a, i)
			spans[i] = Span{&a.Children[0], index, index + 1}
		}
	}
	return Gather(&t.Children[0], spans)
}

func castText(from *Type, a Array, to *Type) (Array, error) {
	offsets := to.AppendIndex(nil, 0)
	var data []byte
	for i := range a.Len {
		if !a.IsNull(i) {
			data = append(data, from.Value(&a, i)...)
		}
		if len(data) > math.MaxInt32 {
			return Array{}, errOverflow
		}
		offsets = to.AppendIndex(offsets, len(data))
	}
	a.Values, a.Data = offsets, [][]byte{data}
	return a, nil
}

// castList also empties the null lists, as Parquet requires.
func castList(from *Type, a Array, to *Type) (Array, error) {
	offsets, total := to.AppendIndex(nil, 0), 0
	var spans []Span
	for i := range a.Len {
		if !a.IsNull(i) {
			start, end := from.Range(&a, i)
			spans = appendSpan(spans, Span{&a.Children[0], start, end})
			total += end - start
		}
		offsets = to.AppendIndex(offsets, total)
	}
	values, err := Gather(&from.Children[0], spans)
	if err != nil {
		return Array{}, err
	}
	a.Values, a.Children = offsets, []Array{values}
	return castChildren(from, a, to)
}

func castFixedList(from *Type, a Array, to *Type) (Array, error) {
	var null Array
	if a.Nulls > 0 {
		null = nulls(&from.Children[0], to.Width)
	}
	var spans []Span
	for i := range a.Len {
		start, end := from.Range(&a, i)
		switch {
		case a.IsNull(i):
			spans = append(spans, whole(&null))
		case end-start != to.Width:
			return Array{}, fmt.Errorf("a list of %d values is not %v", end-start, to.Arrow)
		default:
			spans = appendSpan(spans, Span{&a.Children[0], start, end})
		}
	}
	values, err := Gather(&from.Children[0], spans)
	if err != nil {
		return Array{}, err
	}
	a.Values, a.Children = nil, []Array{values}
	return castChildren(from, a, to)
}

// Cast casts each column of r to its type in schema.
func (r Record) Cast(schema *Schema) (_ Record, err error) {
	out := Record{Schema: schema, Rows: r.Rows, Columns: make([]Array, len(r.Columns))}
	for i, column := range r.Columns {
		if out.Columns[i], err = Cast(&r.Schema.Types[i], column, &schema.Types[i]); err != nil {
			return out, fmt.Errorf("column %q: %w", schema.Fields[i].Name, err)
		}
	}
	return out, nil
}
