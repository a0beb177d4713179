package join

import (
	"hash/maphash"
	"sort"
)

var seed = maphash.MakeSeed()

// hashOf is 0 only for a null id.
func hashOf(id string) uint64 {
	if id == "" {
		return 0
	}
	return maphash.String(seed, id) | 1
}

// A rowPlace says where a row is in its source partition.
type rowPlace struct {
	offset int64
	row    int   // in its message
	number int64 // in its index
}

// An index finds a partition's last rows by the hash of their id. It
// keeps the fewest whole messages that hold window rows. Of two rows with one id it knows the later.
type index struct {
	window int
	// rows counts all that were added. hashes are those of the last ones, which are in messages.
	rows     int64
	hashes   []uint64
	messages []rowPlace // each one's first row
	numbers  map[uint64]int64
}

func newIndex(window int) *index { return &index{window: window, numbers: map[uint64]int64{}} }

// add takes in a message that has rows, and returns the place of the first.
func (x *index) add(offset int64, ids []string) rowPlace {
	first := rowPlace{offset: offset, number: x.rows}
	x.messages = append(x.messages, first)
	for _, id := range ids {
		hash := hashOf(id)
		if x.hashes = append(x.hashes, hash); hash != 0 {
			x.numbers[hash] = x.rows
		}
		x.rows++
	}
	for len(x.messages) > 1 && x.rows-x.messages[1].number >= int64(x.window) {
		from, rows := x.messages[0].number, x.messages[1].number-x.messages[0].number
		for i, hash := range x.hashes[:rows] {
			if x.numbers[hash] == from+int64(i) {
				delete(x.numbers, hash)
			}
		}
		x.messages, x.hashes = x.messages[1:], x.hashes[rows:]
	}
	return first
}

// find returns the place of a row whose id has the hash of the given one.
func (x *index) find(id string) (rowPlace, bool) {
	number, found := x.numbers[hashOf(id)]
	if !found {
		return rowPlace{}, false
	}
	m := x.messages[sort.Search(len(x.messages), func(i int) bool { return x.messages[i].number > number })-1]
	return rowPlace{m.offset, int(number - m.number), number}, true
}
