package delivery

import "math"

// Tail returns the message's last rows as a message, and their number: at most
// so many, in about so many bytes, and at least one if it has any. The result may be
// the record's own value, which must be copied before the next fetch.
func (m *Message) Tail(mostRows, mostBytes int) (value []byte, rows int) {
	all, bytes := m.Size()
	if all == 0 {
		return nil, 0
	}
	if rows = max(1, min(all, mostRows, int(int64(all)*int64(mostBytes)/int64(bytes)))); rows == all {
		return m.record.Value, rows
	}
	parts, err := m.batch.Slice(all-rows, all).Encode(math.MaxInt)
	if err != nil {
		return nil, 0 // such rows were not published either
	}
	return parts[0], rows
}
