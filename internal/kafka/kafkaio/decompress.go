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

// An unpacker bounds a batch's bytes once decompressed, and separately the
// memory of its Records and Headers, charged at about their sizes.
type unpacker struct {
	most    int
	errBomb error
	zstd    func() (*zstd.Decoder, error)
}

// newUnpacker allows for a message of a size, and for no less than leastUnpacked.
func newUnpacker(messageBytes int) *unpacker {
	most := leastUnpacked
	if messageBytes > most {
		const keyAndHeaders = 1 << 20
		most = messageBytes + keyAndHeaders
	}
	return &unpacker{
		most: most, errBomb: fmt.Errorf("it unpacks to more than the limit of %d MiB (raise limits.message_bytes above its size)", most>>20),
		zstd: sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(uint64(most))) }),
	}
}

// decompress returns at most u.most bytes, or errBomb. kafka-go's readers
// of Snappy and Zstandard allocate what the data declares, so are not used.
func (u *unpacker) decompress(data []byte, codec int16) ([]byte, error) {
	switch c := compress.Compression(codec); c {
	case compress.None:
		return data, nil
	case compress.Snappy:
		return u.unsnappy(data)
	case compress.Zstd:
		decoder, err := u.zstd()
		if err != nil {
			return nil, err
		}
		data, err = decoder.DecodeAll(data, nil)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil, u.errBomb
		}
		return data, err
	case compress.Gzip, compress.Lz4:
		r := c.Codec().NewReader(bytes.NewReader(data))
		defer r.Close()
		data, err := io.ReadAll(io.LimitReader(r, int64(u.most)+1))
		if len(data) > u.most {
			return nil, u.errBomb
		}
		return data, err
	default:
		return nil, fmt.Errorf("its compression codec %d is unknown", codec)
	}
}

// unsnappy reads one bare block, or the blocks in the framing that Java writes.
func (u *unpacker) unsnappy(data []byte) (out []byte, err error) {
	if !bytes.HasPrefix(data, []byte("\x82SNAPPY\x00")) {
		return u.appendSnappy(nil, data)
	}
	in := kbin.Reader{Src: data}
	in.Span(16) // the magic and two versions
	for len(in.Src) > 0 && err == nil {
		out, err = u.appendSnappy(out, in.Bytes())
	}
	return out, err
}

func (u *unpacker) appendSnappy(out, block []byte) ([]byte, error) {
	n, err := snappy.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if n > u.most-len(out) {
		return nil, u.errBomb
	}
	start := len(out)
	out = slices.Grow(out, n)[:start+n]
	_, err = snappy.Decode(out[start:], block)
	return out, err
}
