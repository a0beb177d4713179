package jsonevent

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/otstream/otstream/internal/format/events"
)

// number reads a number while it checks it, so that its digits are passed once.
func (s *scanner) number(from int) (kind events.Kind, bits uint64, end int, err error) {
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

// digits appends digits to a number, which may overflow.
func (s *scanner) digits(i int, n uint64) (uint64, int) {
	const ones = 0x0101010101010101
	data := s.data
	for ; i+8 <= len(data); i += 8 {
		// Eight at a time: each step joins neighbouring lanes into one of twice the width.
		v := binary.LittleEndian.Uint64(data[i:]) - '0'*ones
		if (v|(v+(0x80-10)*ones))&(0x80*ones) != 0 {
			break
		}
		v = (v*10 + v>>8) & 0x00ff00ff00ff00ff
		v = (v*100 + v>>16) & 0x0000ffff0000ffff
		n = n*1e8 + (v*10000+v>>32)&0xffffffff
	}
	for ; i < len(data) && data[i]-'0' <= 9; i++ {
		n = 10*n + uint64(data[i]-'0')
	}
	return n, i
}
