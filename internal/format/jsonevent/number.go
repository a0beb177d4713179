package jsonevent

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/otstream/otstream/internal/format/events"
)

// number reads a number while it checks it, so that its digits are passed once.
func (s *scanner) number(from int) (kind events.Kind, _ uint64, end int, err error) {
	first, sign := from, uint64(0)
	if s.data[from] == '-' {
		first, sign = from+1, 1<<63
	}
	mantissa, i := s.digits(first, 0)
	digits, power, whole := i-first, 0, true
	if digits == 0 || digits > 1 && s.data[first] == '0' {
		return 0, 0, from, s.expected("a number", from)
	}
	if point := i; s.at(point) == '.' {
		if mantissa, i = s.digits(point+1, mantissa); i == point+1 {
			return 0, 0, i, s.expected("a digit", i)
		}
		digits, power, whole = digits+i-point-1, point+1-i, false
	}
	const mostDigits = 19 // that a uint64 holds
	exact := digits <= mostDigits
	if s.at(i)|0x20 == 'e' {
		negative, start := s.at(i+1) == '-', i+1
		if negative || s.at(start) == '+' {
			start++
		}
		var exponent uint64
		if exponent, i = s.digits(start, 0); i == start {
			return 0, 0, i, s.expected("a digit", i)
		}
		if exact, whole = exact && i-start <= 3, false; negative {
			exponent = -exponent
		}
		power += int(int64(exponent))
	}
	if kind = events.Double; whole {
		if exact && mantissa <= math.MaxInt64 && sign != 0 {
			return events.Int, -mantissa, i, nil
		} else if exact && mantissa <= math.MaxInt64 {
			return events.Int, mantissa, i, nil
		}
		kind = events.Decimal
	}
	if exact {
		if v, ok := toFloat(mantissa, power); ok {
			return kind, math.Float64bits(v) | sign, i, nil
		}
	}
	v, _ := strconv.ParseFloat(string(s.data[from:i]), 64) // out of range, it is infinite
	return kind, math.Float64bits(v), i, nil
}

// digits appends digits to a number, which may overflow. It takes up to eight at a time,
// since a loop over each would end at a place that the processor cannot predict.
func (s *scanner) digits(i int, n uint64) (uint64, int) {
	const ones = 0x0101010101010101
	data := s.data
	for i+8 <= len(data) {
		v := binary.LittleEndian.Uint64(data[i:]) - '0'*ones
		count := bits.TrailingZeros64((v|(v+(0x80-10)*ones))&(0x80*ones)) / 8
		// Each step joins neighbouring lanes into one of twice the width.
		v <<= uint(64 - 8*count)
		v = (v*10 + v>>8) & 0x00ff00ff00ff00ff
		v = (v*100 + v>>16) & 0x0000ffff0000ffff
		if n, i = n*powersOfFive[count]<<(count&15)+(v*10000+v>>32)&0xffffffff, i+count; count < 8 {
			return n, i
		}
	}
	for ; i < len(data) && data[i]-'0' <= 9; i++ {
		n = 10*n + uint64(data[i]-'0')
	}
	return n, i
}
