package predict

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// A tree takes O(n·mostDepth·mostTried) time, unless few features vary.
	mostDepth, mostTried = 40, 32
	// leafResponses is the most rows of a node that is not split to predict a response (Breiman's choice).
	leafResponses = 5
)

// A tree has its root first. A node's left child follows it.
type tree []node

type node struct {
	// value is a split's threshold, or a leaf's prediction.
	value float64
	// right is the index of the child for rows above the threshold, or 0 in a leaf.
	feature, right int32
}

func (t tree) predict(row []float64) float64 {
	at := int32(0)
	for t[at].right != 0 {
		if row[t[at].feature] > t[at].value {
			at = t[at].right
		} else {
			at++
		}
	}
	return t[at].value
}

// A grower makes one tree by CART. Gini impurity is the variance of one-hot classes, so one rule
// serves both tasks: each row adds its amount to a slot, and a split maximises
//
//	Σₛ left[s]² / rows on the left + Σₛ right[s]² / rows on the right
type grower struct {
	Training
	ranks  [][]uint16
	random *rand.Rand
	tree   tree

	// By row: its draws in the bootstrap, its class or 0, and its draws times 1 or times its centred response.
	draws, amounts []float64
	slots          []int

	features      []int // in the order in which they were last tried
	tried         int
	total, left   []float64 // by slot
	sorted, spare []uint32  // a rank in the upper half of each, and a row in the lower
}

func growTree(t Training, ranks [][]uint16, random *rand.Rand) tree {
	n, d := t.X.Dims()
	g := grower{
		Training: t, ranks: ranks, random: random, draws: make([]float64, n), amounts: make([]float64, n), slots: make([]int, n),
		features: random.Perm(d), tried: min(mostTried, int(math.Sqrt(float64(d)))),
		total: make([]float64, max(1, t.Classes)), left: make([]float64, max(1, t.Classes)),
		sorted: make([]uint32, n), spare: make([]uint32, n),
	}
	if t.Classes == 0 {
		g.tried = min(mostTried, (d+2)/3)
	}
	if t.Greedy {
		g.tried = mostTried
	}
	for range n {
		g.draws[random.IntN(n)]++
	}
	var rows []uint16
	mean := stat.Mean(t.Y, nil)
	for i, draws := range g.draws {
		if g.amounts[i] = draws * (t.Y[i] - mean); t.Classes > 0 {
			g.amounts[i], g.slots[i] = draws, int(t.Y[i])
		}
		if draws > 0 {
			rows = append(rows, uint16(i))
		}
	}
	g.grow(rows, 0)
	return slices.Clone(g.tree)
}

// A split falls between two rows that are neighbours in a feature.
type split struct {
	score        float64
	feature      int
	below, above uint16
}

// grow appends the subtree of some rows, which it reorders.
func (g *grower) grow(rows []uint16, depth int) {
	clear(g.total)
	draws, sum, pure := 0.0, 0.0, true
	for _, i := range rows {
		g.total[g.slots[i]] += g.amounts[i]
		draws, sum, pure = draws+g.draws[i], sum+g.draws[i]*g.Y[i], pure && g.Y[i] == g.Y[rows[0]]
	}
	leaf, small := sum/draws, draws <= leafResponses
	if g.Classes > 0 {
		leaf, small = float64(floats.MaxIdx(g.total)), false
	}
	at := len(g.tree)
	if g.tree = append(g.tree, node{value: leaf}); pure || small || depth == mostDepth {
		return
	}
	best, found := g.bestSplit(rows, draws)
	if !found {
		return
	}
	ranks, lower := g.ranks[best.feature], 0
	for place, i := range rows {
		if ranks[i] <= ranks[best.below] {
			rows[place], rows[lower], lower = rows[lower], i, lower+1
		}
	}
	g.grow(rows[:lower], depth+1)
	threshold := (g.X.At(int(best.below), best.feature) + g.X.At(int(best.above), best.feature)) / 2
	g.tree[at] = node{threshold, int32(best.feature), int32(len(g.tree))}
	g.grow(rows[lower:], depth+1)
}

// bestSplit tries random features, and more of them for as long as none varies among the rows.
func (g *grower) bestSplit(rows []uint16, draws float64) (best split, found bool) {
	whole := floats.Dot(g.total, g.total)
	for k := 0; k < len(g.features) && (k < g.tried || !found); k++ {
		other := k + g.random.IntN(len(g.features)-k)
		g.features[k], g.features[other] = g.features[other], g.features[k]
		sorted := g.sort(rows, g.ranks[g.features[k]])
		clear(g.left)
		onLeft, leftSquares, rightSquares := 0.0, 0.0, whole
		for place, next := range sorted[1:] {
			i := uint16(sorted[place])
			slot, amount := g.slots[i], g.amounts[i]
			leftSquares += amount * (2*g.left[slot] + amount)
			rightSquares -= amount * (2*(g.total[slot]-g.left[slot]) - amount)
			g.left[slot], onLeft = g.left[slot]+amount, onLeft+g.draws[i]
			if next>>16 == sorted[place]>>16 {
				continue
			}
			if score := leftSquares/onLeft + rightSquares/(draws-onLeft); !found || score > best.score {
				best, found = split{score, g.features[k], i, uint16(next)}, true
			}
		}
	}
	return best, found
}

// sort returns the rows with their ranks, by rank. Many rows get a radix sort.
func (g *grower) sort(rows, ranks []uint16) []uint32 {
	const leastRadixRows = 48
	sorted, spare := g.sorted[:len(rows)], g.spare[:len(rows)]
	for place, i := range rows {
		sorted[place] = uint32(ranks[i])<<16 | uint32(i)
	}
	if len(rows) < leastRadixRows {
		slices.Sort(sorted)
		return sorted
	}
	for shift := 16; shift < 32; shift += 8 {
		var starts [256]int32
		for _, v := range sorted {
			starts[uint8(v>>shift)]++
		}
		sum := int32(0)
		for digit, count := range starts {
			starts[digit], sum = sum, sum+count
		}
		for _, v := range sorted {
			spare[starts[uint8(v>>shift)]] = v
			starts[uint8(v>>shift)]++
		}
		sorted, spare = spare, sorted
	}
	return sorted
}
