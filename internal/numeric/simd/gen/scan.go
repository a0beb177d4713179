package main

import (
	"math"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// reduced returns cost − price for one vector of a step.
func (s step) reduced(cost, price reg.Register, v int) vector {
	r := s.load(cost, v)
	s.sub(s.source(price, v), r, r)
	return r
}

// least finds the value in one pass, and its place, if wanted, in a second.
func least() {
	function("leastAVX2", "func(cost, price []float64, below float64) (value float64, at int)")
	cost, price, n := base("cost"), base("price"), length("cost")
	below := splat("below")
	lows := several(4, func() vector { return loaded(below) })
	sweep(double, n, len(lows), func(s step) {
		for v := range s.vectors {
			b.VMINPD(s.reduced(cost, price, v), lows[v], lows[v])
		}
	})
	low, found, done := fold(b.VMINPD, lows...), b.GP64(), newLabel("done")
	b.MOVQ(operand.I32(-1), found)
	b.VUCOMISD(below.AsX(), low.AsX())
	b.JE(done)
	sweep(double, n, 4, func(s step) {
		hits := matches(s.vectors, 4, b.VMOVMSKPD, func(v int) vector {
			r := s.reduced(cost, price, v)
			b.VCMPPD(equal, low, r, r)
			return r
		})
		unlessZero(hits, func() {
			b.BSFQ(hits, found)
			b.ADDQ(s.index, found)
			b.JMP(done)
		})
	})
	place(done)
	b.Store(found, b.Return("at"))
	finish(low)
}

// matches gathers the lanes of several comparisons into one bit each.
func matches(vectors, lanes int, signs func(from, to op), compare func(v int) vector) reg.GPVirtual {
	all := b.GP64()
	signs(compare(0), all.As32())
	for v := 1; v < vectors; v++ {
		bits := b.GP64()
		signs(compare(v), bits.As32())
		b.SHLQ(operand.U8(v*lanes), bits)
		b.ORQ(bits, all)
	}
	return all
}

func relax() {
	infinity := avx2.constant("infinity", operand.U64(math.Float64bits(math.Inf(1))))
	function("relaxAVX2", "func(distance, via, rank, cost, price []float64, start, mark float64) (least, chosen float64)")
	distance, via, rank, cost, price, n := base("distance"), base("via"), base("rank"), base("cost"), base("price"), length("cost")
	start, mark := splat("start"), splat("mark")
	lows := several(4, func() vector { return loaded(infinity) })
	sweep(double, n, len(lows), func(s step) {
		for v := range s.vectors {
			through, d, from, closer := s.reduced(cost, price, v), s.load(distance, v), s.load(via, v), b.YMM()
			b.VADDPD(start, through, through)
			b.VCMPPD(less, d, through, closer)
			b.VMINPD(d, through, d)
			b.VBLENDVPD(closer, mark, from, from)
			s.store(d, distance, v)
			s.store(from, via, v)
			b.VMINPD(d, lows[v], lows[v])
		}
	})
	low, tops := fold(b.VMINPD, lows...), several(4, zero)
	sweep(double, n, len(tops), func(s step) {
		for v := range s.vectors {
			tied := b.YMM()
			b.VCMPPD(equal, s.source(distance, v), low, tied)
			b.VANDPD(s.source(rank, v), tied, tied)
			b.VMAXPD(tied, tops[v], tops[v])
		}
	})
	finish(low, fold(b.VMAXPD, tops...))
}

func lower() {
	function("lowerAVX2", "func(floor, cost []float64, shift float64)")
	floor, cost, shift := base("floor"), base("cost"), splat("shift")
	sweep(double, length("cost"), 4, func(s step) {
		for v := range s.vectors {
			c := s.load(cost, v)
			b.VSUBPD(shift, c, c)
			b.VMINPD(s.source(floor, v), c, c)
			s.store(c, floor, v)
		}
	})
	finish()
}

func narrow() {
	function("narrowAVX2", "func(dst []float32, cost, price []float64, shift, scale float64)")
	dst, cost, price, shift, scale := base("dst"), base("cost"), base("price"), splat("shift"), splat("scale")
	sweep(double, length("cost"), 4, func(s step) {
		for v := range s.vectors {
			r := s.reduced(cost, price, v)
			b.VSUBPD(shift, r, r)
			b.VMULPD(scale, r, r)
			s.storeRounded(r, dst, v)
		}
	})
	finish()
}

// bid plays a tournament. Groups of four vectors are first reduced to one, so
// that each lane's best, runner-up and best group are updated once per 32
// columns. The winning group is then read again for the column and its rivals.
func bid() {
	const group = 4
	infinities := avx2.constant("infinity32", operand.U64(0x7f800000_7f800000))
	columns := b.GLOBL("columnNumbers", b.RODATA|b.NOPTR)
	for j := range 8 * group {
		b.DATA(4*j, operand.U32(j))
	}
	function("bidAVX2", "func(cost, price []float32) (best, second float32, at int)")
	cost, price, n, infinity := base("cost"), base("price"), length("cost"), loaded(infinities)
	best, second, winner := loaded(infinity), loaded(infinity), zero()
	s := step{element: single, index: b.GP64(), vectors: group}
	values := func() (vs []vector) {
		for v := range group {
			vs = append(vs, s.reduced(cost, price, v))
		}
		return vs
	}
	inLanes := func(r reg.GPVirtual) vector {
		v := b.YMM()
		b.VMOVD(r.As32(), v.AsX())
		b.VPBROADCASTD(v.AsX(), v)
		return v
	}
	first, top := s.index.(reg.GPVirtual), newLabel("group")
	b.XORQ(first, first)
	place(top)
	low, better, loser := pairwise(b.VMINPS, values()), b.YMM(), b.YMM()
	b.VCMPPS(less, best, low, better)
	b.VBLENDVPS(better, inLanes(first), winner, winner)
	b.VMAXPS(low, best, loser)
	b.VMINPS(loser, second, second)
	b.VMINPS(low, best, best)
	b.ADDQ(operand.U8(8*group), first)
	b.CMPQ(first, n)
	b.JL(top)

	// The first group that holds the least value. Other lanes stand aside as infinity's large bits.
	least, mask, earliest := fold32(b.VMINPS, loaded(best)), b.YMM(), b.YMM()
	b.VCMPPS(equal, least, best, mask)
	b.VBLENDVPS(mask, winner, infinity, earliest)
	b.VMOVD(fold32(b.VPMINSD, earliest).AsX(), first.As32())
	b.VPCMPEQD(earliest, winner, mask)
	b.VBLENDVPS(mask, second, best, second) // each lane's least outside that group

	rivals := values()
	column := matches(group, 8, b.VMOVMSKPS, func(v int) vector {
		b.VCMPPS(equal, least, rivals[v], mask)
		return mask
	})
	b.BSFQ(column, column)
	chosen := inLanes(column)
	for v, r := range rivals {
		b.VPCMPEQD(columns.Offset(v*vectorBytes), chosen, mask)
		b.VBLENDVPS(mask, infinity, r, r)
	}
	b.ADDQ(first, column)
	b.Store(column, b.Return("at"))
	finish(least, fold32(b.VMINPS, pairwise(b.VMINPS, append(rivals, second))))
}
