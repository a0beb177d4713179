package simd

import (
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Gaussian computes exp(−½‖(x − z)·scale‖²) against fixed landmarks z, which
// are packed once. It gives the same guarantees as Affine.
type Gaussian struct {
	origin, scale []float64
	landmarks     packed[float64]
}

// NewGaussian copies its arguments: a landmark per row, and a scale per feature.
func NewGaussian(landmarks *mat.Dense, scale []float64) *Gaussian {
	// Measuring from a landmark before scaling keeps a large common offset out of the rounding.
	g := &Gaussian{origin: slices.Clone(landmarks.RawRowView(0)), scale: slices.Clone(scale)}
	g.landmarks.pack(g.standardise(new([]float64), operandOf(landmarks)).transposed())
	return g
}

// Apply sets dst[i,j] to the kernel of x[i] and landmark j. dst may be x. Once
// warm, it does not allocate.
func (g *Gaussian) Apply(dst, x *mat.Dense) {
	out, in := operandOf(dst), operandOf(x)
	mustAgree(out.rows == in.rows)
	s := scratch64.Get().(*scratch[float64])
	defer scratch64.Put(s)
	for first := 0; first < in.rows; first += batchRows {
		values := out.slice(first, batchRows)
		g.landmarks.sweep(active.distances64, values, g.standardise(&s.rows, in.slice(first, batchRows)), nil, &s.edge)
		for i := range values.rows {
			row := values.data[i*values.row:][:values.cols]
			Exp(row, row, -0.5)
		}
	}
}

func (g *Gaussian) standardise(buffer *[]float64, x operand[float64]) operand[float64] {
	mustAgree(x.cols == len(g.origin) && x.cols == len(g.scale))
	*buffer = resized(*buffer, x.rows*x.cols)
	active.standardise(*buffer, x.data, x.rows, x.row, g.origin, g.scale)
	x.data, x.row = *buffer, x.cols
	return x
}

// standardiseGo is centreGo followed by a scale for each feature.
func standardiseGo(dst, x []float64, rows, stride int, centre, scale []float64) {
	centreGo(dst, x, rows, stride, centre)
	for i := range rows {
		out := dst[i*len(scale):][:len(scale)]
		for k, s := range scale {
			out[k] *= s
		}
	}
}
