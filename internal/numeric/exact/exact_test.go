package exact

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// Package ot tests the answers. These tests cover what it cannot see.

// randomCost returns uniform costs from 0 to 1, in columns of the given number of kinds.
func randomCost(rng *rand.Rand, n, m, kinds int) *mat.Dense {
	cost := mat.NewDense(n, m, nil)
	for i := range n {
		row := cost.RawRowView(i)
		for j := range row {
			if row[j] = row[j%kinds]; j < kinds {
				row[j] = rng.Float64()
			}
		}
	}
	return cost
}

func TestAssignmentDoesNotAllocateOnceWarm(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	costs := []*mat.Dense{randomCost(rng, 100, 100, 100), randomCost(rng, 7, 7, 3)}
	var a Assignment
	allocations := testing.AllocsPerRun(5, func() {
		for _, cost := range costs {
			if optimal, err := a.Solve(t.Context(), cost, 1, math.MaxInt, false); !optimal || err != nil {
				t.Fatal(optimal, err)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// Equal masses make most pivots degenerate.
func TestEveryPivotLeavesAStronglyFeasibleTree(t *testing.T) {
	const n, m = 24, 12
	rng := rand.New(rand.NewPCG(2, 2))
	supply, demand := slices.Repeat([]int64{1}, n), slices.Repeat([]int64{2}, m)
	var s Simplex
	cost := randomCost(rng, n, m, m)
	for step := range 1000 {
		optimal, err := s.Solve(t.Context(), cost, supply, demand, 1, step > 0)
		if err != nil {
			t.Fatal(err)
		}
		if optimal {
			cost = randomCost(rng, n, m, m)
		}
		carried, sizes := make([]int64, n+m), make([]int32, n+m)
		for at, k := range slices.Backward(s.order) {
			node := s.nodes[k]
			if sizes[k]++; s.place[k] != int32(at) || node.size != sizes[k] {
				t.Fatalf("step %d: node %d has the wrong place or size", step, k)
			}
			if at == 0 {
				break
			}
			if from := s.place[node.parent]; int32(at) <= from || int32(at) >= from+s.nodes[node.parent].size {
				t.Fatalf("step %d: node %d lies outside its parent's slice", step, k)
			}
			if node.flow < 0 || node.flow == 0 && k >= n {
				t.Fatalf("step %d: node %d hangs by a flow of %d", step, k, node.flow)
			}
			sizes[node.parent] += sizes[k]
			carried[k] += node.flow
			carried[node.parent] += node.flow
		}
		if !slices.Equal(carried, slices.Concat(supply, demand)) {
			t.Fatalf("step %d: the nodes carry %v", step, carried)
		}
	}
}

func BenchmarkSmallAssignments(b *testing.B) {
	for _, n := range []int{16, 32, 64, 128} {
		for _, kinds := range []int{10, n} {
			rng, costs := rand.New(rand.NewPCG(1, 1)), make([]*mat.Dense, 64)
			for k := range costs {
				costs[k] = randomCost(rng, n, n, kinds)
			}
			b.Run(fmt.Sprintf("rows=%d/kinds=%d", n, kinds), func(b *testing.B) {
				var a Assignment
				for k := 0; b.Loop(); k++ {
					if _, err := a.Solve(b.Context(), costs[k%len(costs)], 1, math.MaxInt, false); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
