package ot

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// Kernel is an immutable Gaussian kernel against a fixed set of landmarks Z,
// with a bandwidth σ for each feature:
//
//	k(x, z) = exp(−½ Σ_f ((x[f] − z[f]) / σ[f])²)
type Kernel struct {
	landmarks  *mat.Dense
	bandwidths []float64
	values     *simd.Gaussian
}

// NewKernel returns the kernel with the given landmarks, one to a row, and one
// positive bandwidth per feature. It copies both.
func NewKernel(landmarks *mat.Dense, bandwidths []float64) (*Kernel, error) {
	if err := requireFinite("the matrix of landmarks", landmarks); err != nil {
		return nil, err
	}
	_, d := landmarks.Dims()
	bandwidths, err := ownVector("the list of bandwidths", bandwidths, d)
	if err != nil {
		return nil, err
	}
	scale := make([]float64, d)
	for f, sigma := range bandwidths {
		if sigma <= 0 {
			return nil, fmt.Errorf("the bandwidth of feature %d is %v: it must be positive", f, sigma)
		}
		scale[f] = 1 / sigma
		lo, hi := simd.Bounds(mat.Col(nil, f, landmarks))
		if !((hi-lo)*scale[f] <= math.MaxFloat64) {
			return nil, fmt.Errorf("the bandwidth of feature %d is %v: too small for landmarks from %v to %v", f, sigma, lo, hi)
		}
	}
	return &Kernel{mat.DenseCopyOf(landmarks), bandwidths, simd.NewGaussian(landmarks, scale)}, nil
}

// Dims returns the number of features and of landmarks. A Kernel is the Map
// from a row x to its kernel values k(x, Z).
func (k *Kernel) Dims() (features, landmarks int) {
	landmarks, features = k.landmarks.Dims()
	return features, landmarks
}

// Landmarks returns a copy of the landmarks.
func (k *Kernel) Landmarks() *mat.Dense { return mat.DenseCopyOf(k.landmarks) }

// Bandwidths returns a copy of the bandwidths.
func (k *Kernel) Bandwidths() []float64 { return slices.Clone(k.bandwidths) }

// ApplyTo sets dst[i,j] = k(x[i], Z[j]), on the terms of Map.
func (k *Kernel) ApplyTo(dst, x *mat.Dense) {
	mustFitMap(k, dst, x)
	k.values.Apply(dst, x)
}

// KernelMap is the immutable map
//
//	T(x) = affine(x) + k(x, Z)·A + bias
//
// A row far from every landmark gets the affine part and the bias alone.
type KernelMap struct {
	affine *LinearMap
	kernel *Kernel
	bias   []float64
	mix    *simd.Affine // k·A + bias
}

// NewKernelMap returns the map with the given parts. The coefficients A have a
// row per landmark and a column per output feature; they and the bias are
// copied. A nil affine part or bias is zero.
func NewKernelMap(affine *LinearMap, kernel *Kernel, coefficients *mat.Dense, bias []float64) (*KernelMap, error) {
	if kernel == nil {
		return nil, errors.New("a kernel map needs a kernel")
	}
	if err := requireFinite("the matrix of coefficients", coefficients); err != nil {
		return nil, err
	}
	in, landmarks := kernel.Dims()
	rows, out := coefficients.Dims()
	if rows != landmarks {
		return nil, fmt.Errorf("there are %d rows of coefficients for %d landmarks", rows, landmarks)
	}
	if affine != nil {
		if i, o := affine.Dims(); i != in || o != out {
			return nil, fmt.Errorf("the affine part maps %d features to %d, but the kernel part maps %d to %d", i, o, in, out)
		}
	}
	bias, err := ownVector("the map's bias", bias, out)
	if err != nil {
		return nil, err
	}
	mix := simd.NewAffine(nil, coefficients, bias)
	return &KernelMap{affine: affine, kernel: kernel, bias: bias, mix: mix}, nil
}

// Dims returns the number of features that the map takes and gives.
func (t *KernelMap) Dims() (in, out int) { return len(t.kernel.bandwidths), len(t.bias) }

// Affine returns the affine part, or nil if there is none.
func (t *KernelMap) Affine() *LinearMap { return t.affine }

// Kernel returns the kernel.
func (t *KernelMap) Kernel() *Kernel { return t.kernel }

// Coefficients returns a copy of A.
func (t *KernelMap) Coefficients() *mat.Dense { return t.mix.Weights() }

// Bias returns a copy of the bias.
func (t *KernelMap) Bias() []float64 { return slices.Clone(t.bias) }

// ApplyTo implements Map. Once warm, it does not allocate.
func (t *KernelMap) ApplyTo(dst, x *mat.Dense) {
	mustFitMap(t, dst, x)
	_, landmarks := t.kernel.Dims()
	inBlocks(dst, x, func(w *blockSpace) {
		values := w.matrix(0, landmarks)
		t.kernel.ApplyTo(values, &w.x)
		if t.affine == nil {
			t.mix.Apply(&w.dst, values)
			return
		}
		correction := w.matrix(1, len(t.bias))
		t.mix.Apply(correction, values)
		t.affine.ApplyTo(&w.dst, &w.x)
		for i := range w.rows {
			simd.AddScaled(w.dst.RawRowView(i), 1, correction.RawRowView(i))
		}
	})
}
