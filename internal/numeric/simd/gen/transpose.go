package main

import (
	"fmt"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// transpose emits a kernel that turns squares of four by four, from columns to rows or back.
func transpose(name string, e element, toRows bool) {
	function(name, fmt.Sprintf("func(x []%[1]s, stride int, a, b, c, d []%[1]s)", e.name))
	x, stride, columnBytes := base("x"), integer("stride"), length("a")
	b.IMUL3Q(operand.U8(e.size), stride, stride)
	b.IMUL3Q(operand.U8(e.size), columnBytes, columnBytes)
	starts, squares := []reg.Register{base("a"), base("b"), base("c"), base("d")}, length("a")
	b.SHRQ(operand.U8(2), squares)
	repeat(squares, func() {
		rows, _ := strided(x, stride, 4)
		var columns []operand.Mem
		for _, start := range starts {
			columns = append(columns, at(start, 0))
			// The processor cannot follow a hundred columns by itself.
			b.PREFETCHT0(at(start, 0).Idx(columnBytes, 1))
		}
		from, to := columns, rows
		if !toRows {
			from, to = rows, columns
		}
		turn := turn64
		if e.size == single.size {
			turn = turn32
		}
		for i, v := range turn(from) {
			b.VMOVUPS(v, to[i])
		}
		for _, start := range starts {
			b.ADDQ(operand.U8(4*e.size), start)
		}
		advance(x, stride, 4)
	})
	finish()
}

// turn64 loads half vectors, which spares the slow shuffles between halves.
func turn64(from []operand.Mem) (turned []op) {
	halves := func(low, high operand.Mem) vector {
		v := b.YMM()
		b.VMOVUPD(low, v.AsX())
		b.VINSERTF128(operand.U8(1), high, v, v)
		return v
	}
	for _, offset := range []int{0, vectorBytes / 2} {
		even, odd := halves(from[0].Offset(offset), from[2].Offset(offset)), halves(from[1].Offset(offset), from[3].Offset(offset))
		turned = append(turned, mixed(b.VUNPCKLPD, even, odd, b.YMM()), mixed(b.VUNPCKHPD, even, odd, b.YMM()))
	}
	return turned
}

func turn32(from []operand.Mem) (turned []op) {
	first, third := b.XMM(), b.XMM()
	b.VMOVUPS(from[0], first)
	b.VMOVUPS(from[2], third)
	for _, unpack := range []func(...op){b.VUNPCKLPS, b.VUNPCKHPS} {
		upper, lower := mixed(unpack, first, from[1], b.XMM()), mixed(unpack, third, from[3], b.XMM())
		turned = append(turned, mixed(b.VUNPCKLPD, upper, lower, b.XMM()), mixed(b.VUNPCKHPD, upper, lower, b.XMM()))
	}
	return turned
}

// mixed interleaves the lanes of two vectors into a third, which it returns.
func mixed(unpack func(...op), first, second, into op) op {
	unpack(second, first, into)
	return into
}
