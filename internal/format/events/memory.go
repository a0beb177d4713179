package events

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	pool "github.com/libp2p/go-buffer-pool"

	"github.com/otstream/otstream/internal/format/columnar"
)

// mostLentBytes bounds what a Memory keeps from the collector. A usual fetch decodes into
// less than half of it, and one that is compressed may decode into gigabytes, a table at a time.
const mostLentBytes = 16 << 20

// A Memory lets tables and projections reuse what earlier ones took. It is not safe
// for concurrent use. The zero value is ready, and a nil one reuses nothing.
type Memory struct {
	lent  [][]byte
	bytes int
	// schema is the last projection's, since encoding one costs as much as gathering thousands of values.
	schema *columnar.Schema
}

// Bytes returns n bytes with any values, which are valid until a Reset that reuses.
func (m *Memory) Bytes(n int) []byte {
	if m == nil || m.bytes+n > mostLentBytes {
		return make([]byte, n)
	}
	// The pool's sizes are powers of two, so from this one they are aligned for any number.
	buffer := pool.Get(max(n, 8))
	m.lent, m.bytes = append(m.lent, buffer), m.bytes+cap(buffer)
	return buffer[:n:n]
}

// Reset forgets what is lent. With reuse, the caller promises that no table or projection so far is used any more.
func (m *Memory) Reset(reuse bool) {
	for i, buffer := range m.lent {
		if m.lent[i] = nil; reuse {
			pool.Put(buffer)
		}
	}
	m.lent, m.bytes = m.lent[:0], 0
}

// borrow is Bytes for the types that hold no pointer.
func borrow[T Cell | row | int32 | uint64](m *Memory, n int) []T {
	if m == nil || n == 0 {
		return make([]T, n)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(m.Bytes(n*int(unsafe.Sizeof(*new(T))))))), n)
}

func (m *Memory) schemaOf(fields []arrow.Field) (_ *columnar.Schema, err error) {
	if m == nil {
		m = new(Memory)
	}
	same := func(a, b arrow.Field) bool {
		return a.Name == b.Name && (a.Type == b.Type || arrow.TypeEqual(a.Type, b.Type))
	}
	if m.schema == nil || !slices.EqualFunc(m.schema.Fields, fields, same) {
		if m.schema, err = columnar.NewSchema(arrow.NewSchema(fields, nil)); err != nil {
			m.schema = nil
		}
	}
	return m.schema, err
}
