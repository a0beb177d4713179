package minibatch

import (
	"slices"
	"testing"
)

func TestNthAgreesWithSorting(t *testing.T) {
	rng := newRand(1)
	for range 2000 {
		values, distinct := make([]float64, 1+rng.IntN(300)), 1<<rng.IntN(12)
		for i := range values {
			values[i] = float64(rng.IntN(distinct))
		}
		sorted, k := slices.Sorted(slices.Values(values)), rng.IntN(len(values))
		if got := nth(values, k); got != sorted[k] {
			t.Fatalf("value %d of %v is not %v", k, sorted, got)
		}
	}
}
