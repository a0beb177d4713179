package textfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/otstream/otstream/internal/format/columnar"
)

// A gzip file may unpack to so many times its size, and so many bytes more. Readings
// shrink 3 to 20 times, and only a file of repeats comes near deflate's 1,032.
const (
	mostExpansion = 200
	spareBytes    = 16 << 20
)

// unpack returns a file from its start, through gzip if it starts as one.
func unpack(file *io.SectionReader) io.Reader {
	packed, err := gzip.NewReader(io.NewSectionReader(file, 0, file.Size()))
	if err != nil {
		return io.NewSectionReader(file, 0, file.Size())
	}
	return &unpacked{packed, mostExpansion*file.Size() + spareBytes}
}

type unpacked struct {
	packed io.Reader
	left   int64
}

func (u *unpacked) Read(p []byte) (int, error) {
	n, err := u.packed.Read(p)
	if u.left -= int64(n); u.left < 0 {
		return 0, fmt.Errorf("the gzip data is %w of %d times its size (unpack it first)", columnar.ErrLimit, mostExpansion)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the gzip data is damaged or cut short: %w", err)
	}
	return n, err
}
