// Package simd holds the numerical kernels: matrix products, distances,
// transposes, exp and the solvers' row scans.
//
// Each kernel has a plain Go twin, and on amd64 a version in AVX2 and FMA that
// is used when the processor has both. GODEBUG=cpu.avx2=off or the build tag
// purego selects plain Go. The two agree to rounding, not bit for bit.
// OTSTREAM_AVX512=1 selects AVX-512 for products, distances and exp, with the
// same bits as AVX2, if the processor has it and it passes a check against Go.
//
// Matrices may be views with any stride. Every function checks shapes and
// lengths before assembly sees a pointer, and panics if they disagree.
package simd

import (
	"iter"
	"os"
)

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg simd

type float interface{ float32 | float64 }

// path is one implementation of every kernel.
type path struct {
	name  string
	optIn string // the environment variable that must be 1 for the path to be chosen, if any

	multiply64, distances64 func(block[float64])
	multiply32, distances32 func(block[float32])
	centre64                func(dst, x []float64, rows, stride int, centre []float64)
	centre32                func(dst, x []float32, rows, stride int, centre []float32)
	rescale64               func(dst, x, centre, gains, offset []float64)
	rescale32               func(dst, x, centre, gains, offset []float32)
	standardise             func(dst, x []float64, rows, stride int, centre, scale []float64)
	toPanels                func(dst []float64, stride int, x []float64, centre float64)

	toFloat32             func(dst []float32, x []float64)
	toFloat64             func(dst []float64, x []float32)
	toRows64, toColumns64 transposer[float64]
	toRows32, toColumns32 transposer[float32]

	exp       func(dst, x []float64, scale float64)
	dot       func(x, y []float64) float64
	addScaled func(dst []float64, alpha float64, x []float64)
	bounds    func(x []float64) (lo, hi float64)
	within    func(x, centre, radius []float64) bool
	extremes  func(lo, hi, atLo, atHi, x []float64)
	finite64  func(x []float64) bool
	finite32  func(x []float32) bool
	reflect   func(z, moved, correction, cost []float64, keep, scale float64)
	tally     func(values, sizes, products, far, z, partners []float64, rows int)

	least  func(cost, price []float64, below float64) (value float64, at int)
	relax  func(distance, via, rank, cost, price []float64, start, mark float64) (least, chosen float64)
	lower  func(floor, cost []float64, shift float64)
	narrow func(dst []float32, cost, price []float64, shift, scale float64)
	bid    func(cost, price []float32) (best, second float32, at int)
}

var plain = path{
	name:        "go",
	multiply64:  multiplyGo[float64],
	multiply32:  multiplyGo[float32],
	distances64: distancesGo[float64],
	distances32: distancesGo[float32],
	toFloat32:   convertGo[float32, float64],
	toFloat64:   convertGo[float64, float32],
	centre64:    centreGo[float64],
	centre32:    centreGo[float32],
	rescale64:   rescaleGo[float64],
	rescale32:   rescaleGo[float32],
	standardise: standardiseGo,
	toPanels:    toPanelsGo,
	toRows64:    byColumn(toRowsGo[float64]),
	toColumns64: byColumn(toColumnsGo[float64]),
	toRows32:    byColumn(toRowsGo[float32]),
	toColumns32: byColumn(toColumnsGo[float32]),
	exp:         expGo,
	dot:         dotGo,
	addScaled:   addScaledGo,
	bounds:      boundsGo,
	within:      withinGo,
	extremes:    extremesGo,
	finite64:    finiteGo[float64],
	finite32:    finiteGo[float32],
	reflect:     reflectGo,
	tally:       tallyGo,
	least:       leastGo,
	relax:       relaxGo,
	lower:       lowerGo,
	narrow:      narrowGo,
	bid:         bidGo,
}

// active is the path in use.
var active = choose(available, os.Getenv)

// Path names the kernels in use: "avx512", "avx2" or "go".
func Path() string { return active.name }

// EachPath is for tests. It yields the name of each path that this processor
// runs, opted into or not, with that path in use meanwhile, so nothing else may
// be calling kernels.
func EachPath() iter.Seq[string] {
	return func(yield func(string) bool) {
		defer func(before path) { active = before }(active)
		for _, active = range available {
			if !yield(active.name) {
				return
			}
		}
	}
}

func mustAgree(shapes bool) {
	if !shapes {
		panic("simd: shapes disagree")
	}
}
