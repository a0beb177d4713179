//go:build !purego

package simd

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var available = func() []path {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return []path{plain}
	case !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ:
		return []path{plain, avx2}
	}
	return []path{plain, avx2, avx512}
}()

var avx2 = path{
	name:        "avx2",
	multiply64:  multiply64Tiles.cover,
	multiply32:  multiply32Tiles.cover,
	distances64: distances64Tiles.cover,
	distances32: distances32Tiles.cover,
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

// avx512 is avx2 with wider tiles and exp. Each lane does what it does there, so the two give the same bits.
var avx512 = func() path {
	p := avx2
	p.name, p.optIn, p.exp = "avx512", "OTSTREAM_AVX512", expAVX512
	p.multiply64 = multiply64Tiles.widened(multiply64AVX512Tile6x4, multiply64AVX512Tile6x2).cover
	p.multiply32 = multiply32Tiles.widened(multiply32AVX512Tile6x4, multiply32AVX512Tile6x2).cover
	p.distances64 = distances64Tiles.widened(distances64AVX512Tile6x4, distances64AVX512Tile6x2).cover
	p.distances32 = distances32Tiles.widened(distances32AVX512Tile6x4, distances32AVX512Tile6x2).cover
	return p
}()

var (
	multiply64Tiles  = tileSetOf(multiply64AVX2Tile6x1, multiply64AVX2Tile4x1, multiply64AVX2Tile1x4, multiply64AVX2Tile1x1)
	multiply32Tiles  = tileSetOf(multiply32AVX2Tile6x1, multiply32AVX2Tile4x1, multiply32AVX2Tile1x4, multiply32AVX2Tile1x1)
	distances64Tiles = tileSetOf(distances64AVX2Tile6x1, distances64AVX2Tile4x1, distances64AVX2Tile1x4, distances64AVX2Tile1x1)
	distances32Tiles = tileSetOf(distances32AVX2Tile6x1, distances32AVX2Tile4x1, distances32AVX2Tile1x4, distances32AVX2Tile1x1)
)

// tileKernel computes down by across tiles of a block. Strides are in bytes.
type tileKernel[T float] func(c *T, cRow int, a *T, aRow, aStep int, b *T, bPanel int, bias *T, down, across, depth int, resume bool)

type tile[T float] struct {
	panels int
	kernel tileKernel[T]
}

// tileSet is one operation in tiles of six rows, four and one, each from the
// most panels down to a single one. All give an element the same operations in
// the same order, so the shape never shows in the result.
type tileSet[T float] struct{ rows6, rows4, rows1 []tile[T] }

func tileSetOf[T float](t6x1, t4x1, t1x4, t1x1 tileKernel[T]) tileSet[T] {
	return tileSet[T]{[]tile[T]{{1, t6x1}}, []tile[T]{{1, t4x1}}, []tile[T]{{4, t1x4}, {1, t1x1}}}
}

func (s tileSet[T]) widened(t6x4, t6x2 tileKernel[T]) tileSet[T] {
	s.rows6 = append([]tile[T]{{4, t6x4}, {2, t6x2}}, s.rows6...)
	return s
}

// cover computes a block with the largest tiles that fit.
func (s tileSet[T]) cover(k block[T]) {
	size, width := int(unsafe.Sizeof(T(0))), panelWidth[T]()
	run := func(tiles []tile[T], row, down int) {
		for panel := 0; down > 0 && panel < k.panels; tiles = tiles[1:] {
			across := (k.panels - panel) / tiles[0].panels
			if across == 0 {
				continue
			}
			var bias *T
			if k.bias != nil {
				bias = &k.bias[panel*width]
			}
			tiles[0].kernel(&k.c[row*k.cRow+panel*width], k.cRow*size, &k.a[row*k.aRow], k.aRow*size, k.aStep*size,
				&k.b[panel*k.bPanel], k.bPanel*size, bias, down, across, k.depth, k.resume)
			panel += across * tiles[0].panels
		}
	}
	sixes := k.rows / 6
	if k.rows%6 == 2 && sixes > 0 {
		sixes-- // two tiles of four beat one of six and two single rows
	}
	fours := (k.rows - 6*sixes) / 4
	done := 6*sixes + 4*fours
	run(s.rows6, 0, sixes)
	run(s.rows4, 6*sixes, fours)
	run(s.rows1, done, k.rows-done)
}
