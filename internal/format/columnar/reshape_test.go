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
