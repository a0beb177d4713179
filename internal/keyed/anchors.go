package keyed

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/kmeans"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// anchors are the centres of small clusters of the target, each of one class.
type anchors struct {
	centres *mat.Dense
	points  simd.Points
	shares  []float64
	class   []int
	// usual is the mean logarithm of the squared distances of an anchor's rows, raised so that new rows have a median gap of 0.
	usual []float64
	// unmovedShare of the rows have a gap under narrowGap, and as many one over wideGap.
	narrowGap, wideGap float64
	// within is the covariance of rows about their anchors.
	within covariance
	// barred has, for no class and then for each, 0 at the anchors that its rows may go to, and otherwise −∞.
	barred [][]float64
	// Regions are coarser: each is a cluster of anchors.
	region       []int
	regionShares []float64
	regionRows   int // that those were measured on
}

func newAnchors(all sample, classes int, rng *rand.Rand) *anchors {
	n, d := all.z.Dims()
	a := new(anchors)
	var centres []float64
	var classOf []int
	// Anchors are nearer their own rows than new ones, so some rows are kept to measure by.
	// They are drawn at random, as rows may come in a cycle, and never a class's first.
	kept, begun := make([]bool, n), make([]bool, classes+1)
	for i, class := range all.class {
		kept[i], begun[class+1] = begun[class+1] && rng.IntN(4) == 0, true
	}
	heldOut := func(i int) bool { return kept[i] }
	for class := -1; class < classes; class++ {
		if rows := vec.Where(n, func(i int) bool { return all.class[i] == class && !heldOut(i) }); rows != nil {
			k := max(1, min(maxAnchors*len(rows)/n, len(rows)/anchorRows))
			centres = append(centres, kmeans.Fit(vec.PickRows(all.z, rows), k, rng).RawMatrix().Data...)
			classOf = append(classOf, slices.Repeat([]int{class}, k)...)
		}
	}
	k := len(classOf)
	a.class = classOf
	a.centres = mat.NewDense(k, d, centres)
	a.points.Set(a.centres)
	for class := -1; class < classes; class++ {
		barred := make([]float64, k)
		for j, own := range classOf {
			if own != class && own >= 0 && class >= 0 && slices.Contains(classOf, class) {
				barred[j] = math.Inf(-1)
			}
		}
		a.barred = append(a.barred, barred)
	}
	regions := kmeans.Fit(all.z, min(maxRegions, 1+k/4), rng)
	a.region, a.regionShares = kmeans.Assign(a.centres, regions), make([]float64, count(regions))

	nearest, logs := a.nearest(all)
	a.shares, a.usual = make([]float64, k), make([]float64, k)
	for i, j := range nearest {
		a.shares[j]++
		a.usual[j] += logs[i]
	}
	overall := mean(logs)
	for j, rows := range a.shares {
		a.usual[j] = (a.usual[j] + overall) / (rows + 1)
		a.shares[j] = (rows + 1) / float64(n+k)
	}
	fresh := vec.Where(n, func(i int) bool { return heldOut(i) || n < windowRows })
	floats.AddConst(median(vec.Pick(vec.Minus(logs, vec.Pick(a.usual, nearest)), fresh)), a.usual)
	for _, j := range kmeans.Assign(vec.PickRows(all.z, fresh), a.centres) {
		a.regionShares[a.region[j]] += 1 / float64(len(fresh))
	}
	a.regionRows = len(fresh)
	gaps := vec.Minus(logs, vec.Pick(a.usual, nearest))
	floats.AddConst(-median(gaps), gaps)
	a.narrowGap, a.wideGap = quantile(gaps, unmovedShare), quantile(gaps, 1-unmovedShare)
	a.within = secondMoments(addScaled(all.z, -1, vec.PickRows(a.centres, nearest))).floored()
	return a
}

// distances returns the squared ones from each row to each anchor, in memory that is for spare.GiveBack.
func (a *anchors) distances(z *mat.Dense) *mat.Dense {
	squared := mat.NewDense(count(z), a.points.Len(), spare.Borrow[float64](count(z)*a.points.Len()))
	a.points.SquaredDistances(squared, z)
	return squared
}

// nearest returns each row's nearest anchor, of its class if it has one, and the logarithm of the squared distance to it.
func (a *anchors) nearest(s sample) (nearest []int, logs []float64) {
	n, d := s.z.Dims()
	nearest, logs = make([]int, n), make([]float64, n)
	to := a.distances(s.z)
	defer spare.GiveBack(to.RawMatrix().Data)
	for i := range n {
		least, j := simd.Least(to.RawRowView(i), a.barred[s.class[i]+1], math.Inf(1))
		nearest[i], logs[i] = max(0, j), math.Log(max(0, least)+noiseFloor*float64(d))
	}
	return nearest, logs
}

// classesOf returns the class of each row's nearest anchor.
func (a *anchors) classesOf(z *mat.Dense) []int {
	nearest, _ := a.nearest(sample{z, slices.Repeat([]int{-1}, count(z))})
	return vec.Pick(a.class, nearest)
}
