package main

import (
	"fmt"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// term emits sum += f(left, right).
type term func(e element, left vector, right op, sum vector)

func product(e element, left vector, right op, sum vector) { e.fma(right, left, sum) }

func squaredDifference(e element, left vector, right op, sum vector) {
	difference := b.YMM()
	e.sub(right, left, difference)
	e.fma(difference, difference, sum)
}

// tiles emits one operation in the shapes of simd's tileSet.
func tiles(name string, e element, f term) {
	tile{e, f, 6, 1}.emit(name + "Rows6")
	tile{e, f, 4, 1}.emit(name + "Rows4")
	tile{e, f, 1, 4}.emit(name + "Wide")
	tile{e, f, 1, 1}.emit(name + "Rows1")
}

// tile is a patch of the result that stays in registers while its sums run: two
// vectors for each row and panel. Six rows use 12 of the 16 registers, which is
// enough independent work to keep two FMA units busy.
type tile struct {
	element
	term         term
	rows, panels int
}

func (t tile) emit(name string) {
	function(name, fmt.Sprintf("func(c *%[1]s, cRow int, a *%[1]s, aRow, aStep int, b *%[1]s, bPanel int, bias *%[1]s, down, across, depth int, resume bool)", t.name))
	c, a, aRow, aStep := integer("c"), integer("a"), integer("aRow"), integer("aStep")
	repeat(integer("down"), func() {
		panel, column := integer("b"), b.GP64() // column is in bytes, into c's rows and the bias
		b.XORQ(column, column)
		repeat(integer("across"), func() {
			sums := several(2*t.rows*t.panels, zero)
			unlessZero(b.Load(b.Param("resume"), b.GP64()), func() {
				t.eachResult(c, column, sums, func(m operand.Mem, sum vector) { b.VMOVUPD(m, sum) })
			})
			// The results' places arrive while the sums run.
			t.eachResult(c, column, sums, func(m operand.Mem, _ vector) {
				if m.Disp%(2*vectorBytes) != 0 {
					b.PREFETCHT0(m.Offset(vectorBytes - 1))
				}
			})
			t.accumulate(sums, copyOf(a), aRow, aStep, copyOf(panel))
			bias := integer("bias")
			unlessZero(bias, func() {
				for s, sum := range sums {
					t.add(at(bias, s%(2*t.panels)*vectorBytes).Idx(column, 1), sum, sum)
				}
			})
			t.eachResult(c, column, sums, func(m operand.Mem, sum vector) { b.VMOVUPD(sum, m) })
			b.ADDQ(operand.U32(2*t.panels*vectorBytes), column)
			advance(panel, integer("bPanel"), t.panels)
		})
		advance(c, integer("cRow"), t.rows)
		advance(a, aRow, t.rows)
	})
	finish()
}

// advance emits pointer += times·stride.
func advance(pointer, stride reg.Register, times int) {
	for scale := 4; times > 0; scale /= 2 {
		if times >= scale {
			b.LEAQ(at(pointer, 0).Idx(stride, uint8(scale)), pointer)
			times -= scale
		}
	}
}

// eachResult pairs each sum with its place in c.
func (t tile) eachResult(c, column reg.Register, sums []vector, visit func(operand.Mem, vector)) {
	row, stride := copyOf(c), integer("cRow")
	for s, sum := range sums {
		v := s % (2 * t.panels)
		if v == 0 && s > 0 {
			b.ADDQ(stride, row)
		}
		visit(at(row, v*vectorBytes).Idx(column, 1), sum)
	}
}

// accumulate emits the loop over depth.
func (t tile) accumulate(sums []vector, a, aRow, aStep, panel reg.Register) {
	const unroll = 4
	rows, rowBases := strided(a, aRow, t.rows)
	var bPanel reg.Register
	if t.panels > 1 {
		bPanel = integer("bPanel")
	}
	panels, panelBases := strided(panel, bPanel, t.panels)
	steps := func(count int) {
		for k := range count {
			t.step(sums, rows, panels, 2*k*vectorBytes)
			for _, r := range rowBases {
				b.ADDQ(aStep, r)
			}
		}
		for _, r := range panelBases {
			b.ADDQ(operand.U32(2*count*vectorBytes), r)
		}
	}
	groups := integer("depth")
	b.SHRQ(operand.U8(2), groups)
	unlessZero(groups, func() { repeat(groups, func() { steps(unroll) }) })
	rest := integer("depth")
	b.ANDQ(operand.U8(unroll-1), rest)
	unlessZero(rest, func() { repeat(rest, func() { steps(1) }) })
}

// step emits one term of every sum.
func (t tile) step(sums []vector, rows, panels []operand.Mem, offset int) {
	var right []op
	for _, p := range panels {
		right = append(right, p.Offset(offset), p.Offset(offset+vectorBytes))
	}
	if t.rows > 1 { // worth a register, as every row uses it
		for v, m := range right {
			right[v] = b.YMM()
			b.VMOVUPD(m, right[v])
		}
	}
	for i, row := range rows {
		left := b.YMM()
		t.broadcast(row, left)
		for v, r := range right {
			t.term(t.element, left, r, sums[i*len(right)+v])
		}
	}
}

// strided returns the addresses first + i·stride, and the registers behind them:
// one for every three, since an index can be scaled by 1 or 2 but not by 3.
func strided(first, stride reg.Register, count int) (addresses []operand.Mem, bases []reg.Register) {
	for i := range count {
		if i%3 > 0 {
			addresses = append(addresses, at(first, 0).Idx(stride, uint8(i%3)))
			continue
		}
		if i > 0 {
			first = copyOf(first)
			advance(first, stride, 3)
		}
		addresses, bases = append(addresses, at(first, 0)), append(bases, first)
	}
	return addresses, bases
}
