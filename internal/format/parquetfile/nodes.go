package parquetfile

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/format/columnar"
)

// What Parquet says of a column beyond its Arrow type is kept in the field's
// metadata: as Arrow's extension type where there is one, and otherwise under logicalKey.
const (
	logicalKey = "otstream.parquet"
	fieldIDKey = "PARQUET:field_id"
	int96Name  = "int96"
)

type annotation struct {
	key, name string
	logical   schema.LogicalType
}

var annotations = []annotation{
	{ipc.ExtensionTypeKeyName, "arrow.json", schema.JSONLogicalType{}},
	{ipc.ExtensionTypeKeyName, "arrow.uuid", schema.UUIDLogicalType{}},
	{logicalKey, "enum", schema.EnumLogicalType{}},
	{logicalKey, "bson", schema.BSONLogicalType{}},
	{logicalKey, "interval", schema.IntervalLogicalType{}},
	{logicalKey, "utc", schema.NewTimeLogicalType(true, schema.TimeUnitMillis)},
	{logicalKey, "utc", schema.NewTimeLogicalType(true, schema.TimeUnitMicros)},
	{logicalKey, "utc", schema.NewTimeLogicalType(true, schema.TimeUnitNanos)},
}

// metadataOf returns what a node says beyond its Arrow type.
func metadataOf(node schema.Node) map[string]string {
	metadata := map[string]string{}
	if node.FieldID() >= 0 {
		metadata[fieldIDKey] = strconv.Itoa(int(node.FieldID()))
	}
	if isInt96(node) {
		metadata[logicalKey] = int96Name
	}
	if i := slices.IndexFunc(annotations, func(a annotation) bool { return a.logical.Equals(node.LogicalType()) }); i >= 0 {
		if metadata[annotations[i].key] = annotations[i].name; annotations[i].key == ipc.ExtensionTypeKeyName {
			metadata[ipc.ExtensionMetadataKeyName] = ""
		}
	}
	return metadata
}

func isInt96(node schema.Node) bool {
	leaf, ok := node.(*schema.PrimitiveNode)
	return ok && leaf.PhysicalType() == parquet.Types.Int96
}

// nodeFor returns the node as which a field is written. The library's own choice
// would lose the annotations, and let every list's elements be null.
func nodeFor(f arrow.Field) (_ schema.Node, err error) {
	repetition, id := parquet.Repetitions.Required, int32(-1)
	if f.Nullable || f.Type.ID() == arrow.NULL {
		repetition = parquet.Repetitions.Optional
	}
	text, _ := f.Metadata.GetValue(fieldIDKey)
	if n, err := strconv.ParseInt(text, 10, 32); err == nil {
		id = int32(n)
	}
	var children []arrow.Field
	var logical schema.LogicalType
	repeated := ""
	switch typ := f.Type.(type) {
	case *arrow.DictionaryType:
		f.Type = typ.ValueType
		return nodeFor(f)
	case *arrow.MapType:
		children, logical, repeated = []arrow.Field{typ.KeyField(), typ.ItemField()}, schema.MapLogicalType{}, "key_value"
		children[0].Name, children[0].Nullable, children[1].Name = "key", false, "value"
	case arrow.ListLikeType:
		children, logical, repeated = []arrow.Field{typ.ElemField()}, schema.NewListLogicalType(), "list"
		children[0].Name = "element"
	case *arrow.StructType:
		children = typ.Fields()
	}
	if len(children) == 0 {
		return leafFor(f, repetition, id)
	}
	nodes := make(schema.FieldList, len(children))
	for i, child := range children {
		if nodes[i], err = nodeFor(child); err != nil {
			return nil, err
		}
	}
	if repeated != "" {
		nodes = schema.FieldList{schema.Must(schema.NewGroupNode(repeated, parquet.Repetitions.Repeated, nodes, -1))}
	}
	return schema.NewGroupNodeLogical(f.Name, repetition, nodes, logical, id)
}

func leafFor(f arrow.Field, repetition parquet.Repetition, id int32) (schema.Node, error) {
	alone := arrow.NewSchema([]arrow.Field{{Name: f.Name, Type: parquetType(f.Type), Nullable: true}}, nil)
	usual, err := pqarrow.ToParquet(alone, nil, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	leaf := usual.Column(0)
	logical, physical := leaf.LogicalType(), leaf.PhysicalType()
	stated, _ := f.Metadata.GetValue(logicalKey)
	if time, isTime := logical.(*schema.TimeLogicalType); isTime {
		logical = schema.NewTimeLogicalType(stated == "utc", time.TimeUnit())
	} else if stated == int96Name && columnar.Plain(f.Type).ID() == arrow.TIMESTAMP {
		logical, physical = schema.NoLogicalType{}, parquet.Types.Int96
	} else if arrow.IsBinaryLike(alone.Field(0).Type.ID()) || alone.Field(0).Type.ID() == arrow.FIXED_SIZE_BINARY {
		for _, a := range annotations {
			if name, _ := f.Metadata.GetValue(a.key); name == a.name && a.logical.IsApplicable(physical, int32(leaf.TypeLength())) {
				logical = a.logical
			}
		}
	}
	return schema.NewPrimitiveNodeLogical(f.Name, repetition, logical, physical, cmp.Or(leaf.TypeLength(), -1), id)
}

// readable returns a node with the same levels and bytes that the library reads rightly:
// JSON as text, INT96 as its bytes, and old lists of two levels as lists of three.
func readable(node schema.Node, repetition parquet.Repetition) schema.Node {
	name, id := node.Name(), node.FieldID()
	if leaf, ok := node.(*schema.PrimitiveNode); ok {
		logical, physical, length := leaf.LogicalType(), leaf.PhysicalType(), leaf.TypeLength()
		switch {
		case isInt96(leaf):
			physical, length = parquet.Types.FixedLenByteArray, parquet.Int96SizeBytes
		case logical.Equals(schema.JSONLogicalType{}):
			logical = schema.StringLogicalType{}
		}
		return schema.Must(schema.NewPrimitiveNodeLogical(name, repetition, logical, physical, length, id))
	}
	group := node.(*schema.GroupNode)
	children := make(schema.FieldList, group.NumFields())
	for i := range children {
		if child := group.Field(i); isTwoLevelList(group) {
			element := schema.FieldList{readable(child, parquet.Repetitions.Required)}
			children[i] = schema.Must(schema.NewGroupNode("list", parquet.Repetitions.Repeated, element, -1))
		} else {
			children[i] = readable(child, child.RepetitionType())
		}
	}
	if logical := group.LogicalType(); logical.IsNested() {
		return schema.Must(schema.NewGroupNodeLogical(name, repetition, children, logical, id))
	}
	return schema.Must(schema.NewGroupNode(name, repetition, children, id))
}

// isTwoLevelList reports whether a list's repeated child is itself the element, by
// the rules for backward compatibility in LogicalTypes.md of apache/parquet-format.
func isTwoLevelList(list *schema.GroupNode) bool {
	if !list.LogicalType().Equals(schema.NewListLogicalType()) || list.NumFields() != 1 || list.Field(0).RepetitionType() != parquet.Repetitions.Repeated {
		return false
	}
	inner, isGroup := list.Field(0).(*schema.GroupNode)
	if !isGroup || inner.NumFields() != 1 {
		return true
	}
	return inner.Field(0).RepetitionType() == parquet.Repetitions.Repeated || inner.Name() == "array" || inner.Name() == list.Name()+"_tuple"
}
