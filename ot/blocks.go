package ot

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// blockRows is few enough that a block's intermediate results stay in cache.
const blockRows = 48

// blockSpace is one block of a map's input and output, with room for
// intermediate results.
type blockSpace struct {
	rows   int
	dst, x mat.Dense
	spare  [2]mat.Dense
	data   [2][]float64
}

var blockSpaces = sync.Pool{New: func() any { return new(blockSpace) }}

// inBlocks calls apply on each block of rows in turn.
func inBlocks(dst, x *mat.Dense, apply func(*blockSpace)) {
	w := blockSpaces.Get().(*blockSpace)
	defer blockSpaces.Put(w)
	total, _ := x.Dims()
	for first := 0; first < total; first += blockRows {
		w.rows = min(blockRows, total-first)
		w.view(&w.x, x, first)
		w.view(&w.dst, dst, first)
		apply(w)
	}
	w.x, w.dst = mat.Dense{}, mat.Dense{} // the pool must not keep the caller's rows alive
}

func (w *blockSpace) view(block, whole *mat.Dense, first int) {
	raw := whole.RawMatrix()
	raw.Rows, raw.Data = w.rows, raw.Data[first*raw.Stride:]
	block.SetRawMatrix(raw)
}

// matrix returns the given spare matrix with the block's rows and arbitrary contents.
func (w *blockSpace) matrix(slot, cols int) *mat.Dense {
	w.data[slot] = resized(w.data[slot], w.rows*cols)
	w.spare[slot].SetRawMatrix(blas64.General{Rows: w.rows, Cols: cols, Stride: cols, Data: w.data[slot]})
	return &w.spare[slot]
}

// resized returns n elements with arbitrary contents, in s's memory if they fit.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
