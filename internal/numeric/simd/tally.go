package simd

import "math"

// TallyBound is where Tally clips a value.
const TallyBound = 4

// Tally adds four bounded statistics of standardised rows to sums, each for all d features in turn.
// z and partners hold rows of d values, one after another. With u and v those clipped to ±TallyBound:
//
//	u,  |u|,  u·v,  |z| − 2·TallyBound clipped to [0, 1]
func Tally(sums, z, partners []float64) {
	d := len(sums) / 4
	mustAgree(d > 0 && len(sums) == 4*d && len(z) > 0 && len(z)%d == 0 && len(partners) == len(z))
	active.tally(sums[:d], sums[d:2*d], sums[2*d:3*d], sums[3*d:], z, partners, len(z)/d)
}

func tallyGo(values, sizes, products, far, z, partners []float64, rows int) {
	clip := func(v float64) float64 { return max(-TallyBound, min(TallyBound, v)) }
	for range rows {
		for f := range values {
			u := clip(z[f])
			values[f] += u
			sizes[f] += math.Abs(u)
			products[f] += u * clip(partners[f])
			far[f] += max(0, min(1, math.Abs(z[f])-2*TallyBound))
		}
		z, partners = z[len(values):], partners[len(values):]
	}
}
