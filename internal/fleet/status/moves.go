package status

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

const (
	// binsPerDoubling places a move to within 5%.
	binsPerDoubling = 8
	// leastMove is noise, and mostMove a broken sensor. Between them are 80 bins.
	leastMove, mostMove = 1.0 / 32, 32
	// A key is usual within oddFactor times the median move, which spares a few keys that agree by chance, and within
	// oddSpreads median absolute deviations of it. The largest of 100,000 Gaussian offsets in two features lies about 9 of those out, and less in more.
	oddFactor, oddSpreads = 1.5, 10
	// If half of the keys are not moved at all the spread is wide, so oddLead times the move of the last key listed is enough too.
	oddLead = 3
)

// Moves is a histogram of how far the keys' own maps move a row. Bin i counts the moves near 2^(i/binsPerDoubling) deviations.
type Moves map[int]int64

// Add counts a key.
func (m Moves) Add(moved float64) {
	if !math.IsNaN(moved) {
		m[int(math.Round(binsPerDoubling*math.Log2(max(leastMove, min(moved, mostMove)))))]++
	}
}

func moveOf(bin int) float64 { return math.Exp2(float64(bin) / binsPerDoubling) }

// over counts the keys that moved further than a limit.
func (m Moves) over(limit float64) (keys int64) {
	for bin, count := range m {
		keys += either(moveOf(bin) > limit, count, 0)
	}
	return keys
}

// usualMove returns the move beyond which a key stands out. It holds while most keys are sound.
func (k *Keys) usualMove() float64 {
	median := k.Moves.median(func(moved float64) float64 { return moved })
	limit := median + oddSpreads*k.Moves.median(func(moved float64) float64 { return math.Abs(moved - median) })
	if len(k.Leading) == Listed {
		limit = min(limit, oddLead*k.Leading[Listed-1].Moved)
	}
	return max(oddFactor*median, limit)
}

// median returns the lower one of a function of the keys' moves, or infinity if there are none.
func (m Moves) median(of func(moved float64) float64) float64 {
	if len(m) == 0 {
		return math.Inf(1)
	}
	var values, counts []float64
	for bin, count := range m {
		values, counts = append(values, of(moveOf(bin))), append(counts, float64(count))
	}
	stat.SortWeighted(values, counts)
	return stat.Quantile(0.5, stat.Empirical, values, counts)
}
