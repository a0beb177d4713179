//go:build !purego

package simd

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var available = func() []path {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		return []path{plain, avx2}
	}
	return []path{plain}
}()

var avx2 = path{
	name:        "avx2",
	multiply64:  tileSet[float64]{multiply64Rows6, multiply64Rows4, multiply64Wide, multiply64Rows1}.cover,
	multiply32:  tileSet[float32]{multiply32Rows6, multiply32Rows4, multiply32Wide, multiply32Rows1}.cover,
	distances64: tileSet[float64]{distances64Rows6, distances64Rows4, distances64Wide, distances64Rows1}.cover,
	distances32: tileSet[float32]{distances32Rows6, distances32Rows4, distances32Wide, distances32Rows1}.cover,
	toFloat32:   toFloat32AVX2,
	toFloat64:   toFloat64AVX2,
	centre64:    centre64AVX2,
	centre32:    centre32AVX2,
	rescale64:   rescale64AVX2,
	rescale32:   rescale32AVX2,
	standardise: standardiseAVX2,
	toRows64:    toRows64AVX2,
	toColumns64: toColumns64AVX2,
	toRows32:    toRows32AVX2,
	toColumns32: toColumns32AVX2,
	exp:         expAVX2,
	dot:         dotAVX2,
	addScaled:   addScaledAVX2,
	bounds:      boundsAVX2,
	finite64:    finite64AVX2,
	finite32:    finite32AVX2,
	reflect:     reflectAVX2,
	tally:       tallyAVX2,
	least:       leastAVX2,
	relax:       relaxAVX2,
	lower:       lowerAVX2,
	narrow:      narrowAVX2,
	bid:         bidAVX2,
}

// tileKernel computes down by across tiles of a block. Strides are in bytes.
type tileKernel[T float] func(c *T, cRow int, a *T, aRow, aStep int, b *T, bPanel int, bias *T, down, across, depth int, resume bool)

// tileSet is one operation in four tile shapes: six rows, four rows and one row
// of a panel, and one row of four panels. All give an element the same
// instructions in the same order, so the shape never shows in the result.
type tileSet[T float] struct{ rows6, rows4, wide, rows1 tileKernel[T] }

// cover computes a block with the largest tiles that fit.
func (s tileSet[T]) cover(k block[T]) {
	size, width := int(unsafe.Sizeof(T(0))), panelWidth[T]()
	run := func(kernel tileKernel[T], row, panel, down, across int) {
		if down == 0 || across == 0 {
			return
		}
		var bias *T
		if k.bias != nil {
			bias = &k.bias[panel*width]
		}
		kernel(&k.c[row*k.cRow+panel*width], k.cRow*size, &k.a[row*k.aRow], k.aRow*size, k.aStep*size,
			&k.b[panel*k.bPanel], k.bPanel*size, bias, down, across, k.depth, k.resume)
	}
	sixes := k.rows / 6
	if k.rows%6 == 2 && sixes > 0 {
		sixes-- // two tiles of four beat one of six and two single rows
	}
	fours := (k.rows - 6*sixes) / 4
	done := 6*sixes + 4*fours
	run(s.rows6, 0, 0, sixes, k.panels)
	run(s.rows4, 6*sixes, 0, fours, k.panels)
	run(s.wide, done, 0, k.rows-done, k.panels/4)
	run(s.rows1, done, k.panels&^3, k.rows-done, k.panels%4)
}
