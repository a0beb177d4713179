package kafkaio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kbin"
)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxUnpacked))
})

// decompress returns at most maxUnpacked bytes, or errBomb. kafka-go's readers
// of Snappy and Zstandard allocate what the data declares, so are not used.
func decompress(data []byte, codec int16) ([]byte, error) {
	switch c := compress.Compression(codec); c {
	case compress.None:
		return data, nil
	case compress.Snappy:
		return unsnappy(data)
	case compress.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		data, err = decoder.DecodeAll(data, nil)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil, errBomb
		}
		return data, err
	case compress.Gzip, compress.Lz4:
		r := c.Codec().NewReader(bytes.NewReader(data))
		defer r.Close()
		data, err := io.ReadAll(io.LimitReader(r, maxUnpacked+1))
		if len(data) > maxUnpacked {
			return nil, errBomb
		}
		return data, err
	default:
		return nil, fmt.Errorf("its compression codec %d is unknown", codec)
	}
}

// unsnappy reads one bare block, or the blocks in the framing that Java writes.
func unsnappy(data []byte) (out []byte, err error) {
	if !bytes.HasPrefix(data, []byte("\x82SNAPPY\x00")) {
		return appendSnappy(nil, data)
	}
	in := kbin.Reader{Src: data}
	in.Span(16) // the magic and two versions
	for len(in.Src) > 0 && err == nil {
		out, err = appendSnappy(out, in.Bytes())
	}
	return out, err
}

func appendSnappy(out, block []byte) ([]byte, error) {
	n, err := snappy.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if n > maxUnpacked-len(out) {
		return nil, errBomb
	}
	start := len(out)
	out = slices.Grow(out, n)[:start+n]
	_, err = snappy.Decode(out[start:], block)
	return out, err
}
