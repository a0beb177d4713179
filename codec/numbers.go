package codec

import (
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// float is a type that maps are computed in.
type float interface{ float32 | float64 }

func sizeOf[T float]() int { return int(unsafe.Sizeof(T(0))) }

func numberOf[T float]() arrow.Type {
	if sizeOf[T]() == 4 {
		return arrow.FLOAT32
	}
	return arrow.FLOAT64
}

// widen writes a's slots from from onwards into dst, with NaN for a null. T is no narrower than they are.
func widen[T float](dst []T, number arrow.Type, a *columnar.Array, from int) {
	switch number {
	case numberOf[T]():
		copy(dst, arrow.GetData[T](a.Values)[from:])
	case arrow.FLOAT32:
		simd.Convert(dst, arrow.GetData[float32](a.Values)[from:][:len(dst)])
	case arrow.FLOAT16:
		for i, h := range arrow.GetData[uint16](a.Values)[from:][:len(dst)] {
			dst[i] = T(columnar.FromHalf(h))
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
				dst[i] = T(math.NaN())
			}
		}
	}
}

// narrow writes src as floats of the given type, from slot at of values onwards.
func narrow[T float](values []byte, number arrow.Type, at int, src []T) {
	switch number {
	case numberOf[T]():
		copy(arrow.GetData[T](values)[at:], src)
	case arrow.FLOAT32:
		simd.Convert(arrow.GetData[float32](values)[at:][:len(src)], src)
	default:
		dst := arrow.GetData[uint16](values)[at:]
		for i, v := range src {
			dst[i] = columnar.ToHalf(float64(v))
		}
	}
}

type integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func convert[To float, From integer](dst []To, src []From) {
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

// rounded returns v as a column of the given type holds it, if that is a float.
func rounded(v float64, number arrow.Type) float64 {
	switch number {
	case arrow.FLOAT16:
		return float64(columnar.FromHalf(columnar.ToHalf(v)))
	case arrow.FLOAT32:
		return float64(float32(v))
	}
	return v
}

// allBelow reports whether every magnitude is under limit, which NaN's is not.
func allBelow[T float](values []T, limit float64) bool {
	if _, own := floatFormat(numberOf[T]()); limit >= own {
		return simd.Finite(values)
	}
	return !slices.ContainsFunc(values, func(v T) bool { return !(math.Abs(float64(v)) < limit) })
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
