package codec

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// Limits bounds what one message may make the reader do. A field left at zero
// takes its default.
type Limits struct {
	MessageBytes int // as it arrives
	DecodedBytes int // after decompression; and again for its features as float64
	Rows         int
	Columns      int // nested fields included
	Nesting      int // a plain column is 1, a list of numbers 2
	Features     int // dimensions, so a vector counts by its length
}

// DefaultLimits returns the limits that docs/messages.md states.
func DefaultLimits() Limits {
	return Limits{
		MessageBytes: 64 << 20,
		DecodedBytes: 128 << 20,
		Rows:         1 << 20,
		Columns:      1 << 14,
		Nesting:      32,
		Features:     1 << 13,
	}
}

func (l *Limits) fillDefaults() {
	d := DefaultLimits()
	l.MessageBytes = cmp.Or(l.MessageBytes, d.MessageBytes)
	l.DecodedBytes = cmp.Or(l.DecodedBytes, d.DecodedBytes)
	l.Rows = cmp.Or(l.Rows, d.Rows)
	l.Columns = cmp.Or(l.Columns, d.Columns)
	l.Nesting = cmp.Or(l.Nesting, d.Nesting)
	l.Features = cmp.Or(l.Features, d.Features)
}

func (l Limits) decoding() columnar.Limits {
	return columnar.Limits{DecodedBytes: l.DecodedBytes, Rows: l.Rows, Columns: l.Columns, Nesting: l.Nesting}
}

var (
	// ErrLimit is matched by the error for input that exceeds its Limits.
	ErrLimit = columnar.ErrLimit
	// ErrTooLarge is matched by the error for rows that no cut makes small enough.
	ErrTooLarge = errors.New("too large for a message")
)

// DecodeMessage reads a message, which is one Arrow IPC stream, and checks all
// of it. The batch refers to value, which must not be changed afterwards.
func DecodeMessage(value []byte, limits Limits) (*Batch, error) {
	limits.fillDefaults()
	if len(value) == 0 {
		return nil, errors.New("the message is empty")
	}
	if len(value) > limits.MessageBytes {
		return nil, fmt.Errorf("a message of %d bytes is %w of %d", len(value), ErrLimit, limits.MessageBytes)
	}
	record, inPlace, err := columnar.Decode(value, limits.decoding())
	if err != nil {
		return nil, err
	}
	b := &Batch{record: record, limits: &limits}
	if inPlace {
		b.message = value
	}
	return b, nil
}

// maxRepeatedBytes bounds what cutting adds by repeating the schema and the
// dictionaries in every part.
const maxRepeatedBytes = 256 << 20

// Encode returns the batch as uncompressed Arrow IPC streams of at most
// maxBytes each: one if it fits, or else parts that hold its rows in order.
// Where it cuts does not depend on the values of any numbers. The parts must
// not be changed while the batch is in use.
func (b *Batch) Encode(maxBytes int) ([][]byte, error) {
	if b.patched != nil && len(b.patched) <= maxBytes {
		return [][]byte{b.patched}, nil
	}
	record, err := textfile.CloseObjects(b.table(), false, b.structs...)
	if err == nil {
		record, err = typed(record)
	}
	if err != nil {
		return nil, err
	}
	stream, size := record.Encode(maxBytes)
	if stream != nil {
		return [][]byte{stream}, nil
	}
	_, overhead := record.Slice(0, 0).Encode(0)
	c := cutter{maxBytes: maxBytes, allowance: 2*size + maxRepeatedBytes}
	// Parts keep whole dictionaries, and so their categories, while that is cheap.
	if _, bare := record.Slice(0, 0).Prune().Encode(0); overhead > max(bare, maxBytes/2) {
		c.prune, overhead = true, bare
	}
	c.overhead = overhead
	if err := c.cut(record, 0); err != nil {
		return nil, err
	}
	return c.parts, nil
}

type cutter struct {
	maxBytes  int
	overhead  int // the size of a part without rows
	allowance int // how much more may be written
	prune     bool
	parts     [][]byte
}

// cut appends r, whose first row is the batch's row first, as one part or more.
func (c *cutter) cut(r columnar.Record, first int) error {
	if c.prune {
		r = r.Prune()
	}
	stream, size := r.Encode(c.maxBytes)
	switch {
	case stream != nil:
		if c.allowance -= size; c.allowance < 0 {
			return fmt.Errorf("%w of %d bytes: each part repeats %d bytes of schema", ErrTooLarge, c.maxBytes, c.overhead)
		}
		c.parts = append(c.parts, stream)
		return nil
	case c.overhead >= c.maxBytes:
		return fmt.Errorf("the schema alone takes %d bytes, which is %w of %d", c.overhead, ErrTooLarge, c.maxBytes)
	case r.Rows <= 1:
		return fmt.Errorf("row %d takes %d bytes, which is %w of %d", first, size, ErrTooLarge, c.maxBytes)
	}
	// Aim a little low, so that padding seldom forces a part to be cut again.
	room := max(1, (c.maxBytes-c.overhead)*31/32)
	n := min(r.Rows, max(2, (size-c.overhead+room-1)/room))
	for i := range n {
		from, to := i*r.Rows/n, (i+1)*r.Rows/n
		if err := c.cut(r.Slice(from, to), first+from); err != nil {
			return err
		}
	}
	return nil
}
