package main

import (
	"fmt"
	"math"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Predicates of VCMPPD.
const (
	equal     = operand.U8(0x00)
	less      = operand.U8(0x11)
	notLess   = operand.U8(0x15) // true for a NaN
	unordered = operand.U8(0x03)
)

func centre(name string, e element, scaled bool) {
	vectors := "centre"
	if scaled {
		vectors += ", scale"
	}
	function(name, fmt.Sprintf("func(dst, x []%[1]s, rows, stride int, %[2]s []%[1]s)", e.name, vectors))
	dst, x, stride, centre, n := base("dst"), base("x"), integer("stride"), base("centre"), length("centre")
	var scale reg.Register
	if scaled {
		scale = base("scale")
	}
	repeat(integer("rows"), func() {
		sweep(e, n, 4, func(s step) {
			for v := range s.vectors {
				value := s.load(x, v)
				e.sub(s.source(centre, v), value, value)
				if scaled {
					b.VMULPD(s.source(scale, v), value, value)
				}
				s.store(value, dst, v)
			}
		})
		b.LEAQ(at(dst, 0).Idx(n, uint8(e.size)), dst)
		b.LEAQ(at(x, 0).Idx(stride, uint8(e.size)), x)
	})
	finish()
}

func rescale(name string, e element) {
	function(name, fmt.Sprintf("func(dst, x, centre, gains, offset []%s)", e.name))
	dst, x, centre, gains, offset := base("dst"), base("x"), base("centre"), base("gains"), base("offset")
	sweep(e, length("x"), 4, func(s step) {
		for v := range s.vectors {
			value, image := s.load(x, v), s.load(offset, v)
			e.sub(s.source(centre, v), value, value)
			e.fma(s.source(gains, v), value, image)
			s.store(image, dst, v)
		}
	})
	finish()
}

func toFloat32() {
	function("toFloat32AVX2", "func(dst []float32, x []float64)")
	dst, x := base("dst"), base("x")
	sweep(double, length("x"), 4, func(s step) {
		for v := range s.vectors {
			s.storeRounded(s.load(x, v), dst, v)
		}
	})
	finish()
}

func toFloat64() {
	function("toFloat64AVX2", "func(dst []float64, x []float32)")
	dst, x := base("dst"), base("x")
	sweep(double, length("x"), 4, func(s step) {
		for v := range s.vectors {
			wide, from := b.YMM(), op(s.narrowAddress(x, v))
			if s.lone {
				b.VMOVSS(from, wide.AsX())
				from = wide.AsX()
			}
			b.VCVTPS2PD(from, wide)
			s.store(wide, dst, v)
		}
	})
	finish()
}

// exp writes its argument as k·ln 2 + r with |r| ≤ ½ ln 2, and multiplies a
// Taylor polynomial for 2·exp(r) by 2^(k−1). Halving the power of two keeps it
// finite for every argument whose result is.
func exp(w width) {
	const (
		degree = 12
		ln2Hi  = 0x1.62e42fefa39efp-1 // ln 2 rounded to a float64
		// Adding this rounds to a whole number k, and leaves k − 1 plus the exponent's bias in the low bits.
		rounder = 0x1.8p52 + 1022
	)
	number := func(name string, v float64) operand.Mem {
		return w.constant("exp"+w.suffix()+name, operand.U64(math.Float64bits(v)))
	}
	floor, ceiling := number("Floor", -640), number("Ceiling", 710)
	log2e, round := number("Log2e", math.Log2E), number("Rounder", rounder)
	hi, lo := number("Ln2Hi", ln2Hi), number("Ln2Lo", math.Ln2-ln2Hi)
	var taylor []operand.Mem
	for k, c := 0, 2.0; k <= degree; k++ {
		taylor = append(taylor, number(fmt.Sprint("Taylor", k), c))
		c /= float64(k + 1)
	}

	function("exp"+w.suffix(), "func(dst, x []float64, scale float64)")
	dst, x, scale := base("dst"), base("x"), w.splat("scale")
	// Each polynomial is one long chain of multiply-adds, so as many run side by
	// side as AVX2 has registers for. The powers of two wait in dst meanwhile.
	sweep(double.in(w), length("x"), 7, func(s step) {
		r := several(s.vectors, w.vector)
		for v := range s.vectors {
			k, power := w.vector(), w.vector()
			b.VMULPD(s.source(x, v), scale, r[v])
			b.VMOVUPD(ceiling, k)
			b.VMINPD(r[v], k, r[v]) // in this order a NaN survives
			keep := w.unlessLess(r[v], floor)
			keep(r[v])
			b.VMOVUPD(round, power)
			b.VFMADD231PD(log2e, r[v], power)
			b.VSUBPD(round, power, k)
			b.VFNMADD231PD(hi, k, r[v])
			b.VFNMADD231PD(lo, k, r[v])
			b.VPSLLQ(operand.U8(52), power, power)
			keep(power)
			s.store(power, dst, v)
		}
		sum := several(s.vectors, w.vector)
		for v := range s.vectors {
			b.VMOVUPD(taylor[degree], sum[v])
		}
		for k := degree - 1; k >= 0; k-- {
			c := w.vector()
			b.VMOVUPD(taylor[k], c)
			for v := range s.vectors {
				b.VFMADD213PD(c, r[v], sum[v])
			}
		}
		for v := range s.vectors {
			b.VMULPD(s.source(dst, v), sum[v], sum[v])
			s.store(sum[v], dst, v)
		}
	})
	finish()
}

// unlessLess compares x with bound, and returns what clears a vector in the lanes where x is less.
func (w width) unlessLess(x vector, bound op) (keep func(vector)) {
	if w == avx512 {
		mask := b.K()
		b.VCMPPD(notLess, bound, x, mask)
		return func(v vector) { b.VMOVAPD_Z(v, mask, v) }
	}
	mask := b.YMM()
	b.VCMPPD(notLess, bound, x, mask)
	return func(v vector) { b.VANDPD(v, mask, v) }
}

func dot() {
	function("dotAVX2", "func(x, y []float64) float64")
	x, y, sums, tail := base("x"), base("y"), several(4, zero), zero()
	sweep(double, length("x"), len(sums), func(s step) {
		into := sums
		if s.lone { // every lane holds the same product, which must count once
			into = []vector{tail}
		}
		for v := range s.vectors {
			b.VFMADD231PD(s.source(y, v), s.load(x, v), into[v])
		}
	})
	b.VADDPD(fold(b.VADDPD, sums...), tail, tail)
	finish(tail)
}

func addScaled() {
	function("addScaledAVX2", "func(dst []float64, alpha float64, x []float64)")
	dst, x, alpha := base("dst"), base("x"), splat("alpha")
	sweep(double, length("x"), 4, func(s step) {
		for v := range s.vectors {
			sum := s.load(dst, v)
			b.VFMADD231PD(s.source(x, v), alpha, sum)
			s.store(sum, dst, v)
		}
	})
	finish()
}

func bounds() {
	function("boundsAVX2", "func(x []float64) (lo, hi float64)")
	x := base("x")
	first := func() vector {
		v := b.YMM()
		b.VBROADCASTSD(at(x, 0), v)
		return v
	}
	lo, hi, nan := several(4, first), several(4, first), zero()
	sweep(double, length("x"), len(lo), func(s step) {
		for v := range s.vectors {
			value := s.load(x, v)
			b.VMINPD(value, lo[v], lo[v])
			b.VMAXPD(value, hi[v], hi[v])
			b.VCMPPD(unordered, value, value, value)
			b.VORPD(value, nan, nan)
		}
	})
	fold(b.VORPD, nan) // all ones is a NaN
	b.VORPD(nan, fold(b.VMINPD, lo...), lo[0])
	b.VORPD(nan, fold(b.VMAXPD, hi...), hi[0])
	finish(lo[0], hi[0])
}

// finite gathers the bits of x − x, which has some only for a NaN or an infinity.
func finite(name string, e element) {
	function(name, fmt.Sprintf("func(x []%s) bool", e.name))
	x, bits := base("x"), several(4, zero)
	sweep(e, length("x"), len(bits), func(s step) {
		for v := range s.vectors {
			value := s.load(x, v)
			e.sub(value, value, value)
			b.VORPD(value, bits[v], bits[v])
		}
	})
	all, none := pairwise(b.VORPD, bits), b.GP8()
	b.VPTEST(all, all)
	b.SETEQ(none)
	b.Store(none, b.ReturnIndex(0))
	finish()
}

func reflect() {
	signBit := avx2.constant("signBit", operand.U64(1<<63))
	function("reflectAVX2", "func(z, moved, correction, cost []float64, keep, scale float64)")
	z, moved, correction, cost := base("z"), base("moved"), base("correction"), base("cost")
	keep, scale, sign := splat("keep"), splat("scale"), loaded(signBit)
	sweep(double, length("z"), 2, func(s step) {
		for v := range s.vectors {
			old, c, pull, next := s.load(z, v), b.YMM(), b.YMM(), b.YMM()
			b.VMULPD(s.source(cost, v), scale, c)
			b.VADDPD(s.source(correction, v), c, pull)
			b.VADDPD(pull, pull, pull)
			b.VANDNPD(old, sign, next)
			b.VSUBPD(pull, next, next)
			b.VSUBPD(next, old, old)
			b.VFMADD231PD(old, keep, next)
			s.store(next, z, v)
			b.VANDNPD(next, sign, next)
			b.VSUBPD(c, next, next)
			s.store(next, moved, v)
		}
	})
	finish()
}
