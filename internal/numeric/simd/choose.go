package simd

import (
	"math"
	"slices"
)

// choose returns the last of the paths that may be used. One that needs opting
// into runs no instruction before that, and must then agree with plain Go.
func choose(paths []path, getenv func(string) string) path {
	for _, p := range slices.Backward(paths) {
		if p.optIn == "" || getenv(p.optIn) == "1" && p.agreesWithGo() {
			return p
		}
	}
	return plain
}

// agreesWithGo checks the kernels that come in more than one width.
func (p path) agreesWithGo() bool {
	return sameSums(p.multiply64, plain.multiply64) && sameSums(p.distances64, plain.distances64) &&
		sameSums(p.multiply32, plain.multiply32) && sameSums(p.distances32, plain.distances32) &&
		sameExp(p.exp, plain.exp)
}

// sameSums runs two kernels on a block that takes every tile and loop. Its
// values are small whole numbers, so no sum is rounded.
func sameSums[T float](kernel, twin func(block[T])) bool {
	const rows, panels, depth = 17, 11, 11
	width := panelWidth[T]()
	cols := panels * width
	sums := func(kernel func(block[T])) []T {
		k := block[T]{
			c: wholeNumbers[T](rows * cols), a: wholeNumbers[T](rows * depth), b: wholeNumbers[T](depth * cols),
			cRow: cols, aRow: depth, aStep: 1, bPanel: depth * width, rows: rows, panels: panels, depth: depth,
		}
		kernel(k)
		k.resume, k.bias = true, wholeNumbers[T](cols)
		kernel(k)
		return k.c
	}
	return slices.Equal(sums(kernel), sums(twin))
}

func sameExp(kernel, twin func(dst, x []float64, scale float64)) bool {
	const n, scale = 127, -6.7 // takes every loop, and some arguments lie under expFloor
	x, got, want := wholeNumbers[float64](n), make([]float64, n), make([]float64, n)
	kernel(got, x, scale)
	twin(want, x, scale)
	return slices.EqualFunc(got, want, func(got, want float64) bool { return math.Abs(got-want) <= 1e-14*want })
}

// wholeNumbers returns n values between −105 and 105, with a period that no tile shares.
func wholeNumbers[T float](n int) []T {
	x := make([]T, n)
	for i := range x {
		x[i] = T(i*73%211 - 105)
	}
	return x
}
