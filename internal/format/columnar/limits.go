package columnar

import (
	"errors"
	"fmt"
	"runtime"
)

// Limits bounds the work that reading may cause.
type Limits struct {
	DecodedBytes int // after decompression
	Rows         int
	Columns      int // nested fields included
	Nesting      int
}

// ErrLimit is matched by every error that reports an exceeded limit.
var ErrLimit = errors.New("over the limit")

// budget counts the bytes that decoding produces, before they are allocated.
type budget struct{ spent, limit int }

func (b *budget) spend(n int) error {
	if n < 0 || n > b.limit-b.spent {
		return fmt.Errorf("%w of %d bytes once decoded", ErrLimit, b.limit)
	}
	b.spent += n
	return nil
}

var errMetadata = errors.New("damaged Arrow data: its metadata points outside itself")

// recoverMetadata turns a failed bounds check, which is how flatbuffer
// accessors report a bad offset, into an error.
func recoverMetadata(err *error) {
	if p := recover(); p != nil {
		if _, ok := p.(runtime.Error); !ok {
			panic(p)
		}
		*err = errMetadata
	}
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("damaged Arrow data: "+format, args...)
}
