package columnar

import (
	"math"
	"testing"
)

func TestHalvesRoundToTheNearestEven(t *testing.T) {
	for h, want := range map[uint16]float64{0x3C00: 1, 0xC100: -2.5, 0x0001: 0x1p-24, 0x7BFF: 65504, 0x7C00: math.Inf(1)} {
		if got := FromHalf(h); got != want {
			t.Errorf("%#x is %v, not %v", h, got, want)
		}
	}
	for h := range uint16(0x7C00) {
		v := FromHalf(h)
		middle := min((v+FromHalf(h+1))/2, HalfOverflow)
		got := [4]uint16{ToHalf(-v), ToHalf(math.Nextafter(middle, 0)), ToHalf(middle), ToHalf(math.Nextafter(middle, 1e9))}
		if want := [4]uint16{h | 0x8000, h, h + h&1, h + 1}; got != want {
			t.Fatalf("around %v: got %#x, want %#x", v, got, want)
		}
	}
}
