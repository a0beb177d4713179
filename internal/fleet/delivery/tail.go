package delivery

import (
	"math"

	"github.com/otstream/otstream/codec"
)

// Tail returns the message's last rows as an Arrow message, and their number: at most
// so many, in about so many bytes, and at least one if it has any. The result may be
// the record's own value, which must be copied before the next fetch.
func (m *Message) Tail(mostRows, mostBytes int) (value []byte, rows int) {
	all, bytes := m.Size()
	if all == 0 {
		return nil, 0
	}
	if rows = max(1, min(all, mostRows, int(int64(all)*int64(mostBytes)/int64(bytes)))); rows == all && m.format == nil {
		return m.record.Value, rows
	}
	batch, err := m.mappedBatch()
	if err != nil {
		return nil, 0
	}
	parts, err := batch.Slice(all-rows, all).Encode(math.MaxInt)
	if err != nil {
		return nil, 0 // such rows were not published either
	}
	return parts[0], rows
}

// mappedBatch returns the message's rows, with at least the columns that mapping read.
func (m *Message) mappedBatch() (*codec.Batch, error) {
	if m.projection != nil {
		return m.projection.batch, nil
	}
	return m.Batch()
}
