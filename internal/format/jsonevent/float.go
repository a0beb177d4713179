package jsonevent

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// Converting floats is most of the work on JSON. For the sizes that readings have, the power of ten
// is 2ᵏ·5ᵏ with 5ᵏ in one word, so one product or quotient does. strconv takes the other sizes.

// reciprocals[k] is the first 64 bits of 1/5ᵏ, and a little under it.
var powersOfFive, reciprocals = func() (powers, reciprocals [22]uint64) {
	for k, five := 0, uint64(1); k < len(powers); k, five = k+1, 5*five {
		powers[k] = five
		reciprocals[k], _ = bits.Div64(1<<63-1, math.MaxUint64, five<<bits.LeadingZeros64(five))
	}
	return powers, reciprocals
}()

// toFloat returns the nearest float to mantissa·10^power, if it can tell quickly.
// It follows Lemire, "Number Parsing at a Gigabyte per Second" (2021).
func toFloat(mantissa uint64, power int) (float64, bool) {
	k := uint(-power)
	if k >= uint(len(powersOfFive)) {
		return 0, false
	}
	twoTo := func(n int) float64 { return math.Float64frombits(uint64(1023+n) << 52) }
	if five := powersOfFive[k]; mantissa|five < 1<<53 { // both are exact as floats
		return float64(int64(mantissa)) / float64(int64(five)) * twoTo(power), true
	}
	up := bits.LeadingZeros64(mantissa)
	high, _ := bits.Mul64(mantissa<<up, reciprocals[k])
	// The true product is above high by less than 2. That changes the rounding only if it carries past the nine lowest bits.
	const unsure = 1<<9 - 1
	return float64(int64(high>>1|1)) * twoTo(power-62-up+bits.LeadingZeros64(powersOfFive[k])), high&unsure != unsure && mantissa != 0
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
	// There are 16 or 17 digits. A zero is put among them where the point goes, so that they are written in their places at once.
	length := max(decimals+2, 17+int(min(digits/1e16, 1)))
	digits += 9 * uint64(int64(size)) * powersOfFive[decimals] << (decimals & 63)
	const zeros, room = '0' * 0x0101010101010101, 32
	high, low := digits/1e8, spread(digits%1e8)
	lead, sign := high/1e8, int(math.Float64bits(v)>>63)
	dst = slices.Grow(dst, room)
	dst[:len(dst)+1][len(dst)] = '-'
	out := dst[len(dst)+sign : len(dst)+sign+length]
	binary.LittleEndian.PutUint64(out, (zeros+lead/10<<48+lead%10<<56)>>(8*(24-length)&63))
	binary.LittleEndian.PutUint64(out[length-16:], zeros+spread(high-1e8*lead))
	binary.LittleEndian.PutUint64(out[length-8:], zeros+low)
	point, end := length-decimals-1, length-bits.LeadingZeros64(low)/8
	for out[point] = '.'; low == 0 && out[end-1] == '0'; {
		end--
	}
	return dst[:len(dst)+sign+max(end, point+2)]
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
	digits, fraction := scaled(2 * mantissa)
	_, roundsUp := bits.Sub64(1<<63, fraction|digits&1, 0) // ties go to even
	digits += roundsUp
	if round := upper / 10 * 10; round > lower {
		digits = round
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
