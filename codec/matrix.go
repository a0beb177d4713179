package codec

import (
	"iter"
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
)

// Scalar columns are transposed in tiles of this many rows and columns: a cache
// line's worth of each row, and few enough rows to stay in the cache.
const (
	tileRows    = blockRows
	tileColumns = 8
)

// A tile is a vector, or adjacent scalars, over some rows of a matrix.
type tile struct {
	sites       []site
	first, rows int
	corner      int // its first element's place in the matrix
}

// tiles covers a row-major matrix of so many elements.
func (p *plan) tiles(elements int) iter.Seq[tile] {
	return func(yield func(tile) bool) {
		for first, total := 0, elements/max(1, p.dims); first < total; first += tileRows {
			for sites := p.sites; len(sites) > 0; {
				n := 1
				for n < min(len(sites), tileColumns) && sites[0].Width == 0 && sites[n].Width == 0 {
					n++
				}
				if !yield(tile{sites[:n], first, min(tileRows, total-first), first*p.dims + sites[0].dim}) {
					return
				}
				sites = sites[n:]
			}
		}
	}
}

// readRows fills the row-major matrix x with the features among the parsed
// columns, from the given row on. Whatever is not a number, such as a null or a
// vector of the wrong length, becomes NaN.
func readRows[T float](p *plan, x []T, columns []columnar.Array, from int) {
	var pieces [tileColumns][]T // a column's own memory where that is plain T, and otherwise scratch
	scratch := spare.Borrow[T](tileColumns * tileRows)
	defer spare.GiveBack(scratch)
	for t := range p.tiles(len(x)) {
		first := from + t.first
		if s := &t.sites[0]; s.Width > 0 {
			readVectors(s, x[t.corner:], p.dims, &columns[s.column], first, t.rows)
			continue
		}
		for k := range t.sites {
			if a := &columns[t.sites[k].column]; t.sites[k].number == numberOf[T]() && a.Nulls == 0 {
				pieces[k] = arrow.GetData[T](a.Values)[first:][:t.rows]
			} else {
				pieces[k] = scratch[k*tileRows:][:t.rows]
				widen(pieces[k], t.sites[k].number, a, first)
			}
		}
		simd.ToRows(x[t.corner:], p.dims, pieces[:len(t.sites)])
	}
	for row := 0; p.unreadColumn >= 0 && row*p.dims < len(x); row++ {
		if !columns[p.unreadColumn].IsNull(from + row) {
			x[row*p.dims] = T(math.NaN())
		}
	}
}

// writeRows stores the row-major matrix y, from the given row on, in the buffers
// that values gives for the sites. Each has room for every row in its output type.
func writeRows[T float](p *plan, y []T, values func(*site) []byte, from int) {
	var pieces [tileColumns][]T
	scratch := spare.Borrow[T](tileColumns * tileRows)
	defer spare.GiveBack(scratch)
	for t := range p.tiles(len(y)) {
		first := from + t.first
		if s := &t.sites[0]; s.Width > 0 {
			for i, dst := 0, values(s); i < t.rows; i++ {
				narrow(dst, s.outputNumber(), (first+i)*s.Width, y[t.corner+i*p.dims:][:s.Width])
			}
			continue
		}
		for k := range t.sites {
			if pieces[k] = scratch[k*tileRows:][:t.rows]; t.sites[k].outputNumber() == numberOf[T]() {
				pieces[k] = arrow.GetData[T](values(&t.sites[k]))[first:][:t.rows]
			}
		}
		simd.ToColumns(pieces[:len(t.sites)], y[t.corner:], p.dims)
		for k := range t.sites {
			if s := &t.sites[k]; s.outputNumber() != numberOf[T]() {
				narrow(values(s), s.outputNumber(), first, pieces[k])
			}
		}
	}
}

func readVectors[T float](s *site, x []T, stride int, a *columnar.Array, first, rows int) {
	for i := range rows {
		vector := x[i*stride:][:s.Width]
		if from, length := s.vector(a, first+i); length == s.Width {
			widen(vector, s.number, &a.Children[0], from)
			continue
		}
		for k := range vector {
			vector[k] = T(math.NaN())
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
