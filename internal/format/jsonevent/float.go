package jsonevent

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// Converting floats is most of the work on JSON. For the sizes that readings have, the power of ten
// is 2ᵏ·5ᵏ with 5ᵏ in one word, so one exact product or quotient does. strconv takes the other sizes.

var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for k := 1; k < len(powers); k++ {
		powers[k] = 5 * powers[k-1]
	}
	return powers
}()

// toFloat returns the nearest float to mantissa·10^power, if the power is one that it knows.
func toFloat(mantissa uint64, power int) (float64, bool) {
	if uint(-power) >= uint(len(powersOfFive)) || mantissa == 0 {
		return 0, mantissa == 0
	}
	five := powersOfFive[-power]
	up, down := bits.LeadingZeros64(mantissa), bits.LeadingZeros64(five)
	mantissa <<= up
	// The quotient has 62 or 63 bits. A remainder sets the lowest, so that it is never rounded as a tie.
	quotient, remainder := bits.Div64(mantissa>>2, mantissa<<62, five<<down)
	const bias = 1023
	scale := math.Float64frombits(uint64(bias+power-62-up+down) << 52)
	return float64(int64(quotient|min(remainder, 1))) * scale, true
}

// appendFloat appends the shortest text that reads back as v, and that no reader takes for an integer.
func appendFloat(dst []byte, v float64) []byte {
	size := math.Abs(v)
	if size != 0 && (size < 1e-4 || size >= 1e15) {
		return strconv.AppendFloat(dst, v, 'e', -1, 64)
	}
	if math.Float64bits(v)<<12 == 0 { // zero, or a power of two, whose neighbour below is nearer
		if dst = strconv.AppendFloat(dst, v, 'f', -1, 64); v == math.Trunc(v) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	digits, decimals := shortest(size)
	var text [24]byte
	const zeros = '0' * 0x0101010101010101
	binary.LittleEndian.PutUint64(text[0:], zeros+digits/1e16<<56)
	binary.LittleEndian.PutUint64(text[8:], zeros+spread(digits/1e8%1e8))
	binary.LittleEndian.PutUint64(text[16:], zeros+spread(digits%1e8))
	point, end := len(text)-decimals, len(text)
	first := min(point-1, len(text)-17)
	for first < point-1 && text[first] == '0' {
		first++
	}
	for end > point+1 && text[end-1] == '0' {
		end--
	}
	if v < 0 {
		dst = append(dst, '-')
	}
	return append(append(append(dst, text[first:point]...), '.'), text[point:end]...)
}

// shortest returns the number that rounds to v, has the fewest digits and is nearest, as digits·10^-decimals.
// With that scale the numbers that round to v span 1 to 10, so they include an integer, and at most
// one multiple of ten. It is the idea of Giulietti's Schubfach (2020).
func shortest(v float64) (digits uint64, decimals int) {
	word := math.Float64bits(v)
	mantissa, halvings := word&(1<<52-1)|1<<52, 1075-int(word>>52) // v = mantissa / 2^halvings
	decimals = halvings*1233>>12 + 1                               // 1233/4096 is just under log₁₀2
	five, shift := powersOfFive[decimals], uint(halvings-decimals+1)&63
	scaled := func(halves uint64) (whole, fraction uint64) {
		high, low := bits.Mul64(halves, five)
		return high<<(-shift&63) | low>>shift, low << (-shift & 63)
	}
	// Both ends are odd numbers over a power of two, so neither is an integer.
	lower, _ := scaled(2*mantissa - 1)
	upper, _ := scaled(2*mantissa + 1)
	if round := upper / 10 * 10; round > lower {
		return round, decimals
	}
	digits, fraction := scaled(2 * mantissa)
	if fraction|digits&1 > 1<<63 { // ties go to even
		digits++
	}
	return digits, decimals
}

// spread gives each of a number's eight digits a byte, with the first in the lowest.
// Each step splits every lane in two, dividing by a product and a shift.
func spread(n uint64) uint64 {
	n = n/10000 | n%10000<<32
	high := n * 10486 >> 20 & 0x0000007f0000007f
	n = high | (n-100*high)<<16
	high = n * 103 >> 10 & 0x000f000f000f000f
	return high | (n-10*high)<<8
}
