package columnar

import (
	"bytes"
	"sync"

	flatbuffers "github.com/google/flatbuffers/go"
)

var endOfStream = []byte{0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0}

// encoder lays frames out as a list of chunks, so that their size is known
// before any array is copied.
type encoder struct {
	chunks   [][]byte
	size     int
	prefixes []byte // backs the chunks that hold metadata
	builder  *flatbuffers.Builder

	// The frame being laid out.
	nodes, buffers, variadic []int64
	body                     int
}

var encoders = sync.Pool{New: func() any { return &encoder{builder: flatbuffers.NewBuilder(1024)} }}

func newEncoder() *encoder { return encoders.Get().(*encoder) }

func (e *encoder) release() {
	clear(e.chunks)
	e.chunks, e.prefixes, e.size = e.chunks[:0], e.prefixes[:0], 0
	encoders.Put(e)
}

// Encode returns the size of r as an uncompressed IPC stream, and the stream
// unless that is over maxBytes.
func (r Record) Encode(maxBytes int) (stream []byte, size int) {
	e := newEncoder()
	defer e.release()
	e.add(r.Schema.frame)
	e.dictionaries(r.Schema.Types, r.Columns)
	e.record(r)
	e.add(endOfStream)
	if e.size > maxBytes {
		return nil, e.size
	}
	return bytes.Join(e.chunks, nil), e.size
}

func (e *encoder) add(chunk []byte) {
	if len(chunk) > 0 {
		e.chunks = append(e.chunks, chunk)
		e.size += len(chunk)
	}
}

// block is where a frame lies among the encoder's chunks.
type block struct{ offset, prefix, body int }

// dictionaries adds a frame for each dictionary in the arrays, inner ones first.
func (e *encoder) dictionaries(types []Type, arrays []Array) (blocks []block) {
	for i := range types {
		t, a := &types[i], &arrays[i]
		if len(t.Children) > 0 {
			blocks = append(blocks, e.dictionaries(t.Children, a.Children)...)
		}
		if t.Layout == Dictionary {
			blocks = append(blocks, e.frame(t, a.Children[0].Len, t.Children, a.Children))
		}
	}
	return blocks
}

func (e *encoder) record(r Record) block { return e.frame(nil, r.Rows, r.Schema.Types, r.Columns) }

// frame adds a record batch, or with a dictionary type that type's values.
func (e *encoder) frame(dictionary *Type, rows int, types []Type, arrays []Array) block {
	offset, first := e.size, len(e.chunks)
	e.chunks = append(e.chunks, nil) // the prefix, which depends on the body
	e.nodes, e.buffers, e.variadic, e.body = e.nodes[:0], e.buffers[:0], e.variadic[:0], 0
	e.arrays(types, arrays)

	b := e.builder
	b.Reset()
	nodes, buffers := structs(b, e.nodes, 2), structs(b, e.buffers, 2)
	var variadic flatbuffers.UOffsetT
	if len(e.variadic) > 0 {
		variadic = structs(b, e.variadic, 1)
	}
	b.StartObject(batchVariadic + 1)
	b.PrependInt64Slot(batchRows, int64(rows), 0)
	b.PrependUOffsetTSlot(batchNodes, nodes, 0)
	b.PrependUOffsetTSlot(batchBuffers, buffers, 0)
	b.PrependUOffsetTSlot(batchVariadic, variadic, 0)
	header, kind := b.EndObject(), byte(recordFrame)
	if dictionary != nil {
		b.StartObject(dictionaryBatch + 1)
		b.PrependInt64Slot(dictionaryID, int64(dictionary.ordinal), 0)
		b.PrependUOffsetTSlot(dictionaryBatch, header, 0)
		header, kind = b.EndObject(), dictionaryFrame
	}
	start := len(e.prefixes)
	e.prefixes = appendPrefix(e.prefixes, b, kind, header, e.body)
	e.chunks[first] = e.prefixes[start:]
	e.size += len(e.chunks[first])
	return block{offset, len(e.chunks[first]), e.body}
}

func (e *encoder) arrays(types []Type, arrays []Array) {
	for i := range types {
		t, a := &types[i], &arrays[i]
		e.nodes = append(e.nodes, int64(a.Len), int64(a.Nulls))
		if t.Layout == Null {
			continue
		}
		e.buffer(a.Valid)
		if t.Layout != FixedList && t.Layout != Struct {
			e.buffer(a.Values)
		}
		if t.Layout == View {
			e.variadic = append(e.variadic, int64(len(a.Data)))
		}
		for _, data := range a.Data {
			e.buffer(data)
		}
		if t.Layout != Dictionary && len(t.Children) > 0 {
			e.arrays(t.Children, a.Children)
		}
	}
}

func (e *encoder) buffer(b []byte) {
	e.buffers = append(e.buffers, int64(e.body), int64(len(b)))
	pad := padding(len(b))
	e.add(b)
	e.add(pad)
	e.body += len(b) + len(pad)
}
