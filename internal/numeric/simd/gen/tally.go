package main

import (
	"math"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func tally() {
	const bound = 4 // simd.TallyBound
	number := func(name string, v float64) operand.Mem {
		return avx2.constant("tally"+name, operand.U64(math.Float64bits(v)))
	}
	constants := []operand.Mem{number("Low", -bound), number("High", bound), number("Far", 2*bound), number("One", 1), number("Sign", math.Copysign(0, -1))}

	function("tallyAVX2", "func(values, sizes, products, far, z, partners []float64, rows int)")
	values, sizes, products, far, z, d := base("values"), base("sizes"), base("products"), base("far"), base("z"), length("values")
	low, high, reach, one, sign, none := loaded(constants[0]), loaded(constants[1]), loaded(constants[2]), loaded(constants[3]), loaded(constants[4]), zero()
	partners := base("partners")
	repeat(integer("rows"), func() {
		sweep(double, d, 1, func(s step) {
			clip := func(v, low, high vector) {
				b.VMINPD(high, v, v)
				b.VMAXPD(low, v, v)
			}
			add := func(v vector, sums reg.Register) {
				b.VADDPD(s.source(sums, 0), v, v)
				s.store(v, sums, 0)
			}
			u, partner, size := s.load(z, 0), s.load(partners, 0), b.YMM()
			b.VANDNPD(u, sign, size)
			b.VSUBPD(reach, size, size)
			clip(size, none, one)
			add(size, far)
			clip(u, low, high)
			clip(partner, low, high)
			b.VMULPD(u, partner, partner)
			add(partner, products)
			b.VANDNPD(u, sign, size)
			add(size, sizes)
			add(u, values)
		})
		b.LEAQ(at(z, 0).Idx(d, uint8(double.size)), z)
		b.LEAQ(at(partners, 0).Idx(d, uint8(double.size)), partners)
	})
	finish()
}
