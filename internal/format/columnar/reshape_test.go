package columnar

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
)

func TestPandasLearnsThatIntegersBecameFloats(t *testing.T) {
	i64, f64 := arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float64
	got := retypePandas(`{"columns": [{"field_name": "n", "numpy_type": "Int64"}, {"field_name": "id", "numpy_type": "Int64"}], "stop": 9007199254740993}`,
		[]arrow.Field{{Name: "n", Type: i64}, {Name: "id", Type: i64}}, []arrow.Field{{Name: "n", Type: f64}, {Name: "id", Type: i64}})
	if want := `{"columns":[{"field_name":"n","numpy_type":"float64","pandas_type":"float64"},{"field_name":"id","numpy_type":"Int64"}],"stop":9007199254740993}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSparksSchemaFollowsTheColumns(t *testing.T) {
	const old = `{"type":"struct","fields":[{"name":"s","type":{"type":"struct","fields":[` +
		`{"name":"n","type":"integer","nullable":false,"metadata":{"unit":"V"}}]},"nullable":false,"metadata":{}}]}`
	holding := func(typ arrow.DataType) arrow.Field {
		return arrow.Field{Name: "s", Type: arrow.StructOf(arrow.Field{Name: "n", Type: typ})}
	}
	before := []arrow.Field{holding(arrow.PrimitiveTypes.Int32)}
	got, _ := retypeSpark(old, before, []arrow.Field{holding(arrow.PrimitiveTypes.Float64), {Name: "raw", Type: arrow.PrimitiveTypes.Int32}})
	const want = `{"fields":[{"metadata":{},"name":"s","nullable":false,"type":{"fields":[{"metadata":{"unit":"V"},"name":"n","nullable":false,"type":"double"}],` +
		`"type":"struct"}},{"metadata":{},"name":"raw","nullable":false,"type":"integer"}],"type":"struct"}`
	if got != want {
		t.Errorf("got %s", got)
	}
	if _, ok := retypeSpark(old, before, []arrow.Field{holding(arrow.FixedWidthTypes.Float16)}); ok {
		t.Error("it described a type that Spark lacks")
	}
}
