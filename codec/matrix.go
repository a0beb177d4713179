package codec

import (
	"math"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/columnar"
)

// Scalar columns are transposed in tiles of this many rows and columns: a cache
// line's worth of each row, and few enough rows to stay in the cache.
const (
	tileRows    = 128
	tileColumns = 8
)

// tile is a piece of each of some columns: the column's own memory where that
// is plain float64, and otherwise scratch.
type tile struct {
	columns [tileColumns][]float64
	scratch [tileColumns][tileRows]float64
}

// eachTile calls visit for pieces that cover the row-major matrix x: a vector,
// or adjacent scalars, over some rows. corner starts at the piece's first element.
func (p *plan) eachTile(x []float64, visit func(t *tile, sites []site, corner []float64, first, rows int)) {
	t := tiles.Get().(*tile)
	for first, total := 0, len(x)/max(1, p.dims); first < total; first += tileRows {
		for sites := p.sites; len(sites) > 0; {
			n := 1
			for n < min(len(sites), tileColumns) && sites[0].Width == 0 && sites[n].Width == 0 {
				n++
			}
			visit(t, sites[:n], x[first*p.dims+sites[0].dim:], first, min(tileRows, total-first))
			sites = sites[n:]
		}
	}
	clear(t.columns[:])
	tiles.Put(t)
}

var tiles = sync.Pool{New: func() any { return new(tile) }}

// read fills the row-major matrix x with the features among the parsed columns.
// Whatever is not a number, such as a null or a vector of the wrong length, becomes NaN.
func (p *plan) read(x []float64, columns []columnar.Array) {
	p.eachTile(x, func(t *tile, sites []site, corner []float64, first, rows int) {
		if s := &sites[0]; s.Width > 0 {
			s.readVectors(corner, p.dims, &columns[s.column], first, rows)
			return
		}
		for k := range sites {
			if a := &columns[sites[k].column]; sites[k].number == arrow.FLOAT64 && a.Nulls == 0 {
				t.columns[k] = arrow.GetData[float64](a.Values)[first : first+rows]
			} else {
				t.columns[k] = t.scratch[k][:rows]
				widen(t.columns[k], sites[k].number, a, first)
			}
		}
		columnsToRows(corner, p.dims, t.columns[:len(sites)])
	})
	for row := 0; p.unreadColumn >= 0 && row*p.dims < len(x); row++ {
		if !columns[p.unreadColumn].IsNull(row) {
			x[row*p.dims] = math.NaN()
		}
	}
}

// write stores the row-major matrix y in the buffers that values gives for the
// sites, each with room for every row in its output type.
func (p *plan) write(y []float64, values func(*site) []byte) {
	p.eachTile(y, func(t *tile, sites []site, corner []float64, first, rows int) {
		if s := &sites[0]; s.Width > 0 {
			for i, dst := 0, values(s); i < rows; i++ {
				narrow(dst, s.outputNumber(), (first+i)*s.Width, corner[i*p.dims:][:s.Width])
			}
			return
		}
		for k := range sites {
			if t.columns[k] = t.scratch[k][:rows]; sites[k].outputNumber() == arrow.FLOAT64 {
				t.columns[k] = arrow.GetData[float64](values(&sites[k]))[first : first+rows]
			}
		}
		rowsToColumns(t.columns[:len(sites)], corner, p.dims)
		for k := range sites {
			if s := &sites[k]; s.outputNumber() != arrow.FLOAT64 {
				narrow(values(s), s.number, first, t.columns[k])
			}
		}
	})
}

func columnsToRows(x []float64, stride int, columns [][]float64) {
	for ; len(columns) >= 4; x, columns = x[4:], columns[4:] {
		a := columns[0]
		b, c, d := columns[1][:len(a)], columns[2][:len(a)], columns[3][:len(a)]
		for i, at := 0, 0; i < len(a); i, at = i+1, at+stride {
			row := x[at : at+4 : at+4]
			row[0], row[1], row[2], row[3] = a[i], b[i], c[i], d[i]
		}
	}
	for k, column := range columns {
		for i, v := range column {
			x[i*stride+k] = v
		}
	}
}

func rowsToColumns(columns [][]float64, x []float64, stride int) {
	for ; len(columns) >= 4; x, columns = x[4:], columns[4:] {
		a := columns[0]
		b, c, d := columns[1][:len(a)], columns[2][:len(a)], columns[3][:len(a)]
		for i, at := 0, 0; i < len(a); i, at = i+1, at+stride {
			row := x[at : at+4 : at+4]
			a[i], b[i], c[i], d[i] = row[0], row[1], row[2], row[3]
		}
	}
	for k, column := range columns {
		for i := range column {
			column[i] = x[i*stride+k]
		}
	}
}

func (s *site) readVectors(x []float64, stride int, a *columnar.Array, first, rows int) {
	for i := range rows {
		vector := x[i*stride:][:s.Width]
		if from, length := s.vector(a, first+i); length == s.Width {
			widen(vector, s.number, &a.Children[0], from)
			continue
		}
		for k := range vector {
			vector[k] = math.NaN()
		}
	}
}

// vector returns where a row's vector starts and its length, which is -1 for a null.
func (s *site) vector(a *columnar.Array, row int) (from, length int) {
	if a.IsNull(row) {
		return 0, -1
	}
	from, to := s.list.Range(a, row)
	return from, to - from
}
