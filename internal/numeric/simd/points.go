package simd

import (
	"gonum.org/v1/gonum/mat"
)

// Points are rows packed in float32, to which squared distances take half the
// time. These are still zero between equal rows, and are right to about seven
// digits of the rows' own values. So the rows should lie around the origin, and
// must lie within 1e15 of it.
//
// The zero value is ready for Set. Between Sets it is safe for concurrent use.
type Points struct{ packed packed[float32] }

// Set replaces the points by the rows of y, in their memory if they fit.
func (p *Points) Set(y *mat.Dense) {
	s := scratch32.Get().(*scratch[float32])
	defer scratch32.Put(s)
	p.packed.pack(rounded(&s.rows, operandOf(y)).transposed())
}

// Len returns the number of points.
func (p *Points) Len() int { return p.packed.cols }

// SquaredDistances sets dst[i,j] to the squared distance from x[i] to point j.
// Once warm, it does not allocate.
func (p *Points) SquaredDistances(dst, x *mat.Dense) {
	p.distances(operandOf(dst), operandOf(x), x.RawMatrix().Rows, func(i int) int { return i })
}

// SquaredDistancesOf is SquaredDistances for the given rows of x, in that order.
func (p *Points) SquaredDistancesOf(dst, x *mat.Dense, rows []int) {
	p.distances(operandOf(dst), operandOf(x), len(rows), func(i int) int { return rows[i] })
}

func (p *Points) distances(out, in operand[float64], count int, rowOf func(int) int) {
	const batch = 48 // rows whose distances stay in the cache until they are widened
	n, d := p.Len(), in.cols
	mustAgree(out.rows == count && out.cols == n)
	s := scratch32.Get().(*scratch[float32])
	defer scratch32.Put(s)
	for first := 0; first < count; first += batch {
		rows := min(batch, count-first)
		s.rows, s.results = resized(s.rows, rows*d), resized(s.results, rows*n)
		for i := range rows {
			active.toFloat32(s.rows[i*d:][:d], in.data[rowOf(first+i)*in.row:][:d])
		}
		p.packed.sweep(active.distances32, operand[float32]{s.results, rows, n, n, 1}, operand[float32]{s.rows, rows, d, d, 1}, nil, &s.edge)
		for i := range rows {
			active.toFloat64(out.data[(first+i)*out.row:][:n], s.results[i*n:][:n])
		}
	}
}

// rounded returns a row-major matrix in float32, in the buffer's memory.
func rounded(buffer *[]float32, x operand[float64]) operand[float32] {
	*buffer = resized(*buffer, x.rows*x.cols)
	for i := range x.rows {
		active.toFloat32((*buffer)[i*x.cols:][:x.cols], x.data[i*x.row:][:x.cols])
	}
	return operand[float32]{*buffer, x.rows, x.cols, x.cols, 1}
}
