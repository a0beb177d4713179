package columnar

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

// SmallDecimal returns a decimal's digits as an integer, and whether they fit it.
func SmallDecimal(value []byte) (n int64, fits bool) {
	n = int64(le.Uint64(value))
	return n, bytes.Count(value[8:], []byte{byte(n >> 63)}) == len(value)-8
}

// AppendDecimal appends a value of a decimal type, with all its digits.
func (t *Type) AppendDecimal(dst, value []byte) []byte {
	const maxScale = 76
	word := func(i int) uint64 { return le.Uint64(value[8*i:]) }
	integer := decimal128.New(int64(word(1)), word(0)).BigInt()
	if t.Arrow.ID() == arrow.DECIMAL256 {
		integer = decimal256.New(word(3), word(2), word(1), word(0)).BigInt()
	}
	digits, scale := integer.String(), t.Arrow.(arrow.DecimalType).GetScale()
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	switch {
	case scale == 0:
		return append(dst, digits...)
	case scale < 0 || scale > maxScale:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -int64(scale), 10)
	}
	dst = append(dst, bytes.Repeat([]byte("0"), max(0, int(scale)+1-len(digits)))...)
	dst = append(dst, digits...)
	return slices.Insert(dst, len(dst)-int(scale), '.')
}
