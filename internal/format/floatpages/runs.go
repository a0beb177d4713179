package floatpages

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// runs decodes the hybrid of run-length encoding and bit packing that holds
// levels and dictionary indices.
type runs struct {
	data  []byte // after the current run
	width int    // of a number, in bits; at most 32

	left   int    // numbers in the current run
	value  int    // their value, unless they are packed
	packed []byte // reaches to the end of the data, so that a number is seldom near its end
	bit    int
}

// levels returns the decoder of levels up to most. A level that can only be 0 takes no data.
func levels(data []byte, most int) runs {
	if most == 0 {
		return runs{left: math.MaxInt}
	}
	return runs{data: data, width: bits.Len(uint(most))}
}

// start makes sure that the current run has a number left, and reports false if the data has none.
func (r *runs) start() bool {
	for r.left == 0 {
		head, n := binary.Uvarint(r.data)
		if n <= 0 || head > math.MaxUint32 {
			return false
		}
		r.data, r.value, r.packed, r.bit = r.data[n:], 0, nil, 0
		count, size := int(head>>1), (r.width+7)/8
		switch {
		case head&1 == 0 && size > len(r.data):
			return false
		case head&1 == 0:
			r.left, r.value = count, int(word(r.data[:size]))
		case r.width == 0:
			r.left, size = 8*count, 0
		default:
			// Some writers leave out the padding of the last group of eight.
			size = min(count*r.width, len(r.data))
			r.left, r.packed = 8*size/r.width, r.data
		}
		r.data = r.data[size:]
	}
	return true
}

// word returns the first eight bytes as a number, with zeros for any that are lacking.
func word(b []byte) uint64 {
	if len(b) < 8 {
		var padded [8]byte
		copy(padded[:], b)
		return binary.LittleEndian.Uint64(padded[:])
	}
	return binary.LittleEndian.Uint64(b)
}

func (r *runs) at(bit int) int { return int(word(r.packed[bit>>3:]) >> (bit & 7) & (1<<r.width - 1)) }

// peek returns the next number, and a count of those from it on that equal it.
// The count is 0 only at the end of the data.
func (r *runs) peek() (value, count int) {
	if !r.start() {
		return 0, 0
	}
	if r.packed == nil {
		return r.value, r.left
	}
	const farthest = 64 // which keeps repeated peeks at one run linear
	value, count = r.at(r.bit), 1
	for count < min(r.left, farthest) && r.at(r.bit+count*r.width) == value {
		count++
	}
	return value, count
}

// skip passes over at most as many numbers as the current run has left.
func (r *runs) skip(n int) { r.left, r.bit = r.left-n, r.bit+n*r.width }

// lookUp fills dst with the entries at the next indices, and reports false if
// an index is lacking or outside the entries.
func lookUp[T any](dst, entries []T, r *runs) bool {
	for len(dst) > 0 && r.start() {
		part := dst[:min(len(dst), r.left)]
		packed, bit, width, mask := r.packed, r.bit, r.width, uint64(1)<<r.width-1
		for i := range part {
			index := uint64(r.value)
			if packed != nil {
				index = word(packed[bit>>3:]) >> (bit & 7) & mask
			}
			if index >= uint64(len(entries)) {
				return false
			}
			part[i], bit = entries[index], bit+width
		}
		r.skip(len(part))
		dst = dst[len(part):]
	}
	return len(dst) == 0
}

// appendRun appends count times a level of at most eight bits.
func appendRun(dst []byte, level, count int) []byte {
	return append(binary.AppendUvarint(dst, uint64(count)<<1), byte(level))
}
