package columnar

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// decompressors fill dst from src, and allocate nothing in proportion to what
// src claims. They are indexed as in Message.fbs.
var decompressors = [...]func(dst, src []byte) error{decompressLZ4, decompressZstd}

// inflate decodes a buffer of a compressed batch: its decoded length, or -1 if
// it was left as it is, and then its data.
func (l *loader) inflate(b []byte) ([]byte, error) {
	if len(b) < 8 {
		return nil, errShortBuffer
	}
	n, data := int(le.Uint64(b)), b[8:]
	if n == -1 {
		return data, l.r.budget.spend(len(data))
	}
	// Charging for the input too bounds the time spent on overlapping buffers.
	if err := l.r.budget.spend(len(data)); err != nil {
		return nil, err
	}
	if err := l.r.budget.spend(n); err != nil || n == 0 {
		return nil, err
	}
	out := make([]byte, n)
	if err := l.decompress(out, data); err != nil {
		// Not wrapped, lest a decompressor's io.EOF pass for the stream's end.
		return nil, fmt.Errorf("a buffer does not decompress: %s", err.Error())
	}
	return out, nil
}

var lz4Readers = sync.Pool{New: func() any { return lz4.NewReader(nil) }}

func decompressLZ4(dst, src []byte) error {
	r := lz4Readers.Get().(*lz4.Reader)
	defer lz4Readers.Put(r)
	r.Reset(bytes.NewReader(src))
	defer r.Reset(nil)
	_, err := io.ReadFull(r, dst)
	return err
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

func decompressZstd(dst, src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	if err != nil {
		return err
	}
	if len(out) != len(dst) {
		return io.ErrUnexpectedEOF
	}
	if &out[0] != &dst[0] {
		copy(dst, out)
	}
	return nil
}
