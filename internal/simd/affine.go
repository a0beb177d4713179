package simd

import "gonum.org/v1/gonum/mat"

// Affine computes (x − centre)·w + offset.
type Affine struct {
	centre, offset []float64
	w              *mat.Dense
}

// NewAffine copies w and keeps centre and offset.
func NewAffine(centre []float64, w *mat.Dense, offset []float64) *Affine {
	return &Affine{centre, offset, mat.DenseCopyOf(w)}
}

// Weights returns a copy of w.
func (a *Affine) Weights() *mat.Dense { return mat.DenseCopyOf(a.w) }

// Apply maps each row of x into dst, which may be x.
func (a *Affine) Apply(dst, x *mat.Dense) {
	sum := make([]float64, len(a.offset))
	for i := range x.RawMatrix().Rows {
		clear(sum)
		for k, v := range x.RawRowView(i) {
			AddScaled(sum, v-a.centre[k], a.w.RawRowView(k))
		}
		AddScaled(sum, 1, a.offset)
		copy(dst.RawRowView(i), sum)
	}
}
