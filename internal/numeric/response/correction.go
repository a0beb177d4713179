package response

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A Correction is a diagonal map, and may have a term of rank one:
//
//	u = x − Centre,  T(x) = u·Gains + (u·weights)·direction + Offset
type Correction struct {
	Centre, Gains, Offset []float64
	weights, direction    []float64
}

// diagonal returns the correction that divides by e to the power of scale about one point, and moves that to another.
func diagonal(from, scale, to []float64) Correction {
	return Correction{Centre: from, Offset: to, Gains: vec.Each(scale, func(s float64) float64 { return math.Exp(-s) })}
}

func identity(d int) Correction {
	return diagonal(make([]float64, d), make([]float64, d), make([]float64, d))
}

// Diagonal reports whether c has only gains and offsets.
func (c Correction) Diagonal() bool { return c.weights == nil }

// linear writes what c makes of a difference of two rows to dst, which is not u.
func (c Correction) linear(dst, u []float64) []float64 {
	if floats.MulTo(dst, u, c.Gains); !c.Diagonal() {
		simd.AddScaled(dst, simd.Dot(u, c.weights), c.direction)
	}
	return dst
}

// ApplyOne returns the image of a row.
func (c Correction) ApplyOne(x []float64) []float64 {
	image := c.linear(make([]float64, len(x)), vec.Minus(x, c.Centre))
	return floats.AddTo(image, image, c.Offset)
}

func (c Correction) apply(x *mat.Dense) *mat.Dense {
	images := mat.DenseCopyOf(x)
	for i := range count(x) {
		images.SetRow(i, c.ApplyOne(x.RawRowView(i)))
	}
	return images
}

// After returns the map a, followed by c.
func (c Correction) After(a moments.Affine) moments.Affine {
	out := moments.Affine{Centre: a.Centre, L: mat.DenseCopyOf(a.L), Offset: c.ApplyOne(a.Offset)}
	for i := range a.Centre {
		c.linear(out.L.RawRowView(i), a.L.RawRowView(i))
	}
	return out
}

// raw returns a correction of standardised rows as one of raw rows.
func (t *Target) raw(c Correction) Correction {
	times := func(v []float64) []float64 { return floats.MulTo(make([]float64, len(v)), v, t.unit) }
	c.Centre, c.Offset = vec.Plus(times(c.Centre), t.mean), vec.Plus(times(c.Offset), t.mean)
	if !c.Diagonal() {
		c.weights, c.direction = floats.DivTo(make([]float64, len(t.unit)), c.weights, t.unit), times(c.direction)
	}
	return c
}
