package parquetfile

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// lz4Raw is the codec that pyarrow and polars write for "lz4", and that the
// library lacks. Reading needs only Decode.
type lz4Raw struct{ compress.Codec }

// lz4Hadoop is the older one, which Spark writes for "lz4".
type lz4Hadoop struct{ compress.Codec }

func init() {
	// LZ4 and LZ4_RAW in parquet.thrift.
	for id, codec := range map[compress.Compression]compress.Codec{5: lz4Hadoop{}, 7: lz4Raw{}} {
		if _, err := compress.GetCodec(id); err != nil {
			compress.RegisterCodec(id, codec)
		}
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

// Decode reads frames, each a big-endian size and then blocks that come to it, with their own sizes before them.
// Early writers put one bare block under this codec's number.
func (lz4Hadoop) Decode(dst, src []byte) []byte {
	done, end, rest := 0, 0, src
	for len(rest) >= 4 {
		size := int64(binary.BigEndian.Uint32(rest))
		if rest = rest[4:]; done == end && size <= int64(len(dst)-done) {
			end += int(size)
			continue
		}
		if done == end || size > int64(len(rest)) {
			break
		}
		n, err := lz4.UncompressBlock(rest[:size], dst[done:end])
		if err != nil {
			break
		}
		done, rest = done+n, rest[size:]
	}
	if len(rest) > 0 || done < len(dst) {
		return lz4Raw{}.Decode(dst, src)
	}
	return dst
}
