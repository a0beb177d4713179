package simd

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// tied returns values that often repeat.
func tied(t *testing.T, rng *rand.Rand, n int) []float64 {
	x, levels := fenced(t, rng, 1, n).RawRowView(0), 1+rng.IntN(2*n)
	for i := range x {
		x[i] = 0.1 * float64(rng.IntN(levels))
	}
	return x
}

func TestScansMatchTheirDefinitions(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for trial := range 1000 {
			n := 1 + trial%100
			same := func(what string, got, want any) {
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("length %d: %s gives %v, want %v", n, what, got, want)
				}
			}
			cost, price := tied(t, rng, n), tied(t, rng, n)
			reduced := floats.SubTo(make([]float64, n), cost, price)

			value, at := Least(cost, price, math.Inf(1))
			same("Least", []any{value, at}, []any{slices.Min(reduced), floats.MinIdx(reduced)})
			_, at = Least(cost, price, value)
			same("Least with nothing below", at, -1)

			floor, distance, via, rank := tied(t, rng, n), tied(t, rng, n), tied(t, rng, n), tied(t, rng, n)
			wantFloor, wantDistance, wantVia := slices.Clone(floor), slices.Clone(distance), slices.Clone(via)
			narrow, wantNarrow := make([]float32, n), make([]float32, n)
			for j, r := range reduced {
				wantFloor[j], wantNarrow[j] = min(floor[j], cost[j]-0.3), float32((r-0.3)*7)
				if r+0.3 < distance[j] {
					wantDistance[j], wantVia[j] = r+0.3, -1
				}
			}
			wantLeast, wantRank := slices.Min(wantDistance), 0.0
			for j, d := range wantDistance {
				if d == wantLeast {
					wantRank = max(wantRank, rank[j])
				}
			}
			Lower(floor, cost, 0.3)
			same("Lower", floor, wantFloor)
			Narrow(narrow, cost, price, 0.3, 7)
			same("Narrow", narrow, wantNarrow)
			least, chosen := Relax(distance, via, rank, cost, price, 0.3, -1)
			same("Relax", []any{least, chosen, distance, via}, []any{wantLeast, wantRank, wantDistance, wantVia})

			bids, prices := make([]float32, BidWidth*(1+trial%5)), make([]float32, BidWidth*(1+trial%5))
			values := make([]float32, len(bids))
			for j := range bids {
				bids[j], prices[j] = float32(rng.IntN(n)), float32(rng.IntN(n))
				values[j] = bids[j] - prices[j]
			}
			best, second, at := Bid(bids, prices)
			order := slices.Sorted(slices.Values(values))
			same("Bid", []any{best, second, at}, []any{order[0], order[1], slices.Index(values, order[0])})
		}
	})
}

func TestReflectMatchesItsDefinition(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for n := 1; n <= 20; n++ {
			z, moved, cost := fenced(t, rng, 1, n).RawRowView(0), fenced(t, rng, 1, n).RawRowView(0), normals(rng, n)
			old, correction := slices.Clone(z), slices.Clone(moved)
			Reflect(z, moved, moved, cost, 0.2, 3)
			for k := range z {
				want := 0.2*old[k] + 0.8*(math.Abs(old[k])-2*(3*cost[k]+correction[k]))
				if !(math.Abs(z[k]-want)+math.Abs(moved[k]-math.Abs(want)+3*cost[k]) < 1e-13) {
					t.Fatalf("length %d: element %d is %v and %v, want z = %v", n, k, z[k], moved[k], want)
				}
			}
		}
	})
}
