package codec

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/columnar"
)

// widen writes a's slots from from onwards into dst, with NaN for a null.
func widen(dst []float64, number arrow.Type, a *columnar.Array, from int) {
	switch number {
	case arrow.FLOAT64:
		copy(dst, arrow.GetData[float64](a.Values)[from:])
	case arrow.FLOAT32:
		convert(dst, arrow.GetData[float32](a.Values)[from:])
	case arrow.FLOAT16:
		for i, h := range arrow.GetData[uint16](a.Values)[from:][:len(dst)] {
			dst[i] = columnar.FromHalf(h)
		}
	case arrow.INT64:
		convert(dst, arrow.GetData[int64](a.Values)[from:])
	case arrow.INT32:
		convert(dst, arrow.GetData[int32](a.Values)[from:])
	case arrow.INT16:
		convert(dst, arrow.GetData[int16](a.Values)[from:])
	case arrow.INT8:
		convert(dst, arrow.GetData[int8](a.Values)[from:])
	case arrow.UINT64:
		convert(dst, arrow.GetData[uint64](a.Values)[from:])
	case arrow.UINT32:
		convert(dst, arrow.GetData[uint32](a.Values)[from:])
	case arrow.UINT16:
		convert(dst, arrow.GetData[uint16](a.Values)[from:])
	case arrow.UINT8:
		convert(dst, a.Values[from:])
	}
	if a.Nulls > 0 {
		for i := range dst {
			if a.IsNull(from + i) {
				dst[i] = math.NaN()
			}
		}
	}
}

// narrow writes src as floats of the given type, from slot at of values onwards.
func narrow(values []byte, number arrow.Type, at int, src []float64) {
	switch number {
	case arrow.FLOAT64:
		copy(arrow.GetData[float64](values)[at:], src)
	case arrow.FLOAT32:
		convert(arrow.GetData[float32](values)[at:][:len(src)], src)
	default:
		dst := arrow.GetData[uint16](values)[at:]
		for i, v := range src {
			dst[i] = columnar.ToHalf(v)
		}
	}
}

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func convert[To, From number](dst []To, src []From) {
	for i, v := range src[:len(dst)] {
		dst[i] = To(v)
	}
}

// floatFormat returns a float type's size, and the least magnitude that rounds
// to infinity in it.
func floatFormat(number arrow.Type) (bytes int, overflow float64) {
	switch number {
	case arrow.FLOAT16:
		return 2, columnar.HalfOverflow
	case arrow.FLOAT32:
		return 4, 0x1p128 - 0x1p103
	}
	return 8, math.Inf(1)
}

// allBelow reports whether every magnitude is under limit, which NaN's is not.
func allBelow(values []float64, limit float64) bool {
	// Without their signs, floats order as their bits do; a larger one borrows.
	highest, borrow := math.Float64bits(limit)-1, uint64(0)
	bits := arrow.GetData[uint64](arrow.GetBytes(values))
	for ; len(bits) >= 4; bits = bits[4:] {
		borrow |= (highest - bits[0]&math.MaxInt64) | (highest - bits[1]&math.MaxInt64) |
			(highest - bits[2]&math.MaxInt64) | (highest - bits[3]&math.MaxInt64)
	}
	for _, b := range bits {
		borrow |= highest - b&math.MaxInt64
	}
	return borrow>>63 == 0
}

func allFinite(values []float64) bool { return allBelow(values, math.Inf(1)) }

func isFinite(v float64) bool { return v-v == 0 }
