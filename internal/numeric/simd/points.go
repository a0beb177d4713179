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
	const rows = 48 // whose distances stay in the cache until they are widened
	out, in, n := operandOf(dst), operandOf(x), p.Len()
	mustAgree(out.rows == in.rows && out.cols == n)
	s := scratch32.Get().(*scratch[float32])
	defer scratch32.Put(s)
	for first := 0; first < in.rows; first += rows {
		batch := rounded(&s.rows, in.slice(first, rows))
		s.results = resized(s.results, batch.rows*n)
		p.packed.sweep(active.distances32, operand[float32]{s.results, batch.rows, n, n, 1}, batch, nil, &s.edge)
		for i := range batch.rows {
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
