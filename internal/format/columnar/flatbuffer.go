package columnar

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Field numbers of the tables in Arrow's Message.fbs, Schema.fbs and File.fbs.
// The library's generated accessors are internal to it.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength        = 0, 1, 2, 3
	schemaEndianness, schemaFields, schemaMetadata                       = 0, 1, 2
	fieldName, fieldKind, fieldType                                      = 0, 2, 3
	fieldDictionary, fieldChildren, fieldMetadata                        = 4, 5, 6
	pairKey, pairValue                                                   = 0, 1
	encodingID, intBits, decimalBits, timestampZone, compressionCodec    = 0, 0, 2, 1, 0
	batchRows, batchNodes, batchBuffers, batchCompression, batchVariadic = 0, 1, 2, 3, 4
	dictionaryID, dictionaryBatch, dictionaryIsDelta                     = 0, 1, 2
	footerVersion, footerSchema, footerDictionaries, footerBatches       = 0, 1, 2, 3
)

// Kinds of frame.
const (
	schemaFrame = 1 + iota
	dictionaryFrame
	recordFrame
)

const (
	version5     = 4 // of the metadata, as numbered in Schema.fbs
	continuation = 0xFFFFFFFF
	fileMagic    = "ARROW1"
	pairBytes    = 16 // a node (length, nulls) or a buffer (offset, length)
	blockBytes   = 24 // a footer's (offset, metadata length, body length)
)

// table reads a flatbuffer table. Its methods panic on an offset that leaves
// the buffer; see recoverMetadata.
type table struct{ flatbuffers.Table }

func rootTable(b []byte) table {
	return table{flatbuffers.Table{Bytes: slices.Clip(b), Pos: flatbuffers.GetUOffsetT(b)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) offset(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(field)))
}

func (t table) child(field int) (table, bool) {
	o := t.offset(field)
	if o == 0 {
		return table{}, false
	}
	return t.follow(t.Pos + o), true
}

func (t table) follow(at flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}}
}

// vector returns the bytes of a vector whose elements have the given size.
func (t table) vector(field, size int) []byte {
	o := t.offset(field)
	if o == 0 {
		return nil
	}
	return t.Bytes[t.Vector(o):][:t.VectorLen(o)*size]
}

// tables iterates over a vector of tables.
func (t table) tables(field int) func(yield func(table) bool) {
	return func(yield func(table) bool) {
		for i := range len(t.vector(field, 4)) / 4 {
			if !yield(t.follow(t.Vector(t.offset(field)) + flatbuffers.UOffsetT(4*i))) {
				return
			}
		}
	}
}

// embed copies t's whole flatbuffer, whose offsets are all relative, into b
// and returns t's place there.
func embed(b *flatbuffers.Builder, t table) flatbuffers.UOffsetT {
	b.StartVector(1, len(t.Bytes), 8)
	for _, c := range slices.Backward(t.Bytes) {
		b.PlaceByte(c)
	}
	start := b.Offset()
	b.EndVector(len(t.Bytes))
	return start - t.Pos
}

// structs builds a vector of structs, each made of per 64-bit words.
func structs(b *flatbuffers.Builder, words []int64, per int) flatbuffers.UOffsetT {
	b.StartVector(8*per, len(words)/per, 8)
	for _, w := range slices.Backward(words) {
		b.PlaceInt64(w)
	}
	return b.EndVector(len(words) / per)
}

// appendPrefix finishes b as the metadata of a frame and appends it, after the
// continuation marker and its length.
func appendPrefix(dst []byte, b *flatbuffers.Builder, kind byte, header flatbuffers.UOffsetT, body int) []byte {
	b.StartObject(messageBodyLength + 1)
	b.PrependInt64Slot(messageBodyLength, int64(body), 0)
	b.PrependUOffsetTSlot(messageHeader, header, 0)
	b.PrependInt16Slot(messageVersion, version5, 0)
	b.PrependByteSlot(messageKind, kind, 0)
	b.Finish(b.EndObject())
	return appendFramed(dst, b.FinishedBytes())
}

func appendFramed(dst, metadata []byte) []byte {
	pad := padding(len(metadata))
	dst = le.AppendUint32(dst, continuation)
	dst = le.AppendUint32(dst, uint32(len(metadata)+len(pad)))
	return append(append(dst, metadata...), pad...)
}

var zeros [8]byte

// padding returns the zeros that bring n bytes to a multiple of eight.
func padding(n int) []byte { return zeros[:-n&7] }
