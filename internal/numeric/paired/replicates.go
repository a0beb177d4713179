package paired

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	// mostSearched bounds the pairs among which replicates are sought, since that takes O(n²·d) time.
	mostSearched = 2048
	// byChance is how often distinct samples may give a grouping its evidence.
	byChance = 1e-3
	// leastGap is the least ratio of one link to the last that is a gap, however many the links are.
	leastGap = 1.25
	// mostWithin is the most variance within the groups of a regular layout, as a share of that between their means.
	mostWithin = 0.25
	// mostShared is the most of the variance within groups that the instruments may have in common. Noise is
	// each instrument's own. Samples that are only alike differ on both together, and that shows the map.
	mostShared = 0.5
)

// Replicates groups the pairs that are scans of one sample, in the order of their first, or returns nil if there are none.
// Leave-one-out would predict each from its twins, and so choose a map that only fits them.
//
// A grouping comes from a gap in the pairs' distances, or from a regular layout of the rows. Of those that leave
// only noise within their groups, the most significant by an analysis of variance is taken.
func Replicates(x, y *mat.Dense) (groups [][]int) {
	n, _ := x.Dims()
	if n > mostSearched {
		return nil
	}
	x, y = standardised(x), standardised(y)
	var best float64
	gapped := cutsAtGaps(x, y)
	for c, cut := range slices.Concat(gapped, layouts(n)) {
		ratio, shared := varianceWithin(x, y, cut)
		g := float64(len(cut))
		// The features may all move together, so they count as one.
		test := distuv.F{D1: g - 1, D2: float64(n) - g}
		isTight := c < len(gapped) || ratio >= float64(n)/g/mostWithin && test.Survival(ratio) < byChance
		// One group of most of the pairs is the bulk of the samples, beside some outliers.
		isBulk := slices.ContainsFunc(cut, func(rows []int) bool { return 2*len(rows) > n })
		if evidence := test.D2 * math.Log(ratio); isTight && !isBulk && shared <= mostShared && evidence > best {
			groups, best = cut, evidence
		}
	}
	return groups
}

// cutsAtGaps cuts a single-linkage tree wherever its links leap. Among points that are scattered
// at random, the k shortest are all g times shorter than the next with a chance of about g⁻ᵏ or less.
func cutsAtGaps(x, y *mat.Dense) (cuts [][][]int) {
	var both mat.Dense
	both.Augment(x, y)
	n, _ := x.Dims()
	links, group := spanningTree(&both), spread(n, n)
	for k := 1; k <= n-LeastPairs; k++ {
		from, to := group[links[k-1].from], group[links[k-1].to]
		for i := range group {
			if group[i] == max(from, to) {
				group[i] = min(from, to)
			}
		}
		if links[k].length >= links[k-1].length*max(leastGap, math.Pow(byChance, -1/float64(k))) {
			cuts = append(cuts, members(n, func(i int) int { return group[i] }))
		}
	}
	return cuts
}

// layouts returns the ways to scan each sample equally often: in runs, as AABBCC, or in rounds, as ABCABC.
func layouts(n int) (cuts [][][]int) {
	for samples := LeastPairs; samples < n; samples++ {
		if n%samples == 0 {
			cuts = append(cuts, members(n, func(i int) int { return i * samples / n }), members(n, func(i int) int { return i % samples }))
		}
	}
	return cuts
}

// Means returns a row for each group of x's rows. The mean of pairs obeys any affine map that they do.
func Means(x *mat.Dense, groups [][]int) *mat.Dense {
	means := mat.NewDense(len(groups), x.RawMatrix().Cols, nil)
	for g, rows := range groups {
		for _, i := range rows {
			floats.Add(means.RawRowView(g), x.RawRowView(i))
		}
		floats.Scale(1/float64(len(rows)), means.RawRowView(g))
	}
	return means
}

func standardised(x *mat.Dense) *mat.Dense {
	x, _ = centred(x)
	return scaleColumns(x, inverseDeviations(x))
}

// members lists n rows by their groups, whose numbers are under n.
func members(n int, group func(row int) int) [][]int {
	groups := make([][]int, n)
	for i := range n {
		groups[group(i)] = append(groups[group(i)], i)
	}
	return slices.DeleteFunc(groups, func(g []int) bool { return g == nil })
}

// varianceWithin takes standardised rows. It returns the F ratio of the variance between groups
// to that within them, and the squared correlation of x and y within them, each over all features.
func varianceWithin(x, y *mat.Dense, groups [][]int) (ratio, shared float64) {
	meansX, meansY := Means(x, groups), Means(y, groups)
	var xx, yy, xy float64
	for f := range x.RawMatrix().Cols {
		var product float64
		for g, rows := range groups {
			for _, i := range rows {
				dx, dy := x.At(i, f)-meansX.At(g, f), y.At(i, f)-meansY.At(g, f)
				xx, yy, product = xx+dx*dx, yy+dy*dy, product+dx*dy
			}
		}
		// A sensor may be reversed.
		xy += product * math.Copysign(1, mat.Dot(x.ColView(f), y.ColView(f)))
	}
	total := math.Pow(x.Norm(2), 2) + math.Pow(y.Norm(2), 2)
	xx, yy = xx+negligible*total, yy+negligible*total
	n, g := float64(x.RawMatrix().Rows), float64(len(groups))
	return (total/(xx+yy) - 1) * (n - g) / (g - 1), xy * xy / (xx * yy)
}

type link struct {
	from, to int
	length   float64
}

// spanningTree returns the links of the shortest tree through standardised rows, the shortest first (Prim's algorithm).
func spanningTree(x *mat.Dense) []link {
	n, d := x.Dims()
	gram := mat.NewDense(n, n, nil)
	simd.MulTransB(gram, x, x)
	links := make([]link, n-1)
	for i := range links {
		links[i] = link{to: i + 1, length: math.Inf(1)}
	}
	for last, rest := 0, links; len(rest) > 0; last, rest = rest[0].to, rest[1:] {
		for i, l := range rest {
			square := gram.At(last, last) + gram.At(l.to, l.to) - 2*gram.At(last, l.to)
			if length := math.Sqrt(max(square, negligible*float64(d))); length < l.length {
				rest[i] = link{last, l.to, length}
			}
			if rest[i].length < rest[0].length {
				rest[0], rest[i] = rest[i], rest[0]
			}
		}
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.length, b.length) })
	return links
}
