package parquetfile

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
)

// unknownType names the first column whose logical type is newer than the library, which panics at it. It is nil if there is none.
func unknownType(in *io.SectionReader) error {
	const tailBytes = 8 // the footer's length, and the magic
	tail := make([]byte, tailBytes)
	_, _ = in.ReadAt(tail, in.Size()-tailBytes) // the library has read it, and the footer
	length := int64(le.Uint32(tail))
	data, _ := io.ReadAll(io.NewSectionReader(in, in.Size()-tailBytes-length, length))
	// The footer's type is internal to the library, so an empty one is read into.
	footer, err := metadata.NewFileMetadataBuilder(schema.NewSchema(rootOf()), parquet.NewWriterProperties(), nil).Finish()
	if err != nil || footer.Read(context.Background(), thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}, nil)) != nil {
		return nil
	}
	column, inside := "", int32(0)
	for _, element := range footer.GetSchema()[min(1, len(footer.GetSchema())):] {
		if inside == 0 {
			column, inside = element.Name, 1
		}
		if inside += element.GetNumChildren() - 1; element.IsSetLogicalType() && element.LogicalType.CountSetFieldsLogicalType() == 0 {
			return fmt.Errorf("column %.200q has a Parquet type such as VARIANT or GEOMETRY, which is not supported (cast it or leave it out)", column)
		}
	}
	return nil
}
