package columnar

import "math"

// HalfOverflow is the least magnitude that is infinite as a float16.
const HalfOverflow = 0x1p16 - 0x1p4

// FromHalf widens a float16. The Arrow library's own mishandles subnormals.
func FromHalf(h uint16) float64 {
	exponent, fraction := int(h>>10&31), float64(h&1023)
	v := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		v = fraction * 0x1p-24
	case exponent == 31 && fraction == 0:
		v = math.Inf(1)
	case exponent == 31:
		v = math.NaN()
	}
	if h>>15 == 1 {
		return -v
	}
	return v
}

// ToHalf rounds to the nearest float16, where the library would truncate.
func ToHalf(v float64) uint16 {
	sign, size := uint16(math.Float64bits(v)>>63)<<15, math.Abs(v)
	switch {
	case math.IsNaN(v):
		return 0x7E00
	case size >= HalfOverflow:
		return sign | 0x7C00
	}
	_, exponent := math.Frexp(max(size, 0x1p-14))
	// The leading one of the rounded significand carries into the exponent.
	return sign | (uint16(exponent+13)<<10 + uint16(math.RoundToEven(math.Ldexp(size, 11-exponent))))
}
