package floatpages

import (
	"encoding/binary"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

const (
	pageBytes = 256 << 10
	// leastWidth is the shortest vector whose levels, two runs to a row, are small beside it.
	leastWidth = 16
)

// Dense is the rows of a chunk that has no null, and whose lists have one length.
type Dense struct {
	Column
	// Pieces holds the floats, in order.
	Pieces      [][]byte
	rows, width int
}

// Join returns the arrays, none of them empty, as one chunk, or false if they are not dense.
func (c Column) Join(arrays []*columnar.Array) (d Dense, ok bool) {
	d.Column, d.width = c, 1
	for i, a := range arrays {
		floats, from := a, 0
		if c.list {
			offsets := arrow.GetData[int32](a.Values)[:a.Len+1]
			if floats, from = &a.Children[0], int(offsets[0]); i == 0 {
				d.width = int(offsets[1]) - from
			}
			for row, offset := range offsets {
				if int(offset) != from+row*d.width || d.width < leastWidth {
					return d, false
				}
			}
		}
		if a.Nulls > 0 || floats.Nulls > 0 {
			return d, false
		}
		d.Pieces, d.rows = append(d.Pieces, floats.Values[from*c.size:][:a.Len*d.width*c.size]), d.rows+a.Len
	}
	return d, true
}

// Values returns the number of floats.
func (d Dense) Values() int { return d.rows * d.width }

// WriteTo writes the chunk as uncompressed pages in the plain encoding.
func (d Dense) WriteTo(w io.Writer) (written int64, err error) {
	write := func(b []byte) {
		if err == nil {
			_, err = w.Write(b)
			written += int64(len(b))
		}
	}
	var levels, piece []byte
	pieces, rowBytes := d.Pieces, d.width*d.size
	pageRows := max(1, pageBytes/rowBytes)
	for first := 0; first < d.rows; first += pageRows {
		rows := min(pageRows, d.rows-first)
		levels = d.appendLevels(levels[:0], rows)
		write(appendHeader(nil, rows*d.width, len(levels)+rows*rowBytes))
		write(levels)
		for left := rows * rowBytes; left > 0; {
			if len(piece) == 0 {
				piece, pieces = pieces[0], pieces[1:]
			}
			n := min(left, len(piece))
			write(piece[:n])
			piece, left = piece[n:], left-n
		}
	}
	return written, err
}

// appendLevels appends the levels of so many rows, each kind after its length.
func (d Dense) appendLevels(dst []byte, rows int) []byte {
	section := func(runs []byte, times int) {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(times*len(runs)))
		for range times {
			dst = append(dst, runs...)
		}
	}
	if d.list {
		section(appendRun(appendRun(nil, 0, 1), 1, d.width-1), rows)
	}
	if d.present > 0 {
		section(appendRun(nil, d.present, rows*d.width), 1)
	}
	return dst
}
