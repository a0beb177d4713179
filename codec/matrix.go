package codec

import (
	"math"
	"slices"

	"github.com/otstream/otstream/internal/columnar"
)

// Scalar columns are transposed in tiles of this many rows and columns: a cache
// line's worth of each row, and few enough rows to stay in the cache.
const (
	tileRows    = 128
	tileColumns = 8
)

// tile holds a piece of each of its columns, widened.
type tile [tileColumns][tileRows]float64

// scalarRun returns how many of the first sites are scalars, up to a tile's worth.
func scalarRun(sites []site) int {
	n := 0
	for n < min(len(sites), tileColumns) && sites[n].Width == 0 {
		n++
	}
	return n
}

// read fills the row-major matrix x with the features among the parsed columns.
// Whatever is not a
// number, such as a null or a vector of the wrong length, becomes NaN.
func (p *plan) read(x []float64, columns []columnar.Array) {
	var t tile
	for first, total := 0, len(x)/max(1, p.dims); first < total; first += tileRows {
		rows := min(tileRows, total-first)
		for sites := p.sites; len(sites) > 0; {
			n, corner := scalarRun(sites), x[first*p.dims+sites[0].dim:]
			if n == 0 {
				sites[0].readVectors(corner, p.dims, &columns[sites[0].column], first, rows)
			}
			for k := range n {
				widen(t[k][:rows], sites[k].number, &columns[sites[k].column], first)
			}
			t.toRows(corner, p.dims, rows, n)
			sites = sites[max(1, n):]
		}
	}
	for row := 0; p.unreadColumn >= 0 && row*p.dims < len(x); row++ {
		if !columns[p.unreadColumn].IsNull(row) {
			x[row*p.dims] = math.NaN()
		}
	}
}

func (t *tile) toRows(x []float64, stride, rows, columns int) {
	if columns < tileColumns {
		for k := range columns {
			for i, v := range t[k][:rows] {
				x[i*stride+k] = v
			}
		}
		return
	}
	for i := range t[0][:rows] {
		row := (*[tileColumns]float64)(x[i*stride:])
		row[0], row[1], row[2], row[3] = t[0][i], t[1][i], t[2][i], t[3][i]
		row[4], row[5], row[6], row[7] = t[4][i], t[5][i], t[6][i], t[7][i]
	}
}

func (t *tile) fromRows(x []float64, stride, rows, columns int) {
	if columns < tileColumns {
		for k := range columns {
			for i := range t[k][:rows] {
				t[k][i] = x[i*stride+k]
			}
		}
		return
	}
	for i := range t[0][:rows] {
		row := (*[tileColumns]float64)(x[i*stride:])
		t[0][i], t[1][i], t[2][i], t[3][i] = row[0], row[1], row[2], row[3]
		t[4][i], t[5][i], t[6][i], t[7][i] = row[4], row[5], row[6], row[7]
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

// write returns r with its features replaced by the rows of y. With keepNulls,
// what was null stays so.
func (p *plan) write(r columnar.Record, y []float64, keepNulls bool) columnar.Record {
	if keepNulls {
		r.Columns = p.parse(r)
	}
	out := columnar.Record{Schema: p.output, Rows: r.Rows, Columns: slices.Clone(r.Columns)}
	space := make([]byte, r.Rows*p.outputBytes)
	for i := range p.sites {
		s := &p.sites[i]
		size, _ := floatFormat(s.outputNumber())
		size *= r.Rows * s.dims()
		values, old := space[:size:size], &r.Columns[s.column]
		space = space[size:]
		if s.Width > 0 {
			out.Columns[s.column] = s.writeVectors(old, values, y, p.dims, keepNulls)
			continue
		}
		out.Columns[s.column] = columnar.Array{Len: r.Rows, Values: values}
		for row := 0; keepNulls && old.Nulls > 0 && row < r.Rows; row++ {
			if old.IsNull(row) {
				out.Columns[s.column].SetNull(row)
			}
		}
	}
	p.writeScalars(out, y)
	if p.unreadColumn >= 0 {
		out.Columns = slices.Delete(out.Columns, p.unreadColumn, p.unreadColumn+1)
	}
	return out
}

func (p *plan) writeScalars(out columnar.Record, y []float64) {
	var t tile
	for first := 0; first < out.Rows; first += tileRows {
		rows := min(tileRows, out.Rows-first)
		for sites := p.sites; len(sites) > 0; {
			n := scalarRun(sites)
			t.fromRows(y[first*p.dims+sites[0].dim:], p.dims, rows, n)
			for k := range n {
				narrow(out.Columns[sites[k].column].Values, sites[k].outputNumber(), first, t[k][:rows])
			}
			sites = sites[max(1, n):]
		}
	}
}

func (s *site) writeVectors(old *columnar.Array, values []byte, y []float64, stride int, keepNulls bool) columnar.Array {
	t, list := s.list, columnar.Array{Len: old.Len}
	elements := columnar.Array{Len: old.Len * s.Width, Values: values}
	if t.Layout == columnar.List {
		list.Values = make([]byte, t.Width, (old.Len+1)*t.Width)
	}
	at := 0
	for row := range old.Len {
		from, length := 0, 0
		if keepNulls {
			from, length = s.vector(old, row)
		}
		null := length < 0
		if null {
			list.SetNull(row)
		}
		if !null || t.Layout == columnar.FixedList {
			narrow(values, s.outputNumber(), at, y[row*stride+s.dim:][:s.Width])
			for k := range length {
				if old.Children[0].IsNull(from + k) {
					elements.SetNull(at + k)
				}
			}
			at += s.Width
		}
		if t.Layout == columnar.List {
			list.Values = t.AppendIndex(list.Values, at)
		}
	}
	list.Children = []columnar.Array{elements}
	return list
}
