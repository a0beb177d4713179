package simd

import (
	"sync"

	"gonum.org/v1/gonum/mat"
)

// batchRows is how many rows go through the kernels together: enough to repay
// fetching the right operand, and few enough to stay in cache.
const batchRows = 192

// scratch is the working memory of one call.
type scratch[T float] struct {
	right               packed[T]
	rows, edge, results []T
}

var (
	scratch64 = sync.Pool{New: func() any { return new(scratch[float64]) }}
	scratch32 = sync.Pool{New: func() any { return new(scratch[float32]) }}
)

// Mul sets dst = a·b. dst has the result's shape and overlaps neither factor.
// Once warm, it does not allocate.
func Mul(dst, a, b *mat.Dense) { combine(active.multiply64, dst, operandOf(a), operandOf(b)) }

// MulTransA sets dst = aᵀ·b, on the terms of Mul.
func MulTransA(dst, a, b *mat.Dense) {
	combine(active.multiply64, dst, operandOf(a).transposed(), operandOf(b))
}

// Gram sets dst = aᵀ·a, on the terms of Mul. It gives the bits of MulTransA for little over half the products.
func Gram(dst, a *mat.Dense) {
	const band = 24 // rows, a whole number of tiles and of panels
	c, right := operandOf(dst), operandOf(a)
	mustAgree(c.rows == right.cols && c.cols == right.cols)
	s := scratch64.Get().(*scratch[float64])
	defer scratch64.Put(s)
	s.right.pack(right)
	for first := 0; first < c.rows; first += band {
		out, leading := c.slice(first, band), s.right
		out.cols = first + out.rows
		leading.cols = out.cols
		leading.sweep(active.multiply64, out, right.transposed().slice(first, band), nil, &s.edge)
		for j := range first {
			mirror := c.data[j*c.row+first:][:out.rows]
			for i := range mirror {
				mirror[i] = out.data[i*out.row+j]
			}
		}
	}
}

// MulTransB sets dst = a·bᵀ, on the terms of Mul.
func MulTransB(dst, a, b *mat.Dense) {
	combine(active.multiply64, dst, operandOf(a), operandOf(b).transposed())
}

// SquaredDistances sets dst[i,j] = Σₖ (x[i,k] − y[j,k])², on the terms of Mul.
func SquaredDistances(dst, x, y *mat.Dense) {
	combine(active.distances64, dst, operandOf(x), operandOf(y).transposed())
}

func combine(kernel func(block[float64]), dst *mat.Dense, a, b operand[float64]) {
	c := operandOf(dst)
	mustAgree(c.rows == a.rows)
	s := scratch64.Get().(*scratch[float64])
	defer scratch64.Put(s)
	s.right.pack(b)
	for first := 0; first < c.rows; first += batchRows {
		s.right.sweep(kernel, c.slice(first, batchRows), a.slice(first, batchRows), nil, &s.edge)
	}
}
