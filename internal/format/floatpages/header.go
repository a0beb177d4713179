package floatpages

import (
	"context"
	"encoding/binary"

	"github.com/apache/thrift/lib/go/thrift"
)

// Kinds of page.
const (
	dataPage       = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

// Encodings. The library does not know the last.
const (
	plain           = 0
	plainDictionary = 2
	runLength       = 3
	dictionary      = 8
	ByteStreamSplit = 9
)

// header is the fields of a PageHeader, and of the header within it, that are used.
type header struct {
	kind, bytes, storedBytes int
	checksum                 int
	values, encoding         int
	// The encodings of the levels in a first-version page, and their bytes in a second-version one.
	definitions, repetitions int
	compressed               int
}

func readHeader(in thrift.TProtocol) (h header, _ error) {
	h.compressed, h.checksum = 1, noChecksum
	err := readStruct(in, []*int{1: &h.kind, 2: &h.bytes, 3: &h.storedBytes, 4: &h.checksum}, map[int16][]*int{
		5: {1: &h.values, 2: &h.encoding, 3: &h.definitions, 4: &h.repetitions},
		7: {1: &h.values, 2: &h.encoding},
		8: {1: &h.values, 4: &h.encoding, 5: &h.definitions, 6: &h.repetitions, 7: &h.compressed},
	})
	return h, err
}

// readStruct reads the integers and booleans that have a place, by field number,
// and those of the inner structs. It skips the other fields.
func readStruct(in thrift.TProtocol, places []*int, inner map[int16][]*int) error {
	ctx := context.Background()
	if _, err := in.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		wanted := id >= 0 && int(id) < len(places) && places[id] != nil
		switch {
		case err != nil:
		case kind == thrift.STOP:
			return in.ReadStructEnd(ctx)
		case kind == thrift.STRUCT && inner[id] != nil:
			err = readStruct(in, inner[id], nil)
		case kind == thrift.I32 && wanted:
			var v int32
			v, err = in.ReadI32(ctx)
			*places[id] = int(v)
		case kind == thrift.BOOL && wanted:
			var set bool
			if set, err = in.ReadBool(ctx); !set {
				*places[id] = 0
			}
		default:
			err = thrift.SkipDefaultDepth(ctx, in, kind)
		}
		if err != nil {
			return err
		}
	}
}

// appendHeader appends the header of an uncompressed first-version page of plain
// values, in Thrift's compact protocol.
func appendHeader(dst []byte, values, bytes int) []byte {
	// A field starts with the step from the last field's number, and its type.
	const nextInteger, structTwoOn, stop = 1<<4 | 5, 2<<4 | 12, 0
	integers := func(all ...int) {
		for _, v := range all {
			dst = binary.AppendVarint(append(dst, nextInteger), int64(v))
		}
	}
	integers(dataPage, bytes, bytes)
	dst = append(dst, structTwoOn)
	integers(values, plain, runLength, runLength)
	return append(dst, stop, stop)
}
