// Command gen writes package simd's AVX2 and AVX-512 kernels. Run it with go generate.
//
// Kernels trust their arguments: the Go functions that call them check lengths.
package main

import (
	b "github.com/mmcloughlin/avo/build"
)

func main() {
	b.ConstraintExpr("!purego")

	tiles("multiply64", double, product)
	tiles("multiply32", single, product)
	tiles("distances64", double, squaredDifference)
	tiles("distances32", single, squaredDifference)
	centre("centre64AVX2", double, false)
	centre("centre32AVX2", single, false)
	centre("standardiseAVX2", double, true)
	rescale("rescale64AVX2", double)
	rescale("rescale32AVX2", single)

	toFloat32()
	toFloat64()
	transpose("toRows64AVX2", double, true)
	transpose("toColumns64AVX2", double, false)
	transpose("toRows32AVX2", single, true)
	transpose("toColumns32AVX2", single, false)

	exp(avx2)
	exp(avx512)
	dot()
	addScaled()
	bounds()
	finite("finite64AVX2", double)
	finite("finite32AVX2", single)
	reflect()
	tally()

	least()
	relax()
	lower()
	narrow()
	bid()

	b.Generate()
}
