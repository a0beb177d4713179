package main

import (
	"fmt"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// width is the size of a vector in bytes. Only the tiles and exp come in both.
type width int

const (
	avx2   width = 32
	avx512 width = 64

	vectorBytes = int(avx2)
)

func (w width) suffix() string { return map[width]string{avx2: "AVX2", avx512: "AVX512"}[w] }

func (w width) vector() vector {
	if w == avx512 {
		return b.ZMM()
	}
	return b.YMM()
}

type (
	op     = operand.Op
	vector = reg.VecVirtual
)

// element is a floating-point type and its instructions, in vectors of some width.
type element struct {
	width
	name          string
	size          int
	broadcast     func(from, to op)
	moveOne       func(...op)
	add, sub, fma func(...op)
}

var (
	double = element{avx2, "float64", 8, func(from, to op) { b.VBROADCASTSD(from, to) }, b.VMOVSD, b.VADDPD, b.VSUBPD, b.VFMADD231PD}
	single = element{avx2, "float32", 4, func(from, to op) { b.VBROADCASTSS(from, to) }, b.VMOVSS, b.VADDPS, b.VSUBPS, b.VFMADD231PS}
)

func (e element) in(w width) element {
	e.width = w
	return e
}

var labels int

// newLabel returns a label that no other part of the file uses.
func newLabel(name string) operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprint(name, labels))
}

func place(label operand.LabelRef) { b.Label(string(label)) }

func function(name, signature string) {
	b.TEXT(name, b.NOSPLIT, signature)
	b.Pragma("noescape")
}

// finish returns the first lane of each result. Mixing the older SSE moves with
// live upper halves is slow on some processors, so those are cleared first.
func finish(results ...vector) {
	b.VZEROUPPER()
	for i, r := range results {
		b.Store(r.AsX(), b.ReturnIndex(i))
	}
	b.RET()
}

func integer(param string) reg.Register { return b.Load(b.Param(param), b.GP64()) }
func base(param string) reg.Register    { return b.Load(b.Param(param).Base(), b.GP64()) }
func length(param string) reg.Register  { return b.Load(b.Param(param).Len(), b.GP64()) }

func at(pointer reg.Register, bytes int) operand.Mem { return operand.Mem{Base: pointer, Disp: bytes} }

func copyOf(r reg.Register) reg.Register {
	c := b.GP64()
	b.MOVQ(r, c)
	return c
}

// splat returns a vector with a float64 parameter in every lane.
func (w width) splat(param string) vector {
	v := w.vector()
	argument, err := b.Param(param).Resolve()
	if err != nil {
		panic(err)
	}
	b.VBROADCASTSD(argument.Addr, v)
	return v
}

func (w width) zero() vector {
	v := w.vector()
	b.VXORPD(v, v, v)
	return v
}

var splat, zero = avx2.splat, avx2.zero

// several returns n vectors from create.
func several(n int, create func() vector) []vector {
	vs := make([]vector, n)
	for i := range vs {
		vs[i] = create()
	}
	return vs
}

// repeat emits body in a loop that counts a positive register down to zero.
func repeat(count reg.Register, body func()) {
	top := newLabel("repeat")
	place(top)
	body()
	b.DECQ(count)
	b.JNZ(top)
}

// unlessZero emits body behind a test of r.
func unlessZero(r reg.Register, body func()) {
	skip := newLabel("skip")
	b.TESTQ(r, r)
	b.JZ(skip)
	body()
	place(skip)
}

// step is one pass of a loop over slices: some whole vectors, or one element.
type step struct {
	element
	index   reg.Register
	vectors int
	lone    bool // one element, which load copies to every lane
}

func (s step) address(slice reg.Register, v int) operand.Mem {
	return operand.Mem{Base: slice, Index: s.index, Scale: uint8(s.size), Disp: v * int(s.width)}
}

func (s step) load(slice reg.Register, v int) vector {
	r := s.vector()
	if s.lone {
		s.broadcast(s.address(slice, v), r)
	} else {
		b.VMOVUPD(s.address(slice, v), r)
	}
	return r
}

// source is load for an instruction that can read memory itself.
func (s step) source(slice reg.Register, v int) op {
	if s.lone {
		return s.load(slice, v)
	}
	return s.address(slice, v)
}

func (s step) store(r vector, slice reg.Register, v int) {
	if s.lone {
		s.moveOne(r.AsX(), s.address(slice, v))
	} else {
		b.VMOVUPD(r, s.address(slice, v))
	}
}

// narrowAddress is address in a slice of float32, for a step over float64.
func (s step) narrowAddress(slice reg.Register, v int) operand.Mem {
	return at(slice, v*vectorBytes/2).Idx(s.index, uint8(single.size))
}

// storeRounded is store to a slice of float32, for a step over float64.
func (s step) storeRounded(r vector, slice reg.Register, v int) {
	b.VCVTPD2PSY(r, r.AsX())
	if s.lone {
		b.VMOVSS(r.AsX(), s.narrowAddress(slice, v))
	} else {
		b.VMOVUPS(r.AsX(), s.narrowAddress(slice, v))
	}
}

// sweep emits body over n elements: unroll vectors at a time, then one vector,
// then one element, so that nothing is read or written past the end.
func sweep(e element, n reg.Register, unroll int, body func(step)) {
	index := b.GP64()
	b.XORQ(index, index)
	steps := []step{{e, index, unroll, false}, {e, index, 1, false}, {e, index, 1, true}}
	if unroll == 1 {
		steps = steps[1:]
	}
	for _, s := range steps {
		stride := s.vectors * int(e.width) / e.size
		if s.lone {
			stride = 1
		}
		top, end, last := newLabel("sweep"), newLabel("swept"), b.GP64()
		b.LEAQ(at(n, -stride), last)
		b.CMPQ(index, last)
		b.JG(end)
		place(top)
		body(s)
		b.ADDQ(operand.U8(stride), index)
		b.CMPQ(index, last)
		b.JLE(top)
		place(end)
	}
}

// pairwise combines vs lane by lane into vs[0].
func pairwise(combine func(...op), vs []vector) vector {
	for len(vs) > 1 {
		half := len(vs) / 2
		for i := range half {
			combine(vs[len(vs)-1-i], vs[i], vs[i])
		}
		vs = vs[:len(vs)-half]
	}
	return vs[0]
}

// fold32 is fold for the 32-bit lanes of one vector.
func fold32(combine func(...op), v vector) vector {
	swapped := b.YMM()
	b.VPERMILPS(operand.U8(0xb1), fold(combine, v), swapped)
	combine(swapped, v, v)
	return v
}

// fold combines all float64 lanes of vs, leaving the result in every lane of vs[0].
func fold(combine func(...op), vs ...vector) vector {
	v, swapped := pairwise(combine, vs), b.YMM()
	b.VPERM2F128(operand.U8(1), v, v, swapped)
	combine(swapped, v, v)
	b.VPERMILPD(operand.U8(5), v, swapped)
	combine(swapped, v, v)
	return v
}

// constant defines a vector with value in every float64 lane.
func (w width) constant(name string, value operand.Constant) operand.Mem {
	m := b.GLOBL(name, b.RODATA|b.NOPTR)
	for lane := range int(w) / 8 {
		b.DATA(8*lane, value)
	}
	return m
}

func loaded(from op) vector {
	v := b.YMM()
	b.VMOVUPD(from, v)
	return v
}
