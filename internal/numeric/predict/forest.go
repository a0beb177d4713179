package predict

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Trees is the size of a forest that gives a verdict: twice scikit-learn's default. On drifted rows a forest's votes are close, and its seed then matters.
const Trees = 200

// A Forest is a random forest (Breiman, 2001).
type Forest struct {
	trees   []tree
	classes int
}

// NewForest grows a forest on at most 65,536 rows. Each tree has a bootstrap
// sample, and each split the best of √d features for classes, or of a third of them for responses.
// Its memory is O(n·d) and O(n) for each tree. The result does not depend on the number of cores.
func NewForest(t Training, trees int, seed uint64) Forest {
	f, ranked := Forest{make([]tree, trees), t.Classes}, rank(t.X)
	workers := runtime.GOMAXPROCS(0)
	var growing sync.WaitGroup
	for first := range workers {
		growing.Go(func() {
			for i := first; i < trees; i += workers {
				f.trees[i] = growTree(t, ranked, rand.New(rand.NewPCG(seed, uint64(i))))
			}
		})
	}
	growing.Wait()
	return f
}

// Parts deals the trees into forests of the given size. How far they differ shows how much the seed matters.
func (f Forest) Parts(size int) (parts []Forest) {
	for own := range slices.Chunk(f.trees, size) {
		parts = append(parts, Forest{own, f.classes})
	}
	return parts
}

// Predict implements Model.
func (f Forest) Predict(x *mat.Dense) []float64 {
	slots := max(1, f.classes)
	predicted, sums := make([]float64, x.RawMatrix().Rows), make([]float64, blockRows*slots)
	for from := 0; from < len(predicted); from += blockRows {
		block := predicted[from:min(len(predicted), from+blockRows)]
		clear(sums)
		for _, t := range f.trees {
			for i := range block {
				if y := t.predict(x.RawRowView(from + i)); f.classes == 0 {
					sums[i] += y
				} else {
					sums[i*slots+int(y)]++
				}
			}
		}
		for i := range block {
			if block[i] = sums[i] / float64(len(f.trees)); f.classes > 0 {
				block[i] = float64(floats.MaxIdx(sums[i*slots:][:slots]))
			}
		}
	}
	return predicted
}

// rank returns, for each feature, how many distinct values lie below each row's.
func rank(x *mat.Dense) [][]uint16 {
	n, d := x.Dims()
	if n > math.MaxUint16+1 {
		panic("predict: too many rows for a forest")
	}
	ranks, column, order := make([][]uint16, d), make([]float64, n), make([]int, n)
	for j := range ranks {
		floats.Argsort(mat.Col(column, j, x), order)
		ranks[j] = make([]uint16, n)
		for place := 1; place < n; place++ {
			if ranks[j][order[place]] = ranks[j][order[place-1]]; column[place] > column[place-1] {
				ranks[j][order[place]]++
			}
		}
	}
	return ranks
}
