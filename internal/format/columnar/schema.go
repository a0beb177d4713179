package columnar

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// Schema is an Arrow schema with its columns' layouts and its encoding.
type Schema struct {
	Arrow  *arrow.Schema
	Fields []arrow.Field
	Types  []Type
	// Foreign is set for that of a Parquet file that stores no Arrow schema which can be read here.
	Foreign *Foreign
	// Memo holds whatever the caller has derived from the schema. Messages
	// with the same schema usually share one Schema.
	Memo atomic.Value

	frame        []byte  // as written, with dictionaries numbered by ordinal
	dictionaries []*Type // by ordinal
}

// Foreign is the Arrow schema that a Parquet file stores. It is empty if the file has none.
type Foreign struct {
	Encoded string // as in the file, while it still fits the columns
	Fault   error  // why it cannot be read
}

// ErrUnsupported is matched by the error for a column of a type that cannot be read.
var ErrUnsupported = errors.New("not supported")

// NewSchema prepares a schema, or names a column whose type is not supported.
func NewSchema(s *arrow.Schema) (*Schema, error) {
	schema, err := layOut(s)
	if err != nil {
		return nil, err
	}
	return schema, schema.encode()
}

func layOut(s *arrow.Schema) (*Schema, error) {
	schema := &Schema{Arrow: s, Fields: s.Fields(), Types: make([]Type, s.NumFields())}
	for i, f := range schema.Fields {
		if !schema.resolve(&schema.Types[i], f.Type) {
			return nil, unsupported(f.Name, f.Type.String())
		}
	}
	return schema, nil
}

func unsupported(column, typ string) error {
	return fmt.Errorf("column %.200q has the type %.200s, which is %w (cast it or leave it out)", column, typ, ErrUnsupported)
}

func (s *Schema) encode() error {
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(s.Arrow)).Close(); err != nil {
		return fmt.Errorf("encode the schema: %w", err)
	}
	s.frame = stream.Bytes()[:stream.Len()-len(endOfStream)]
	return nil
}

// Frame returns the schema as the first frame of an IPC stream.
func (s *Schema) Frame() []byte { return s.frame }

// resolve fills in t and reports whether the type is supported.
func (s *Schema) resolve(t *Type, typ arrow.DataType) bool {
	t.Arrow = typ
	var children []arrow.Field
	switch typ := typ.(type) {
	case arrow.ExtensionType:
		return s.resolve(t, typ.StorageType())
	case *arrow.NullType:
		t.Layout = Null
	case *arrow.BooleanType:
		t.Layout = Bits
	case *arrow.DictionaryType:
		t.Layout, t.Width, t.ordinal = Dictionary, typ.BitWidth()/8, len(s.dictionaries)
		t.capacity = math.MaxInt32
		if t.Width < 4 {
			t.capacity = 1 << typ.BitWidth()
			if arrow.IsSignedInteger(typ.IndexType.ID()) {
				t.capacity /= 2
			}
		}
		s.dictionaries = append(s.dictionaries, t)
		children = []arrow.Field{{Type: typ.ValueType}}
	case arrow.FixedWidthDataType:
		t.Layout, t.Width = Fixed, typ.BitWidth()/8
	case *arrow.StringViewType, *arrow.BinaryViewType:
		t.Layout = View
	case *arrow.StringType, *arrow.BinaryType:
		t.Layout, t.Width = Bytes, 4
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		t.Layout, t.Width = Bytes, 8
	case *arrow.ListType:
		t.Layout, t.Width, children = List, 4, typ.Fields()
	case *arrow.MapType:
		t.Layout, t.Width, children = List, 4, typ.Fields()
	case *arrow.LargeListType:
		t.Layout, t.Width, children = List, 8, typ.Fields()
	case *arrow.FixedSizeListType:
		t.Layout, t.Width, children = FixedList, int(typ.Len()), typ.Fields()
	case *arrow.StructType:
		t.Layout, children = Struct, typ.Fields()
	default:
		return false
	}
	t.Children = make([]Type, len(children))
	for i, f := range children {
		if !s.resolve(&t.Children[i], f.Type) {
			return false
		}
	}
	return t.Width >= 0
}

// IsList reports whether each value is a list, of a fixed length or not.
func (t *Type) IsList() bool { return t.Layout == List || t.Layout == FixedList }

// IsFloat reports whether the values are floats, of any width.
func (t *Type) IsFloat() bool { return arrow.IsFloating(t.Arrow.ID()) }
