package parquetfile

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/format/columnar"
)

// storedSchemaKey names the Arrow schema in a Parquet file's metadata. The
// library fails on null vectors, durations and more when it applies that
// schema, so it is given plain types and the schema is applied here.
const storedSchemaKey = "ARROW:schema"

func isTextDictionary(typ arrow.DataType) bool {
	return typ.ID() == arrow.DICTIONARY && arrow.IsBinaryLike(columnar.Plain(typ).ID())
}

// takeStoredSchema removes the stored Arrow schema from the reader's sight, and
// returns its fields, or what is known of it if they cannot be read, and the file's metadata.
func takeStoredSchema(reader *file.Reader, limits columnar.Limits) (fields []arrow.Field, foreign *columnar.Foreign, _ arrow.Metadata) {
	foreign = &columnar.Foreign{}
	var keys, values []string
	for _, pair := range reader.MetaData().KeyValueMetadata() {
		if pair.Key != storedSchemaKey {
			keys, values = append(keys, pair.Key), append(values, pair.GetValue())
			continue
		}
		pair.Key = ""
		frame, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(pair.GetValue(), "="))
		if stored, err := columnar.DecodeSchema(frame, limits); err == nil {
			fields, foreign = stored.Fields, nil
		} else if errors.Is(err, columnar.ErrUnsupported) {
			foreign = &columnar.Foreign{Encoded: pair.GetValue(), Fault: err}
		}
	}
	return fields, foreign, arrow.NewMetadata(keys, values)
}

// describe returns a field with all that the file's own schema says of it, of which the library drops some.
func (s *Reader) describe(read pqarrow.SchemaField, original *schema.Schema) (f arrow.Field, err error) {
	f = *read.Field
	children := make([]arrow.Field, len(read.Children))
	for i, child := range read.Children {
		if children[i], err = s.describe(child, original); err != nil {
			return f, err
		}
	}
	if id, _ := f.Metadata.GetValue(fieldIDKey); id == "-1" {
		f.Metadata = arrow.Metadata{}
	}
	switch f.Type.(type) {
	case *arrow.MapType:
		entry := children[0].Type.(*arrow.StructType)
		f.Type = mapOf(entry.Field(0), entry.Field(1))
	case *arrow.ListType:
		f.Type = arrow.ListOfField(children[0])
	case *arrow.StructType:
		f.Type = arrow.StructOf(children...)
	default:
		node := original.Column(read.ColIndex).SchemaNode()
		if f.Metadata = arrow.MetadataFrom(metadataOf(node)); isInt96(node) {
			time := &arrow.TimestampType{}
			time.Unit, err = int96Unit(s.file.ParquetReader(), read.ColIndex)
			f.Type = time
		}
	}
	return f, err
}

func mapOf(key, item arrow.Field) arrow.DataType {
	typ := arrow.MapOfWithMetadata(key.Type, key.Metadata, item.Type, item.Metadata)
	typ.SetItemNullable(item.Nullable)
	return typ
}

// restoreField gives a field that was read the type and metadata it was stored
// with, as far as they fit it.
func restoreField(read, stored arrow.Field) arrow.Field {
	keys, values := slices.Clone(stored.Metadata.Keys()), slices.Clone(stored.Metadata.Values())
	for i, key := range read.Metadata.Keys() {
		if !slices.Contains(keys, key) {
			keys, values = append(keys, key), append(values, read.Metadata.Values()[i])
		}
	}
	read.Type, read.Metadata = restoreType(read.Type, stored.Type), arrow.NewMetadata(keys, values)
	return read
}

func restoreType(read, stored arrow.DataType) arrow.DataType {
	switch read := read.(type) {
	case *arrow.DictionaryType:
		if s, ok := stored.(*arrow.DictionaryType); ok {
			return &arrow.DictionaryType{IndexType: s.IndexType, ValueType: read.ValueType, Ordered: s.Ordered}
		}
	case *arrow.TimestampType:
		if s, ok := stored.(*arrow.TimestampType); ok && read.TimeZone != "" && s.TimeZone != "" {
			return &arrow.TimestampType{Unit: read.Unit, TimeZone: s.TimeZone}
		}
	case *arrow.Int64Type:
		if stored.ID() == arrow.DURATION {
			return stored
		}
	case *arrow.Date32Type:
		if stored.ID() == arrow.DATE64 {
			return stored
		}
	case *arrow.StringType, *arrow.BinaryType:
		if stored.ID() != arrow.DICTIONARY && columnar.Plain(stored) == read {
			return stored
		}
	case *arrow.MapType:
		if s, ok := stored.(*arrow.MapType); ok {
			return mapOf(restoreField(read.KeyField(), s.KeyField()), restoreField(read.ItemField(), s.ItemField()))
		}
	case *arrow.ListType:
		switch s := stored.(type) {
		case *arrow.ListType:
			return arrow.ListOfField(restoreField(read.ElemField(), s.ElemField()))
		case *arrow.LargeListType:
			return arrow.LargeListOfField(restoreField(read.ElemField(), s.ElemField()))
		case *arrow.FixedSizeListType:
			return arrow.FixedSizeListOfField(s.Len(), restoreField(read.ElemField(), s.ElemField()))
		}
	case *arrow.StructType:
		if s, ok := stored.(*arrow.StructType); ok && s.NumFields() == read.NumFields() {
			fields := read.Fields()
			for i := range fields {
				fields[i] = restoreField(fields[i], s.Field(i))
			}
			return arrow.StructOf(fields...)
		}
	}
	return read
}

// parquetType returns the type in which the library is given a column.
func parquetType(typ arrow.DataType) arrow.DataType {
	switch typ := columnar.Plain(typ).(type) {
	case *arrow.DurationType:
		return arrow.PrimitiveTypes.Int64
	case *arrow.MapType:
		return arrow.MapOf(parquetType(typ.KeyType()), parquetType(typ.ItemType()))
	case arrow.ListLikeType:
		return arrow.ListOf(parquetType(typ.Elem()))
	case *arrow.StructType:
		fields := typ.Fields()
		for i := range fields {
			fields[i].Type = parquetType(fields[i].Type)
		}
		return arrow.StructOf(fields...)
	default:
		return typ
	}
}
