package minibatch

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

// mapping is an immutable map from raw source values to raw target values. It
// is affine in its inputs: the features and then, if any, the kernel's values.
type mapping struct {
	centre, offset []float64
	gains          []float64  // the matrix, when it is diagonal but for u·v
	u, v           *mat.Dense // nil, or the factors of a term that is added to gains
	matrix         *mat.Dense // without gains
	kernel         *ot.Kernel
	packed         atomic.Pointer[simd.Affine] // the matrix or u, once it has been applied
}

func identity(features int) *mapping {
	return &mapping{centre: make([]float64, features), offset: make([]float64, features), gains: slices.Repeat([]float64{1}, features)}
}

// diagonal reports whether m has only a gain and an offset for each feature.
func (m *mapping) diagonal() bool { return m.gains != nil && m.u == nil }

// inputCount returns the number of columns of inputs.
func (m *mapping) inputCount() int {
	if m.u != nil {
		return m.u.RawMatrix().Cols
	}
	return len(m.centre)
}

// inputs returns what a regression is on: x's coordinates in a subspace, x followed by its kernel values, or x itself.
func (m *mapping) inputs(x *mat.Dense) *mat.Dense {
	if m.u != nil {
		if m.packed.Load() == nil {
			m.packed.Store(simd.NewAffine(m.centre, m.u, nil))
		}
		coordinates := mat.NewDense(x.RawMatrix().Rows, m.inputCount(), nil)
		m.packed.Load().Apply(coordinates, x)
		return coordinates
	}
	if m.kernel == nil {
		return x
	}
	n, d := x.Dims()
	out := mat.NewDense(n, len(m.centre), nil)
	out.Copy(x)
	m.kernel.ApplyTo(out.Slice(0, n, d, len(m.centre)).(*mat.Dense), x)
	return out
}

// apply returns the images of x's rows in a new matrix.
func (m *mapping) apply(x *mat.Dense) *mat.Dense {
	out := mat.NewDense(x.RawMatrix().Rows, len(m.offset), nil)
	m.applyTo(out, x)
	return out
}

// applyTo writes the images of x's rows to dst, which may be x.
func (m *mapping) applyTo(dst, x *mat.Dense) {
	if m.diagonal() {
		simd.Rescale(dst, x, m.centre, m.gains, m.offset)
		return
	}
	if m.u != nil {
		term := borrow(x.Dims())
		defer giveBack(term)
		simd.Mul(term, m.inputs(x), m.v)
		simd.Rescale(dst, x, m.centre, m.gains, m.offset)
		for i := range x.RawMatrix().Rows {
			simd.AddScaled(dst.RawRowView(i), 1, term.RawRowView(i))
		}
		return
	}
	if m.packed.Load() == nil {
		m.packed.Store(simd.NewAffine(m.centre, m.matrix, m.offset))
	}
	m.packed.Load().Apply(dst, m.inputs(x))
}

// applyOne returns the image of one row.
func (m *mapping) applyOne(x []float64) []float64 {
	return m.apply(mat.NewDense(1, len(x), x)).RawRowView(0)
}

// inverse undoes a diagonal map.
func (m *mapping) inverse() *mapping {
	return &mapping{centre: m.offset, offset: m.centre, gains: floats.DivTo(make([]float64, len(m.gains)), identity(len(m.gains)).gains, m.gains)}
}

// then returns m followed by a diagonal map.
func (m *mapping) then(next *mapping) *mapping {
	scaled := func(a *mat.Dense) *mat.Dense {
		if a == nil {
			return nil
		}
		a = mat.DenseCopyOf(a)
		for i := range a.RawMatrix().Rows {
			floats.Mul(a.RawRowView(i), next.gains)
		}
		return a
	}
	out := &mapping{centre: m.centre, kernel: m.kernel, offset: next.applyOne(m.offset), u: m.u, v: scaled(m.v), matrix: scaled(m.matrix)}
	if m.gains != nil {
		out.gains = floats.MulTo(make([]float64, len(m.gains)), m.gains, next.gains)
	}
	return out
}

// affine returns m, which has no subspace, over the given number of inputs. Those beyond its own have no effect.
func (m *mapping) affine(inputs int) moments.Affine {
	a := moments.Affine{Centre: make([]float64, inputs), L: mat.NewDense(inputs, len(m.offset), nil), Offset: slices.Clone(m.offset)}
	copy(a.Centre, m.centre)
	for f, gain := range m.gains {
		a.L.Set(f, f, gain)
	}
	if m.gains == nil {
		a.L.Copy(m.matrix)
	}
	return a
}

// addPairs adds rows and their goals, which it may change, to sums over m's inputs.
// In a subspace the sums are of what the goals add to the prior.
func (m *mapping) addPairs(sums *moments.Moments, prior *mapping, x, goals *mat.Dense, weights []float64) {
	if m.u != nil {
		images := borrow(x.Dims())
		defer giveBack(images)
		prior.applyTo(images, x)
		goals.Sub(goals, images)
	}
	sums.Add(m.inputs(x), goals, weights)
}

// regress fits sums over the inputs of basis, pulled toward the diagonal
// map m. The pull acts on features as m scales them into standard space.
func (m *mapping) regress(s Settings, t *target, sums *moments.Moments, basis *mapping, pull float64) (*mapping, error) {
	if basis.u != nil {
		return m.regressInSubspace(s, sums, basis, pull)
	}
	inputs, d := sums.Dims()
	kernel := basis.kernel
	penalty := mat.NewSymDense(inputs, nil)
	for f, gain := range m.gains {
		penalty.SetSym(f, f, pull*sums.Weight*square(t.unit[f]/gain))
	}
	if kernel != nil {
		gram := mat.NewDense(inputs-d, inputs-d, nil)
		kernel.ApplyTo(gram, kernel.Landmarks())
		for i := range inputs - d {
			for j := range i + 1 {
				penalty.SetSym(d+j, d+i, kernelPull*pull*sums.Weight*gram.At(i, j))
			}
			penalty.SetSym(d+i, d+i, penalty.At(d+i, d+i)*(1+1e-6))
		}
	}
	fit, err := sums.Ridge(m.affine(inputs), penalty, s.Bias)
	if err != nil {
		return nil, err
	}
	return &mapping{centre: fit.Centre, offset: fit.Offset, matrix: fit.L, kernel: kernel}, nil
}

// blend returns share·m + (1 − share)·other, for a fitted m over the same inputs.
func (m *mapping) blend(other *mapping, share float64) *mapping {
	if m.u != nil {
		return m.blendInSubspace(other, share)
	}
	a := other.affine(len(m.centre))
	for f, centre := range m.centre {
		simd.AddScaled(a.Offset, centre-a.Centre[f], a.L.RawRowView(f))
		floats.Scale(1-share, a.L.RawRowView(f))
		simd.AddScaled(a.L.RawRowView(f), share, m.matrix.RawRowView(f))
	}
	for f, offset := range m.offset {
		a.Offset[f] += share * (offset - a.Offset[f])
	}
	return &mapping{centre: m.centre, offset: a.Offset, matrix: a.L, kernel: m.kernel}
}

// export returns m as a map of package ot, or an error if it is not finite.
func (m *mapping) export() (ot.Map, error) {
	if m.u != nil || len(m.gains) > maxDenseFeatures {
		return ot.NewCompactMap(m.centre, m.gains, m.u, m.v, m.offset)
	}
	d, a := len(m.offset), m.affine(len(m.centre))
	linear, err := ot.NewLinearMap(a.Centre[:d], head(a.L, d), a.Offset)
	if err != nil || m.kernel == nil {
		return linear, err
	}
	bias := make([]float64, d)
	for f := d; f < len(a.Centre); f++ {
		simd.AddScaled(bias, -a.Centre[f], a.L.RawRowView(f))
	}
	return ot.NewKernelMap(linear, m.kernel, a.L.Slice(d, len(a.Centre), 0, d).(*mat.Dense), bias)
}

// stretches returns the square of how many times more than the prior m's matrix, or its term of low rank, amplifies each feature.
func (m *mapping) stretches(t *target, prior *mapping) []float64 {
	if m.u != nil {
		return m.termStretches(t, prior)
	}
	stretches := make([]float64, len(prior.gains))
	for f, gain := range prior.gains {
		for k, v := range m.matrix.RawRowView(f) {
			stretches[f] += square(v / t.unit[k] * t.unit[f] / gain)
		}
	}
	return stretches
}

// flaw says why m may not serve, or is empty. z holds source rows as m maps them to standard space.
func (m *mapping) flaw(t *target, prior *mapping, z *mat.Dense) string {
	notFinite := func(a *mat.Dense) bool { return a != nil && !finite(mat.Sum(a)) }
	if slices.ContainsFunc([]*mat.Dense{m.matrix, m.u, m.v}, notFinite) || !finite(floats.Sum(m.offset)+floats.Sum(m.centre)+floats.Sum(m.gains)) {
		return "the map is not finite"
	}
	if m.diagonal() {
		return ""
	}
	for f, stretch := range m.stretches(t, prior) {
		if stretch > maxStretch*maxStretch {
			return fmt.Sprintf("the map amplifies feature %d by %.3g", f, math.Sqrt(stretch))
		}
	}
	if n, d := z.Dims(); n >= 32 {
		width := 0.0
		for i := 1; i < n; i++ {
			width = max(width, floats.Distance(z.RawRowView(i), z.RawRowView(0), 2))
		}
		if width < collapsedWidth*math.Sqrt(float64(d)) && floats.Max(t.moments.variance) > 0 {
			return "the map sends every row to one point"
		}
	}
	return ""
}
