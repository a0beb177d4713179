package columnar

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// Reshape returns a schema with other fields and s's metadata, in which pandas' and Spark's records of the columns follow suit.
func (s *Schema) Reshape(fields []arrow.Field) (*Schema, error) {
	keys, values := slices.Clone(s.Arrow.Metadata().Keys()), slices.Clone(s.Arrow.Metadata().Values())
	if i := slices.Index(keys, "pandas"); i >= 0 {
		values[i] = retypePandas(values[i], s.Fields, fields)
	}
	if i := slices.Index(keys, sparkKey); i >= 0 {
		var ok bool
		if values[i], ok = retypeSpark(values[i], s.Fields, fields); !ok { // Spark then goes by the file's types
			keys, values = slices.Delete(keys, i, i+1), slices.Delete(values, i, i+1)
		}
	}
	out, err := NewSchema(arrow.NewSchema(fields, new(arrow.NewMetadata(keys, values))))
	if err == nil && s.Foreign != nil {
		out.Foreign = &Foreign{Fault: s.Foreign.Fault}
	}
	return out, err
}

// retypePandas updates pandas' record of the columns that became float64, since
// it would otherwise fail to read them back as integers.
func retypePandas(metadata string, before, after []arrow.Field) string {
	retyped := map[string]bool{}
	for i := range min(len(before), len(after)) {
		if after[i].Type.ID() == arrow.FLOAT64 && before[i].Type.ID() != arrow.FLOAT64 && before[i].Name == after[i].Name {
			retyped[after[i].Name] = true
		}
	}
	var all map[string]json.RawMessage
	var columns []map[string]any
	if len(retyped) == 0 || json.Unmarshal([]byte(metadata), &all) != nil || json.Unmarshal(all["columns"], &columns) != nil {
		return metadata
	}
	for _, column := range columns {
		if name, ok := column["field_name"].(string); ok && retyped[name] {
			column["pandas_type"], column["numpy_type"] = "float64", "float64"
		}
	}
	all["columns"], _ = json.Marshal(columns) // both came from JSON
	text, _ := json.Marshal(all)
	return string(text)
}
