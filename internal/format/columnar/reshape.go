package columnar

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// Reshape returns a schema with other fields and s's metadata.
func (s *Schema) Reshape(fields []arrow.Field) (*Schema, error) {
	metadata := s.Arrow.Metadata()
	if i := metadata.FindKey("pandas"); i >= 0 {
		values := slices.Clone(metadata.Values())
		values[i] = retypePandas(values[i], s.Fields, fields)
		metadata = arrow.NewMetadata(metadata.Keys(), values)
	}
	return NewSchema(arrow.NewSchema(fields, &metadata))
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
