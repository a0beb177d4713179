package codec

import (
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// memo is what has been worked out about a schema.
type memo struct {
	plan    atomic.Pointer[plan] // the last one asked for
	typing  func() (func(columnar.Record) columnar.Record, error)
	rejects func() (*columnar.Schema, error)
}

func memoOf(schema *columnar.Schema) *memo {
	if schema.Memo.Load() == nil {
		schema.Memo.CompareAndSwap(nil, &memo{
			typing:  sync.OnceValues(func() (func(columnar.Record) columnar.Record, error) { return textfile.Typing(schema) }),
			rejects: sync.OnceValues(func() (*columnar.Schema, error) { return rejectsSchema(schema) }),
		})
	}
	return schema.Memo.Load().(*memo)
}

// typed gives rows from a text file their types, for a format that has them.
func typed(r columnar.Record) (columnar.Record, error) {
	convert, err := memoOf(r.Schema).typing()
	if err != nil {
		return r, err
	}
	return convert(r), nil
}

// errorColumn is added to rejected rows.
const errorColumn = "otstream_error"

// rejectsSchema adds the error column. Rows rejected once already, and sent
// in again, lose the old one.
func rejectsSchema(schema *columnar.Schema) (*columnar.Schema, error) {
	fields := slices.DeleteFunc(schema.Arrow.Fields(), func(f arrow.Field) bool { return f.Name == errorColumn })
	return reshape(schema, append(fields, arrow.Field{Name: errorColumn, Type: arrow.BinaryTypes.String, Nullable: true}))
}

// reshape returns a schema with other fields and s's metadata.
func reshape(s *columnar.Schema, fields []arrow.Field) (*columnar.Schema, error) {
	metadata := s.Arrow.Metadata()
	if i := metadata.FindKey("pandas"); i >= 0 {
		values := slices.Clone(metadata.Values())
		values[i] = retypePandas(values[i], s.Fields, fields)
		metadata = arrow.NewMetadata(metadata.Keys(), values)
	}
	return columnar.NewSchema(arrow.NewSchema(fields, &metadata))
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

// listLike returns a list of the same sort as list, with other elements.
func listLike(list arrow.DataType, element arrow.Field) arrow.DataType {
	switch list := list.(type) {
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(list.Len(), element)
	case *arrow.LargeListType:
		return arrow.LargeListOfField(element)
	}
	return arrow.ListOfField(element)
}
