package columnar

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// maxSchemaBytes bounds a schema's names and metadata.
const maxSchemaBytes = 16 << 20

// wireSchema is a schema as a stream declared it.
type wireSchema struct {
	*Schema
	ids    []int64         // the stream's dictionary ids, by ordinal
	values map[int64]*Type // the type of each dictionary's values
	limits Limits          // that it was checked against
}

// schemas keeps recent schemas by their bytes, since parsing one costs far
// more than reading a small batch. It is emptied when full.
var schemas struct {
	sync.Mutex
	known map[string]*wireSchema
	bytes int
}

const schemaCacheBytes = 2 << 20

func cachedSchema(metadata []byte, limits Limits) (*wireSchema, error) {
	schemas.Lock()
	s := schemas.known[string(metadata)]
	schemas.Unlock()
	if s != nil && s.limits.Columns == limits.Columns && s.limits.Nesting == limits.Nesting {
		return s, nil
	}
	s, size, err := parseSchema(metadata, limits)
	if err != nil || size > schemaCacheBytes {
		return s, err
	}
	schemas.Lock()
	defer schemas.Unlock()
	if schemas.known == nil || schemas.bytes+size > schemaCacheBytes {
		schemas.known, schemas.bytes = map[string]*wireSchema{}, 0
	}
	schemas.known[string(metadata)] = s
	schemas.bytes += size
	return s, nil
}

// parseSchema reads the metadata of a schema frame and estimates its size.
func parseSchema(metadata []byte, limits Limits) (*wireSchema, int, error) {
	root := rootTable(metadata)
	header, ok := root.child(messageHeader)
	if !ok {
		return nil, 0, errMetadata
	}
	walk := schemaWalk{limits: limits}
	if err := walk.schema(header); err != nil {
		return nil, 0, err
	}
	frame := appendFramed(nil, metadata)
	parsed, err := ipc.NewReader(bytes.NewReader(frame))
	if err != nil {
		return nil, 0, damaged("%w", err)
	}
	schema, err := layOut(parsed.Schema())
	if err != nil {
		return nil, 0, err
	}
	if len(walk.ids) != len(schema.dictionaries) {
		return nil, 0, damaged("a field without children has some")
	}

	s := &wireSchema{Schema: schema, ids: walk.ids, values: map[int64]*Type{}, limits: limits}
	asWeWrite := root.GetInt16Slot(slot(messageVersion), 0) == version5
	for ordinal, id := range s.ids {
		values := &schema.dictionaries[ordinal].Children[0]
		if other := s.values[id]; other != nil && !arrow.TypeEqual(other.Arrow, values.Arrow) {
			return nil, 0, damaged("dictionary %d has two types", id)
		}
		s.values[id] = values
		asWeWrite = asWeWrite && id == int64(ordinal)
	}
	if schema.frame = frame; !asWeWrite {
		err = schema.encode()
	}
	return s, len(metadata) + walk.bytes, err
}

// schemaWalk bounds a schema before the library parses it. A few bytes can
// describe a huge one, by pointing at the same field or string many times.
type schemaWalk struct {
	limits         Limits
	columns, bytes int
	column         []byte // the top-level column being walked
	ids            []int64
}

func (w *schemaWalk) schema(t table) error {
	if t.GetInt16Slot(slot(schemaEndianness), 0) != 0 {
		return errors.New("big-endian Arrow data is not supported")
	}
	for f := range t.tables(schemaFields) {
		w.column = f.vector(fieldName, 1)
		if err := w.field(f, 1); err != nil {
			return err
		}
	}
	return w.metadata(t, schemaMetadata)
}

func (w *schemaWalk) field(f table, depth int) error {
	if w.columns++; w.columns > w.limits.Columns {
		return fmt.Errorf("%w of %d columns", ErrLimit, w.limits.Columns)
	}
	if depth > w.limits.Nesting {
		return fmt.Errorf("column %.200q is nested %w of %d levels", w.column, ErrLimit, w.limits.Nesting)
	}
	if name := w.unsupportedType(f); name != "" {
		return unsupported(string(w.column), name)
	}
	if err := w.count(f.vector(fieldName, 1)); err != nil {
		return err
	}
	if encoding, ok := f.child(fieldDictionary); ok {
		w.ids = append(w.ids, encoding.GetInt64Slot(slot(encodingID), 0))
	}
	for child := range f.tables(fieldChildren) {
		if err := w.field(child, depth+1); err != nil {
			return err
		}
	}
	return w.metadata(f, fieldMetadata)
}

// Members of the Type union in Schema.fbs.
const (
	intKind           = 2
	decimalKind       = 7
	timestampKind     = 10
	unionKind         = 14
	runEndKind        = 22
	listViewKind      = 25
	largeListViewKind = 26
)

// unsupportedType names a field's type if it cannot be read.
func (w *schemaWalk) unsupportedType(f table) string {
	typ, ok := f.child(fieldType)
	if !ok {
		return "none"
	}
	switch kind := f.GetByteSlot(slot(fieldKind), 0); kind {
	case intKind:
		if bits := typ.GetInt32Slot(slot(intBits), 0); bits > 64 {
			return fmt.Sprintf("int%d", bits)
		}
	case decimalKind:
		if bits := typ.GetInt32Slot(slot(decimalBits), 128); bits != 128 && bits != 256 {
			return fmt.Sprintf("decimal%d", bits)
		}
	case timestampKind:
		w.bytes += len(typ.vector(timestampZone, 1))
	case unionKind:
		return "union"
	case runEndKind:
		return "run_end_encoded"
	case listViewKind:
		return "list_view"
	case largeListViewKind:
		return "large_list_view"
	default:
		if kind == 0 || kind > largeListViewKind {
			return fmt.Sprintf("numbered %d", kind)
		}
	}
	return ""
}

func (w *schemaWalk) metadata(t table, field int) error {
	for pair := range t.tables(field) {
		w.bytes += len(pair.vector(pairKey, 1))
		if err := w.count(pair.vector(pairValue, 1)); err != nil {
			return err
		}
	}
	return nil
}

func (w *schemaWalk) count(text []byte) error {
	const overhead = 64
	if w.bytes += overhead + len(text); w.bytes > maxSchemaBytes {
		return fmt.Errorf("the schema's names and metadata are %w of %d bytes", ErrLimit, maxSchemaBytes)
	}
	return nil
}
