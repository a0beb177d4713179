// Package simd holds the numerical kernels.
package simd

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Mul sets dst = a·b. dst has the result's shape and overlaps neither factor.
func Mul(dst, a, b *mat.Dense) { dst.Mul(a, b) }

// MulTransA sets dst = aᵀ·b, on the terms of Mul.
func MulTransA(dst, a, b *mat.Dense) { dst.Mul(a.T(), b) }

// MulTransB sets dst = a·bᵀ, on the terms of Mul.
func MulTransB(dst, a, b *mat.Dense) { dst.Mul(a, b.T()) }

// SquaredDistances sets dst[i,j] = ‖x[i] − y[j]‖².
func SquaredDistances(dst, x, y *mat.Dense) {
	n, _ := x.Dims()
	for i := range n {
		xi, out := x.RawRowView(i), dst.RawRowView(i)
		for j := range out {
			sum := 0.0
			for k, v := range y.RawRowView(j) {
				sum += (xi[k] - v) * (xi[k] - v)
			}
			out[j] = sum
		}
	}
}

// Exp sets dst[i] = exp(scale·x[i]). dst may be x.
func Exp(dst, x []float64, scale float64) {
	for i, v := range x {
		dst[i] = math.Exp(scale * v)
	}
}

// AddScaled adds alpha·x to dst.
func AddScaled(dst []float64, alpha float64, x []float64) {
	for i, v := range x {
		dst[i] += alpha * v
	}
}

// Dot returns Σ x[i]·y[i].
func Dot(x, y []float64) (sum float64) {
	for i, v := range x {
		sum += v * y[i]
	}
	return sum
}
