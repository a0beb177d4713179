package simd

import "gonum.org/v1/gonum/mat"

// ColumnAffine is Affine for rows that are stored by column, and gives the same bits.
// It computes the transposed product, so that no value has to be transposed.
// It is safe for concurrent use.
type ColumnAffine struct {
	centre  []float64
	weights operand[float64] // wᵀ, with the offset as one more column
}

// NewColumnAffine copies its arguments. It returns nil if w is diagonal, which Affine applies with no product.
func NewColumnAffine(centre []float64, w *mat.Dense, offset []float64) *ColumnAffine {
	rows := NewAffine(centre, w, offset).wide
	if rows.gains != nil {
		return nil
	}
	in, out := w.Dims()
	weights := mat.NewDense(out, in+1, nil)
	weights.Copy(w.T())
	weights.SetCol(in, rows.offset[:out])
	return &ColumnAffine{rows.centre, operandOf(weights)}
}

// Apply maps the rows whose feature k is x[k], and writes feature k of their images to
// dst[k·stride:]. It stops and reports false if an image is not finite, which
// is so for every row that is not. Once warm, it does not allocate.
func (a *ColumnAffine) Apply(dst []float64, stride int, x [][]float64) (finite bool) {
	in, out, n, width := len(a.centre), a.weights.rows, len(x[0]), panelWidth[float64]()
	mustAgree(len(x) == in && stride >= n && len(dst) >= (out-1)*stride+n)
	s := scratch64.Get().(*scratch[float64])
	defer scratch64.Put(s)
	p, panel := &s.right, (in+1)*width
	p.depth, p.data = in+1, resized(p.data, batchRows*(in+1))
	for i := range batchRows {
		p.data[i/width*panel+in*width+i%width] = 1 // the offset's factor
	}
	for first := 0; first < n; first += batchRows {
		p.cols = min(batchRows, n-first)
		whole := p.cols / width
		for k, column := range x {
			column = column[first:][:p.cols]
			active.toPanels(p.data[k*width:], panel, column, a.centre[k])
			if rest := column[whole*width:]; len(rest) > 0 {
				last := p.data[whole*panel+k*width:][:width]
				clear(last)
				for i, v := range rest {
					last[i] = v - a.centre[k]
				}
			}
		}
		p.sweep(active.multiply64, operand[float64]{dst[first:], out, p.cols, stride, 1}, a.weights, nil, &s.edge)
		for k := range out {
			if !active.finite64(dst[k*stride+first:][:p.cols]) {
				return false
			}
		}
	}
	return true
}

// toPanelsGo writes each whole panel's width of x, less centre, to dst, with their starts stride apart.
func toPanelsGo(dst []float64, stride int, x []float64, centre float64) {
	width := panelWidth[float64]()
	for panel := range len(x) / width {
		out := dst[panel*stride:][:width]
		for i, v := range x[panel*width:][:width] {
			out[i] = v - centre
		}
	}
}
