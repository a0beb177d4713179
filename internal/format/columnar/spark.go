package columnar

import (
	"encoding/json"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
)

// sparkKey names Spark's own schema, as JSON, in a file's metadata. Spark trusts it over the file's.
const sparkKey = "org.apache.spark.sql.parquet.row.metadata"

// sparkNames are those of the types that a feature may have, or an added column.
var sparkNames = map[arrow.Type]string{
	arrow.FLOAT64: "double", arrow.FLOAT32: "float", arrow.STRING: "string",
	arrow.INT8: "byte", arrow.INT16: "short", arrow.INT32: "integer", arrow.INT64: "long",
}

// retypeSpark returns Spark's schema for other fields, or false if it cannot say what some type is.
func retypeSpark(metadata string, before, after []arrow.Field) (string, bool) {
	text, ok := sparkType([]byte(metadata), arrow.StructOf(before...), arrow.StructOf(after...))
	return string(text), ok
}

// sparkType returns Spark's description of a type, given that of the type that it replaces, which may be nil.
func sparkType(old json.RawMessage, before, after arrow.DataType) (json.RawMessage, bool) {
	var was struct {
		Type        string
		ElementType json.RawMessage
		Fields      []map[string]json.RawMessage
	}
	_ = json.Unmarshal(old, &was) // a plain type is a string, and leaves it empty
	if old != nil && (was.Type == "udt" || arrow.TypeEqual(before, after)) {
		return old, true
	}
	var now any
	var ok bool
	switch after := after.(type) {
	case *arrow.StructType:
		from, _ := before.(*arrow.StructType)
		if ok = from != nil && len(was.Fields) == from.NumFields(); ok {
			was.Fields, ok = sparkFields(was.Fields, from, after)
		}
		now = map[string]any{"type": "struct", "fields": was.Fields}
	case *arrow.ListType:
		var element arrow.DataType
		if from, isList := before.(*arrow.ListType); isList {
			element = from.Elem()
		}
		was.ElementType, ok = sparkType(was.ElementType, element, after.Elem())
		now = map[string]any{"type": "array", "elementType": was.ElementType, "containsNull": after.ElemField().Nullable}
	case arrow.DecimalType:
		now, ok = fmt.Sprintf("decimal(%d,%d)", after.GetPrecision(), after.GetScale()), true
	default:
		now, ok = sparkNames[after.ID()]
	}
	text, err := json.Marshal(now)
	return text, ok && err == nil
}

// sparkFields describes a struct's fields.
func sparkFields(old []map[string]json.RawMessage, before, after *arrow.StructType) (fields []map[string]json.RawMessage, ok bool) {
	for _, f := range after.Fields() {
		field, from := map[string]json.RawMessage{"metadata": []byte("{}")}, arrow.DataType(nil)
		if i, known := before.FieldIdx(f.Name); known && old[i] != nil {
			field, from = old[i], before.Field(i).Type
		}
		if field["type"], ok = sparkType(field["type"], from, f.Type); !ok {
			return nil, false
		}
		field["name"], _ = json.Marshal(f.Name) // neither can fail
		field["nullable"], _ = json.Marshal(f.Nullable)
		fields = append(fields, field)
	}
	return fields, true
}
