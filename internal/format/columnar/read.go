package columnar

import (
	"errors"
	"fmt"
	"io"
	"unsafe"

	flatbuffers "github.com/google/flatbuffers/go"
)

var (
	errNotArrow = errors.New("not Arrow IPC data")
	errLegacy   = errors.New("the Arrow data has the framing from before Arrow 0.15 (write it with a newer library, and without use_legacy_format)")
	errCut      = errors.New("the Arrow data is cut short")
	errNoEnd    = fmt.Errorf("%w: it lacks the end-of-stream marker (close the writer before sending)", errCut)
)

// Reader reads the record batches of an IPC stream or an IPC file, telling the
// two apart by their first bytes.
type Reader struct {
	memory []byte      // the input, or
	file   io.ReaderAt // where to read it
	size   int

	next    int   // in a stream, the next frame's offset
	indexed bool  // an IPC file,
	blocks  []int // and the offsets of the frames still to read

	tangled bool // some buffer was compressed, or may overlap another

	limits       Limits
	budget       budget
	schema       *wireSchema
	dictionaries map[int64][]Array // each slice holds one array, and is shared
}

// NewReader starts reading a file. The limits hold for each record batch.
func NewReader(file io.ReaderAt, size int, limits Limits) (*Reader, error) {
	r := &Reader{file: file, size: size, limits: limits}
	return r, r.open()
}

// Decode joins all the record batches in data, to which the result refers.
// The limits hold for them together, and a stream must end with its marker.
//
// inPlace reports that data is a stream of one batch whose buffers each have
// bytes of their own in it, so that a copy of it can be patched; see Offset.
func Decode(data []byte, limits Limits) (_ Record, inPlace bool, _ error) {
	r := Reader{memory: data, size: len(data), limits: limits}
	if err := r.open(); err != nil {
		return Record{}, false, err
	}
	records, rows := make([]Record, 0, 1), 0
	for {
		record, err := r.record()
		if errors.Is(err, io.EOF) {
			record, err = Concat(r.Schema(), records)
			return record, len(records) == 1 && !r.indexed && !r.tangled, err
		}
		if err != nil {
			return Record{}, false, err
		}
		if rows += record.Rows; rows > limits.Rows {
			return Record{}, false, fmt.Errorf("%w of %d rows", ErrLimit, limits.Rows)
		}
		records = append(records, record)
	}
}

// Offset returns where buffer starts within data, of which it must be a part.
func Offset(data, buffer []byte) int {
	return int(uintptr(unsafe.Pointer(&buffer[0])) - uintptr(unsafe.Pointer(&data[0])))
}

// Schema returns the schema of every record.
func (r *Reader) Schema() *Schema { return r.schema.Schema }

// Next returns the next record batch, or io.EOF.
func (r *Reader) Next() (Record, error) {
	r.budget.spent = 0
	return r.record()
}

func (r *Reader) bytes(offset, n int) ([]byte, error) {
	if offset < 0 || n < 0 || n > r.size-offset {
		return nil, errCut
	}
	if r.file == nil {
		return r.memory[offset : offset+n : offset+n], nil
	}
	if n > r.limits.DecodedBytes {
		return nil, fmt.Errorf("a record batch is %w of %d bytes", ErrLimit, r.limits.DecodedBytes)
	}
	b := make([]byte, n)
	if got, err := r.file.ReadAt(b, int64(offset)); got < n {
		return nil, err
	}
	return b, nil
}

// isLegacy recognises a frame that has no continuation marker. It starts with the length of a
// flatbuffer, padded so that the two end at a multiple of 8, and that with the small offset of its root.
func (r *Reader) isLegacy(offset int) bool {
	start, err := r.bytes(offset, 8)
	if err != nil {
		return false
	}
	length, root := int64(le.Uint32(start)), int64(le.Uint32(start[4:]))
	return length%8 == 4 && length < int64(r.size) && root >= 4 && root < length
}

func (r *Reader) open() (err error) {
	defer recoverMetadata(&err)
	r.budget.limit = r.limits.DecodedBytes
	start, err := r.bytes(0, min(r.size, len(fileMagic)))
	switch {
	case err != nil:
		return err
	case string(start) == fileMagic:
		return r.openIndex()
	case r.isLegacy(0):
		return errLegacy
	case len(start) < 4 || le.Uint32(start) != continuation:
		return fmt.Errorf("%w: it starts with %q", errNotArrow, start)
	}
	f, err := r.frame()
	if errors.Is(err, io.EOF) || err == nil && f.kind != schemaFrame {
		return damaged("it does not start with a schema")
	}
	if err != nil {
		return err
	}
	if len(f.body) > 0 {
		return damaged("its schema has a body")
	}
	r.schema, err = cachedSchema(f.header.Bytes, r.limits)
	return err
}

// openIndex reads the footer of an IPC file.
func (r *Reader) openIndex() error {
	end := r.size - 4 - len(fileMagic)
	tail, err := r.bytes(end, 4+len(fileMagic))
	if err != nil || string(tail[4:]) != fileMagic {
		return fmt.Errorf("%w: it lacks the footer", errCut)
	}
	n := int(le.Uint32(tail))
	data, err := r.bytes(end-n, n)
	if err != nil {
		return err
	}
	footer := rootTable(data)
	schema, ok := footer.child(footerSchema)
	if !ok || int(schema.Pos) >= len(data) {
		return damaged("its footer has no schema")
	}
	b := flatbuffers.NewBuilder(len(data) + 64)
	frame := appendPrefix(nil, b, schemaFrame, embed(b, schema), 0)
	if r.schema, _, err = parseSchema(frame[8:], r.limits); err != nil {
		return err
	}
	for _, field := range []int{footerDictionaries, footerBatches} {
		for v := footer.vector(field, blockBytes); len(v) > 0; v = v[blockBytes:] {
			r.blocks = append(r.blocks, int(le.Uint64(v)))
		}
	}
	r.indexed = true
	return r.schema.encode() // or every message would carry the whole footer
}

type frame struct {
	kind   byte
	header table
	body   []byte
}

// frame returns the next frame, or io.EOF.
func (r *Reader) frame() (frame, error) {
	switch {
	case r.indexed && len(r.blocks) == 0:
		return frame{}, io.EOF
	case r.indexed:
		r.next, r.blocks = r.blocks[0], r.blocks[1:]
	case r.next == r.size && r.file == nil:
		return frame{}, errNoEnd
	case r.next == r.size:
		return frame{}, io.EOF
	}
	prefix, err := r.take(8)
	if err != nil {
		return frame{}, err
	}
	n := int(le.Uint32(prefix[4:]))
	switch {
	case le.Uint32(prefix) != continuation && r.isLegacy(r.next-8):
		return frame{}, errLegacy
	case le.Uint32(prefix) != continuation || n == 0 && r.indexed:
		return frame{}, damaged("no frame starts at byte %d", r.next-8)
	case n == 0 && r.next < r.size:
		return frame{}, fmt.Errorf("%d bytes follow the end of the Arrow stream", r.size-r.next)
	case n == 0:
		return frame{}, io.EOF
	}
	metadata, err := r.take(n)
	if err != nil {
		return frame{}, err
	}
	message := rootTable(metadata)
	header, ok := message.child(messageHeader)
	if !ok {
		return frame{}, errMetadata
	}
	body, err := r.take(int(message.GetInt64Slot(slot(messageBodyLength), 0)))
	return frame{message.GetByteSlot(slot(messageKind), 0), header, body}, err
}

func (r *Reader) take(n int) ([]byte, error) {
	b, err := r.bytes(r.next, n)
	r.next += len(b)
	return b, err
}

// record reads up to and including the next record batch.
func (r *Reader) record() (_ Record, err error) {
	defer recoverMetadata(&err)
	for {
		f, err := r.frame()
		if err != nil {
			return Record{}, err
		}
		if err := r.budget.spend(arrayCost); err != nil {
			return Record{}, err
		}
		switch f.kind {
		case recordFrame:
			return r.loadRecord(f)
		case dictionaryFrame:
			if err := r.loadDictionary(f); err != nil {
				return Record{}, err
			}
		default:
			return Record{}, damaged("a frame of kind %d follows the schema", f.kind)
		}
	}
}

// DecodeSchema reads the schema with which data starts.
func DecodeSchema(data []byte, limits Limits) (*Schema, error) {
	r := Reader{memory: data, size: len(data), limits: limits}
	if err := r.open(); err != nil {
		return nil, err
	}
	return r.Schema(), nil
}
