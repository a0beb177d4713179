package parquetfile

import (
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// lz4Raw is the codec that pyarrow and polars write for "lz4", and that the
// library lacks. Reading needs only Decode.
type lz4Raw struct{ compress.Codec }

func init() {
	const id = 7 // LZ4_RAW in parquet.thrift
	if _, err := compress.GetCodec(id); err != nil {
		compress.RegisterCodec(id, lz4Raw{})
	}
}

// Decode panics on damaged input, as the library's own codecs do.
func (lz4Raw) Decode(dst, src []byte) []byte {
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		panic(err)
	}
	return dst[:n]
}
