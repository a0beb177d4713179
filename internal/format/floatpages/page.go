package floatpages

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/thrift/lib/go/thrift"
	pool "github.com/libp2p/go-buffer-pool"
)

// mostHeaderBytes bounds a text in a page's header, where floats have only their statistics.
const mostHeaderBytes = 1 << 16

// ErrDamaged reports pages that contradict themselves or the footer.
var ErrDamaged = errors.New("its pages are damaged, or hold fewer rows than the footer states")

// pages walks through the pages of one column in one row group.
type pages struct {
	Column
	in        *bufio.Reader
	headers   thrift.TProtocol
	codec     compress.Codec // nil if pages are stored as they are
	mostBytes int            // of one page
	unread    int            // values, nulls and empty lists in later pages
	entries   []byte         // the dictionary

	// The current data page.
	body                     []byte
	left                     int // of its levels
	repetitions, definitions runs
	encoding                 int
	values                   []byte
	taken                    int // of its values
	indices                  runs
}

// next moves on to a data page that has levels.
func (p *pages) next() error {
	for p.left == 0 {
		pool.Put(p.body)
		p.body = nil
		h, err := readHeader(p.headers)
		if err != nil || min(h.bytes, h.storedBytes, h.values) < 0 || max(h.bytes, h.storedBytes) > p.mostBytes {
			return ErrDamaged
		}
		switch h.kind {
		case dataPage, dataPageV2:
			err = p.readData(h)
		case dictionaryPage:
			if p.entries != nil || h.encoding != plain && h.encoding != plainDictionary || h.values > h.bytes/p.size {
				return ErrDamaged
			}
			// Not from the pool, which would double the usual size of just over 1 MiB.
			p.entries = make([]byte, h.bytes)
			err = p.readBody(p.entries, h, 0)
			p.entries = p.entries[:h.values*p.size]
		default:
			_, err = p.in.Discard(h.storedBytes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readBody reads a page's bytes, of which the first raw were never compressed.
func (p *pages) readBody(body []byte, h header, raw int) error {
	compressed := p.codec != nil && h.compressed != 0 && h.storedBytes > raw
	if raw > min(h.bytes, h.storedBytes) || !compressed && h.bytes != h.storedBytes {
		return ErrDamaged
	}
	stored := body
	if compressed {
		stored = pool.Get(h.storedBytes)
		defer pool.Put(stored)
	}
	if _, err := io.ReadFull(p.in, stored); err != nil || !compressed {
		return err
	}
	copy(body, stored[:raw])
	rest := body[raw:len(body):len(body)]
	got := p.codec.Decode(rest, stored[raw:])
	if len(got) != len(rest) {
		return ErrDamaged
	}
	if len(got) > 0 && &got[0] != &rest[0] { // a codec may use memory of its own
		copy(rest, got)
	}
	return nil
}

func (p *pages) readData(h header) (err error) {
	raw := 0
	if h.kind == dataPageV2 {
		raw = h.repetitions + h.definitions
	}
	if h.values > p.unread || min(h.repetitions, h.definitions) < 0 {
		return ErrDamaged
	}
	p.body = pool.Get(h.bytes)
	if err := p.readBody(p.body, h, raw); err != nil {
		return err
	}
	p.values, p.encoding, p.taken, p.left, p.unread = p.body, h.encoding, 0, h.values, p.unread-h.values
	repeats := 0
	if p.list {
		repeats = 1
	}
	if p.repetitions, err = p.takeLevels(h.kind, h.repetitions, repeats); err != nil {
		return err
	}
	if p.definitions, err = p.takeLevels(h.kind, h.definitions, p.present); err != nil {
		return err
	}
	switch p.encoding {
	case plain, ByteStreamSplit:
	case dictionary, plainDictionary:
		if p.indices = (runs{}); len(p.values) > 0 && p.values[0] <= 32 {
			p.indices = runs{width: int(p.values[0]), data: p.values[1:]}
		}
	default:
		return fmt.Errorf("floats in encoding %d are not supported (write the file with plain or dictionary encoding)", p.encoding)
	}
	return nil
}

// takeLevels cuts levels up to most from the start of the page's values. stated
// is what the page's header says of them.
func (p *pages) takeLevels(kind, stated, most int) (runs, error) {
	size := stated
	switch {
	case kind == dataPageV2:
	case most == 0:
		size = 0
	case stated != runLength:
		return runs{}, fmt.Errorf("levels in encoding %d are not supported (write the file with a newer library)", stated)
	case len(p.values) < 4:
		return runs{}, ErrDamaged
	default:
		size, p.values = int(binary.LittleEndian.Uint32(p.values)), p.values[4:]
	}
	if size > len(p.values) {
		return runs{}, ErrDamaged
	}
	data := p.values[:size]
	p.values = p.values[size:]
	return levels(data, most), nil
}

// take fills dst with the page's next values, and reports false if it lacks them.
func (p *pages) take(dst []byte) bool {
	first, count, total := p.taken, len(dst)/p.size, len(p.values)/p.size
	p.taken += count
	switch {
	case count == 0:
	case p.encoding == dictionary || p.encoding == plainDictionary:
		if p.size == 4 {
			return lookUp(arrow.GetData[uint32](dst), arrow.GetData[uint32](p.entries), &p.indices)
		}
		return lookUp(arrow.GetData[uint64](dst), arrow.GetData[uint64](p.entries), &p.indices)
	case p.taken > total:
		return false
	case p.encoding == plain:
		copy(dst, p.values[first*p.size:])
	default: // the first bytes of all the values, then their second bytes, and so on
		for k := range p.size {
			for i, b := range p.values[k*total+first:][:count] {
				dst[i*p.size+k] = b
			}
		}
	}
	return true
}
