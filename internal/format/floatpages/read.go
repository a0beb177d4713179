package floatpages

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/thrift/lib/go/thrift"
	pool "github.com/libp2p/go-buffer-pool"

	"github.com/otstream/otstream/internal/format/columnar"
)

// mostExpected bounds the memory that is set aside on the footer's word alone.
const mostExpected = 16 << 20

// Chunk is what a file's footer says of one column in one row group.
type Chunk struct {
	// Pages starts at the first page, and may go on past the last.
	Pages       io.Reader
	Compression compress.Compression
	Rows        int
	Values      int // with nulls and empty lists
	// MostBytes bounds a page, and the floats of one Read.
	MostBytes int
}

// Reader reads the rows of a chunk in order. The library's codecs panic on
// damaged data, and so may it.
type Reader struct {
	pages
	perRow int // values, rounded up: by the footer, and then as in the last Read
}

// NewReader starts reading a chunk.
func (c Column) NewReader(chunk Chunk) (_ *Reader, err error) {
	in := bufio.NewReader(chunk.Pages)
	limits := &thrift.TConfiguration{MaxMessageSize: mostHeaderBytes}
	r := &Reader{perRow: 1, pages: pages{
		Column: c, in: in, headers: thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: in}, limits),
		unread: max(0, chunk.Values), mostBytes: min(chunk.MostBytes, math.MaxInt32),
	}}
	if c.list {
		r.perRow = min(1+(r.unread-1)/max(1, chunk.Rows), mostExpected)
	}
	if chunk.Compression != compress.Codecs.Uncompressed {
		r.codec, err = compress.GetCodec(chunk.Compression)
	}
	return r, err
}

// Close gives the reader's memory back to the pool. The arrays that it returned stay valid.
func (r *Reader) Close() {
	pool.Put(r.body)
	r.pages = pages{}
}

// rows is an array under construction.
type rows struct {
	floats              []byte // from the pool
	offsets             []byte
	count, slots        int
	decoded             int // slots; the others are still to be taken from the page
	nullRows, nullSlots [][2]int
}

// Read returns the next n > 0 rows, and the pooled memory that holds their floats.
func (r *Reader) Read(n int) (_ columnar.Array, borrowed []byte, _ error) {
	out := rows{floats: pool.Get(min(n*r.perRow*r.size, mostExpected))}
	if r.list {
		out.offsets = make([]byte, 0, 4*(n+1))
	}
	// A list may go on in the next page.
	for more := true; more && (r.left > 0 || r.unread > 0) && (out.count < n || r.list); {
		err := r.next()
		if err == nil {
			more, err = r.readPage(&out, n)
		}
		if err != nil {
			return columnar.Array{}, nil, err
		}
	}
	if out.count < n {
		return columnar.Array{}, nil, ErrDamaged
	}
	r.perRow = (out.slots + n - 1) / n
	a := withNulls(columnar.Array{Len: out.slots, Values: out.floats[: out.slots*r.size : out.slots*r.size]}, out.nullSlots)
	if r.list {
		offsets := binary.LittleEndian.AppendUint32(out.offsets, uint32(out.slots))
		a = withNulls(columnar.Array{Len: n, Values: offsets, Children: []columnar.Array{a}}, out.nullRows)
	}
	return a, out.floats, nil
}

func withNulls(a columnar.Array, ranges [][2]int) columnar.Array {
	for _, r := range ranges {
		for i := r[0]; i < r[1]; i++ {
			a.SetNull(i)
		}
	}
	return a
}

// readPage adds the current page's levels, up to the start of row n. It reports
// whether it reached the page's end first.
func (r *Reader) readPage(out *rows, n int) (more bool, _ error) {
	for r.left > 0 {
		repetition, repeated := r.repetitions.peek()
		level, count := r.definitions.peek()
		count = min(count, repeated, r.left)
		// DuckDB goes on with a null array as if it had its elements. An empty list cannot go on.
		if count == 0 || level > r.present || repetition > 0 && (out.count == 0 || level == r.slot-1) {
			return false, ErrDamaged
		}
		if repetition == 0 {
			if count = min(count, n-out.count); count == 0 {
				break
			}
			r.startRows(out, level, count)
		}
		if level >= r.slot {
			if err := r.addSlots(out, level, count); err != nil {
				return false, err
			}
		}
		r.repetitions.skip(count)
		r.definitions.skip(count)
		r.left -= count
	}
	return r.left == 0, r.decode(out)
}

func (r *Reader) startRows(out *rows, level, count int) {
	if level < r.slot-1 {
		out.nullRows = append(out.nullRows, [2]int{out.count, out.count + count})
	}
	out.count += count
	for i, at := 0, out.slots; r.list && i < count; i++ {
		if out.offsets = binary.LittleEndian.AppendUint32(out.offsets, uint32(at)); level >= r.slot {
			at++
		}
	}
}

// addSlots makes room for floats that are present or null. Those that are
// present wait for decode, which then takes many at once.
func (r *Reader) addSlots(out *rows, level, count int) error {
	end := (out.slots + count) * r.size
	if end > r.mostBytes {
		return fmt.Errorf("a batch of its rows is %w of %d bytes", columnar.ErrLimit, r.mostBytes)
	}
	if end > cap(out.floats) {
		larger := pool.Get(end)
		copy(larger, out.floats[:out.decoded*r.size])
		pool.Put(out.floats)
		out.floats = larger
	}
	if level < r.present {
		if err := r.decode(out); err != nil {
			return err
		}
		clear(out.floats[out.slots*r.size : end])
		out.nullSlots = append(out.nullSlots, [2]int{out.slots, out.slots + count})
		out.decoded += count
	}
	out.slots += count
	return nil
}

func (r *Reader) decode(out *rows) error {
	if !r.take(out.floats[out.decoded*r.size : out.slots*r.size]) {
		return ErrDamaged
	}
	out.decoded = out.slots
	return nil
}
