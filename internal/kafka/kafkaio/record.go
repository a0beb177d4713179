package kafkaio

import (
	"encoding/binary"
	"slices"
	"time"
)

// Record is one Kafka message. A nil key or value is null, which is not the
// same as empty.
type Record struct {
	Offset     int64     // ignored by Publish
	Epoch      int32     // of the leader that appended it, or 0; likewise
	Time       time.Time // Publish replaces the zero time with the present
	Key, Value []byte
	Headers    []Header

	// Unreadable is set on a fetched record that stands for a whole batch
	// which could not be unpacked, such as a compression bomb. It says why.
	// Value is then the batch as stored, and Offset is the batch's last.
	Unreadable error
}

// Header is one of a record's headers. Keys may repeat.
type Header struct {
	Key   string
	Value []byte
}

// Header returns the value of the last header with the key, or "".
func (r Record) Header(key string) string {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

// Size returns an upper bound on the bytes that the record takes in a batch.
// It grows by exactly one with each byte of key or value.
func (r Record) Size() int {
	// The attributes, the time, and five varints: the record's length, its
	// offset, the key's and value's lengths and the count of headers.
	const framing = 1 + binary.MaxVarintLen64 + 5*binary.MaxVarintLen32
	n := framing + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += 2*binary.MaxVarintLen32 + len(h.Key) + len(h.Value)
	}
	return n
}
