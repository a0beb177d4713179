package simd

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"
)

// Affine computes (x − centre)·w + offset with w packed once. It is safe for
// concurrent use. A row's result does not depend on the rows around it.
type Affine struct {
	wide   affine[float64]
	narrow func() *affine[float32] // built on first use, and nil if float32 cannot hold the map
}

type affine[T float] struct {
	centre, offset []T
	w              packed[T]
	gains          []T  // w's diagonal, if it is square and has nothing else
	uncentred      bool // the centre is zero
}

// affineKernels is a path's kernels for one width.
type affineKernels[T float] struct {
	centre   func(dst, x []T, rows, stride int, centre []T)
	multiply func(block[T])
	rescale  func(dst, x, centre, gains, offset []T)
	scratch  *sync.Pool
}

// setWeights packs w. A map that only shifts and scales each feature, as the
// priors do, is then applied in O(d) a row.
func (a *affine[T]) setWeights(w operand[T]) {
	a.w.pack(w)
	for i := 0; w.rows == w.cols && i < w.rows; i++ {
		row, nonzero := w.data[i*w.row:][:w.cols], func(v T) bool { return v != 0 }
		if slices.ContainsFunc(row[:i], nonzero) || slices.ContainsFunc(row[i+1:], nonzero) {
			a.gains = nil
			return
		}
		a.gains = append(a.gains, row[i])
	}
}

// NewAffine copies its arguments. A nil centre or offset is zero.
func NewAffine(centre []float64, w *mat.Dense, offset []float64) *Affine {
	in, out := w.Dims()
	mustAgree((centre == nil || len(centre) == in) && (offset == nil || len(offset) == out))
	a := new(Affine)
	a.wide.setWeights(operandOf(w))
	a.wide.centre, a.wide.offset = make([]float64, in), make([]float64, padded[float64](out))
	copy(a.wide.centre, centre)
	a.wide.uncentred = centre == nil
	copy(a.wide.offset, offset)
	a.narrow = sync.OnceValue(a.toFloat32)
	return a
}

// toFloat32 rounds the centre, and makes the offset the image of the rounded
// centre so that the rounding moves nothing.
func (a *Affine) toFloat32() *affine[float32] {
	in, out := a.wide.w.depth, a.wide.w.cols
	n := &affine[float32]{centre: make([]float32, in), offset: make([]float32, padded[float32](out))}
	if slices.ContainsFunc(a.wide.w.data, func(v float64) bool { return v != 0 && math.Abs(v) < leastNormal32 }) {
		return nil
	}
	n.setWeights(rounded(new([]float32), operandOf(a.Weights())))
	centre, image := mat.NewDense(1, in, nil), mat.NewDense(1, out, nil)
	for k, v := range a.wide.centre {
		n.centre[k] = float32(v)
		centre.Set(0, k, float64(n.centre[k]))
	}
	a.Apply(image, centre)
	for j, v := range image.RawRowView(0) {
		n.offset[j] = float32(v)
	}
	if !Finite(n.w.data) || !Finite(n.centre) || !Finite(n.offset) {
		return nil
	}
	return n
}

// leastNormal32 is the size under which a float32 loses digits.
const leastNormal32 = 0x1p-126

// FitsFloat32 reports whether float32 holds the map's numbers to its full precision.
func (a *Affine) FitsFloat32() bool { return a.narrow() != nil }

// Weights returns a copy of w.
func (a *Affine) Weights() *mat.Dense { return a.wide.w.unpack() }

// Apply maps each row of x into dst, which may be x. Once warm, it does not allocate.
func (a *Affine) Apply(dst, x *mat.Dense) {
	a.wide.apply(affineKernels[float64]{active.centre64, active.multiply64, active.rescale64, &scratch64}, operandOf(dst), operandOf(x))
}

// ApplyFloat32 is Apply in float32 arithmetic, on rows stored one after another.
// The map must fit float32.
func (a *Affine) ApplyFloat32(dst, x []float32) {
	in, out := a.wide.w.depth, a.wide.w.cols
	rows := len(x) / in
	mustAgree(len(x) == rows*in && len(dst) == rows*out)
	a.narrow().apply(affineKernels[float32]{active.centre32, active.multiply32, active.rescale32, &scratch32},
		operand[float32]{dst, rows, out, out, 1}, operand[float32]{x, rows, in, in, 1})
}

func (a *affine[T]) apply(k affineKernels[T], dst, x operand[T]) {
	mustAgree(dst.rows == x.rows && x.cols == len(a.centre) && dst.cols == a.w.cols)
	if a.gains != nil {
		rescaleRows(k.rescale, dst, x, a.centre, a.gains, a.offset)
		return
	}
	s := k.scratch.Get().(*scratch[T])
	defer k.scratch.Put(s)
	for first := 0; first < x.rows; first += batchRows {
		batch := x.slice(first, batchRows)
		if !a.uncentred || &dst.data[0] == &x.data[0] {
			s.rows = resized(s.rows, batch.rows*x.cols)
			k.centre(s.rows, batch.data, batch.rows, batch.row, a.centre)
			batch.data, batch.row = s.rows, x.cols
		}
		a.w.sweep(k.multiply, dst.slice(first, batchRows), batch, a.offset, &s.edge)
	}
}

// centreGo writes rows of x, which are stride apart, less centre, to dst with no gaps.
func centreGo[T float](dst, x []T, rows, stride int, centre []T) {
	for i := range rows {
		out, row := dst[i*len(centre):][:len(centre)], x[i*stride:][:len(centre)]
		for k, c := range centre {
			out[k] = row[k] - c
		}
	}
}

// Rescale sets each row of dst, which may be x, to (x − centre)·gains + offset, feature by feature.
func Rescale(dst, x *mat.Dense, centre, gains, offset []float64) {
	mustAgree(len(gains) == len(centre) && len(offset) == len(centre))
	rescaleRows(active.rescale64, operandOf(dst), operandOf(x), centre, gains, offset)
}

func rescaleRows[T float](rescale func(dst, x, centre, gains, offset []T), dst, x operand[T], centre, gains, offset []T) {
	mustAgree(dst.rows == x.rows && x.cols == len(gains) && dst.cols == len(gains))
	for i := range x.rows {
		rescale(dst.data[i*dst.row:][:x.cols], x.data[i*x.row:][:x.cols], centre, gains, offset)
	}
}

func rescaleGo[T float](dst, x, centre, gains, offset []T) {
	for k, v := range x {
		dst[k] = (v-centre[k])*gains[k] + offset[k]
	}
}

// StandardiseRows sets the rows of dst, one after another, to (x − centre)·scale. Those of x are stride apart. It does not allocate.
func StandardiseRows(dst, x []float64, stride int, centre, scale []float64) {
	d := len(centre)
	rows := len(dst) / d
	mustAgree(rows > 0 && len(dst) == rows*d && len(scale) == d && stride >= d && len(x) >= (rows-1)*stride+d)
	active.standardise(dst, x, rows, stride, centre, scale)
}
