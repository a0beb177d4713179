package codec

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

// Spark stores a vector as a struct of these members. Its type is 1 if it is dense.
var sparkMembers = []string{"type", "size", "indices", "values"}

const (
	sparkType   = 0
	sparkValues = 3
	sparkDense  = 1
)

func isSparkVector(t *columnar.Type) bool {
	named := func(f arrow.Field, name string) bool { return f.Name == name }
	return slices.EqualFunc(t.Arrow.(*arrow.StructType).Fields(), sparkMembers, named) &&
		arrow.IsInteger(t.Children[sparkType].Arrow.ID()) && t.Children[sparkValues].Layout == columnar.List
}

// denseOnly returns the values of Spark vectors, with none for a sparse one,
// lest those that it has be taken for the whole vector.
func denseOnly(t *columnar.Type, vectors *columnar.Array) columnar.Array {
	list, values := &t.Children[sparkValues], vectors.Children[sparkValues]
	kinds := make([]float64, vectors.Len)
	widen(kinds, t.Children[sparkType].Arrow.ID(), &vectors.Children[sparkType], 0)
	dense := values
	dense.Valid = slices.Clone(values.Valid)
	for i, kind := range kinds {
		if kind != sparkDense && !vectors.IsNull(i) {
			dense.SetNull(i)
		}
	}
	if dense.Nulls > values.Nulls {
		dense, _ = columnar.Cast(list, dense, list) // it empties the null lists, and a part cannot overflow
		dense.Valid, dense.Nulls = values.Valid, values.Nulls
	}
	return dense
}
