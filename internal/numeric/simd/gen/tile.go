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
	difference := e.vector()
	e.sub(right, left, difference)
	e.fma(difference, difference, sum)
}

// tiles emits one operation in the shapes of simd's tileSet.
func tiles(name string, e element, f term) {
	wide := e.in(avx512)
	for _, t := range []tile{{e, f, 6, 1}, {e, f, 4, 1}, {e, f, 1, 4}, {e, f, 1, 1}, {wide, f, 6, 4}, {wide, f, 6, 2}} {
		t.emit(fmt.Sprintf("%s%sTile%dx%d", name, t.suffix(), t.rows, t.panels))
	}
}

// panelBytes is the size of one row of a panel, at either width.
const panelBytes = 64

// tile is a patch of the result that stays in registers while its sums run. Six
// rows of a panel use 12 of AVX2's 16 registers, and six rows of four panels 24
// of AVX-512's 32, which is enough independent work to keep two FMA units busy.
type tile struct {
	element
	term         term
	rows, panels int
}

// rowVectors is the number of vectors in one of the tile's rows.
func (t tile) rowVectors() int { return t.panels * panelBytes / int(t.width) }

func (t tile) emit(name string) {
	function(name, fmt.Sprintf("func(c *%[1]s, cRow int, a *%[1]s, aRow, aStep int, b *%[1]s, bPanel int, bias *%[1]s, down, across, depth int, resume bool)", t.name))
	c, a, aRow, aStep := integer("c"), integer("a"), integer("aRow"), integer("aStep")
	repeat(integer("down"), func() {
		panel, column := integer("b"), b.GP64() // column is in bytes, into c's rows and the bias
		b.XORQ(column, column)
		repeat(integer("across"), func() {
			sums := several(t.rows*t.rowVectors(), t.zero)
			unlessZero(b.Load(b.Param("resume"), b.GP64()), func() {
				t.eachResult(c, column, sums, func(m operand.Mem, sum vector) { b.VMOVUPD(m, sum) })
			})
			// The results' places arrive while the sums run.
			t.eachResult(c, column, sums, func(m operand.Mem, _ vector) {
				if last := m.Offset(int(t.width) - 1); last.Disp%panelBytes == panelBytes-1 {
					b.PREFETCHT0(last)
				}
			})
			t.accumulate(sums, copyOf(a), aRow, aStep, copyOf(panel))
			bias := integer("bias")
			unlessZero(bias, func() {
				for s, sum := range sums {
					t.add(at(bias, s%t.rowVectors()*int(t.width)).Idx(column, 1), sum, sum)
				}
			})
			t.eachResult(c, column, sums, func(m operand.Mem, sum vector) { b.VMOVUPD(sum, m) })
			b.ADDQ(operand.U32(t.panels*panelBytes), column)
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
		v := s % t.rowVectors()
		if v == 0 && s > 0 {
			b.ADDQ(stride, row)
		}
		visit(at(row, v*int(t.width)).Idx(column, 1), sum)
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
			t.step(sums, rows, panels, k*panelBytes)
			for _, r := range rowBases {
				b.ADDQ(aStep, r)
			}
		}
		for _, r := range panelBases {
			b.ADDQ(operand.U32(count*panelBytes), r)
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
		for within := 0; within < panelBytes; within += int(t.width) {
			right = append(right, p.Offset(offset+within))
		}
	}
	if t.rows > 1 { // worth a register, as every row uses it
		for v, m := range right {
			right[v] = t.vector()
			b.VMOVUPD(m, right[v])
		}
	}
	for i, row := range rows {
		left := t.vector()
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
