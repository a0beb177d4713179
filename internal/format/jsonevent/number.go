package jsonevent

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/otstream/otstream/internal/format/events"
)

// number reads any number, or says what is wrong with it.
func (s *scanner) number(from int) (kind events.Kind, _ uint64, end int, err error) {
	if kind, value, end := usualNumber(s.data, from); end > 0 {
		return kind, value, end, nil
	}
	digits := func(i int) int {
		if s.at(i)-'0' > 9 && err == nil {
			err = s.expected("a digit", i)
		}
		for s.at(i)-'0' <= 9 {
			i++
		}
		return i
	}
	if end = from; s.at(end) == '-' {
		end++
	}
	if s.at(end) == '0' {
		end++
	} else {
		end = digits(end)
	}
	whole := end
	if s.at(end) == '.' {
		end = digits(end + 1)
	}
	if s.at(end)|0x20 == 'e' {
		if s.at(end+1) == '-' || s.at(end+1) == '+' {
			end++
		}
		end = digits(end + 1)
	}
	if kind = events.Double; end == whole {
		if n, err := strconv.ParseInt(string(s.data[from:end]), 10, 64); err == nil {
			return events.Int, uint64(n), end, nil
		}
		kind = events.Decimal
	}
	v, _ := strconv.ParseFloat(string(s.data[from:end]), 64) // out of range, it is infinite
	return kind, math.Float64bits(v), end, err
}

// usualNumber reads a number with no exponent and up to 19 digits in one pass. For most else, end is 0.
func usualNumber(data []byte, i int) (_ events.Kind, value uint64, end int) {
	var sign, mantissa uint64
	if uint(i) < uint(len(data)) && data[i] == '-' {
		sign = 1
	}
	i += int(sign)
	first := i
	for ; uint(i) < uint(len(data)) && data[i]-'0' <= 9; i++ {
		mantissa = 10*mantissa + uint64(data[i]-'0')
	}
	const mostDigits = 19 // that a uint64 holds
	if uint(i) >= uint(len(data)) || i == first || data[first] == '0' && i > first+1 {
		return 0, 0, 0
	}
	if data[i] != '.' {
		if data[i]|0x20 == 'e' || i-first >= mostDigits {
			return 0, 0, 0
		}
		return events.Int, (mantissa ^ -sign) + sign, i
	}
	if mantissa == 0 {
		first++
	}
	point := i
	// Decimals are taken up to eight at a time, since a loop over each would end at a place that the processor cannot predict.
	const ones = 0x0101010101010101
	count := 8
	for i++; count == 8; i += count {
		var v uint64
		if rest := data[i:]; len(rest) >= 8 {
			v = binary.LittleEndian.Uint64(rest)
		} else {
			for k, c := range rest {
				v |= uint64(c) << (8 * k)
			}
		}
		v -= '0' * ones
		if count = bits.TrailingZeros64((v|(v+(0x80-10)*ones))&(0x80*ones)) >> 3; count == 0 {
			break
		}
		// Each step joins neighbouring lanes into one of twice the width.
		v <<= (64 - 8*count) & 63
		v = (v*10 + v>>8) & 0x00ff00ff00ff00ff
		v = (v*100 + v>>16) & 0x0000ffff0000ffff
		mantissa = mantissa*powersOfFive[count&15]<<(count&15) + (v*10000+v>>32)&0xffffffff
	}
	if i == point+1 || i-first-1 > mostDigits || uint(i) >= uint(len(data)) || data[i]|0x20 == 'e' {
		return 0, 0, 0
	}
	v, ok := toFloat(mantissa, point+1-i)
	if !ok {
		return 0, 0, 0
	}
	return events.Double, math.Float64bits(v) | sign<<63, i
}
