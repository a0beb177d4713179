package parquetfile

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/file"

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
// returns its fields, if they can be read, and the file's metadata.
func takeStoredSchema(reader *file.Reader, limits columnar.Limits) (fields []arrow.Field, _ arrow.Metadata) {
	var keys, values []string
	for _, pair := range reader.MetaData().KeyValueMetadata() {
		if pair.Key != storedSchemaKey {
			keys, values = append(keys, pair.Key), append(values, pair.GetValue())
			continue
		}
		pair.Key = ""
		frame, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(pair.GetValue(), "="))
		if stored, err := columnar.DecodeSchema(frame, limits); err == nil {
			fields = stored.Fields
		}
	}
	return fields, arrow.NewMetadata(keys, values)
}

// restoreField gives a field that was read the type and metadata it was stored
// with, as far as they fit it.
func restoreField(read, stored arrow.Field) arrow.Field {
	read.Type, read.Metadata = restoreType(read.Type, stored.Type), stored.Metadata
	if i := read.Metadata.FindKey("PARQUET:field_id"); i >= 0 && read.Metadata.Values()[i] == "-1" {
		keys, values := slices.Clone(read.Metadata.Keys()), slices.Clone(read.Metadata.Values())
		read.Metadata = arrow.NewMetadata(slices.Delete(keys, i, i+1), slices.Delete(values, i, i+1))
	}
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
	case *arrow.StringType, *arrow.BinaryType:
		if arrow.IsLargeBinaryLike(stored.ID()) && columnar.Plain(stored) == read {
			return stored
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
