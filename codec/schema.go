package codec

import (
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
	mask    atomic.Pointer[mask] // likewise
	flat    func() *flatSchema
	typing  func() (func(columnar.Record) columnar.Record, error)
	rejects func() (*columnar.Schema, error)
}

func memoOf(schema *columnar.Schema) *memo {
	if schema.Memo.Load() == nil {
		schema.Memo.CompareAndSwap(nil, &memo{
			flat:    sync.OnceValue(func() *flatSchema { return flatten(schema) }),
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
	return schema.Reshape(append(fields, arrow.Field{Name: errorColumn, Type: arrow.BinaryTypes.String, Nullable: true}))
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
