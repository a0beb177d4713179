package simd

import "math"

// TallyBound is where Tally clips a value.
const TallyBound = 4

// Tally adds four bounded statistics of standardised rows to sums, each for all d features in turn. With u = z clipped to ±TallyBound:
//
//	u[f],  |u[f]|,  u[f]·u[f+1],  |z[f]| − 2·TallyBound clipped to [0, 1]
//
// z holds the rows one after another, and one more value. The last feature's product is with the value that follows its row.
func Tally(sums, z []float64) {
	d := len(sums) / 4
	mustAgree(d > 0 && len(sums) == 4*d && len(z) > d && len(z)%d == 1%d)
	active.tally(sums[:d], sums[d:2*d], sums[2*d:3*d], sums[3*d:], z, (len(z)-1)/d)
}

func tallyGo(values, sizes, products, far, z []float64, rows int) {
	clip := func(v float64) float64 { return max(-TallyBound, min(TallyBound, v)) }
	for range rows {
		for f := range values {
			u := clip(z[f])
			values[f] += u
			sizes[f] += math.Abs(u)
			products[f] += u * clip(z[f+1])
			far[f] += max(0, min(1, math.Abs(z[f])-2*TallyBound))
		}
		z = z[len(values):]
	}
}
