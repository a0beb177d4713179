package evaluate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/predict"
)

// leastDistance is a difference of energy distances too small to matter: that
// of a shift by about a twentieth of a standard deviation in every feature.
const leastDistance = 0.001

// An energy is a target, with the mean distance between two of its rows.
type energy struct {
	target *mat.Dense
	width  float64
}

func newEnergy(target *mat.Dense) energy {
	m := float64(target.RawMatrix().Rows)
	_, sums := distanceSums(target, target)
	return energy{target, floats.Sum(sums) / (m * (m - 1))}
}

// compare measures each treatment's energy distance to the target
// (Székely and Rizzo),
//
//	(2·E‖x − y‖ − E‖x − x′‖ − E‖y − y′‖) / E‖y − y′‖
//
// On samples it is unbiased, so it gives nothing for shrinking rows toward the
// centre, as a transport distance would. It takes O(n·(n + m)·d) time.
func (e energy) compare(source [treatments]*mat.Dense) Comparison {
	target, width := e.target, e.width
	n, m := float64(source[0].RawMatrix().Rows), float64(target.RawMatrix().Rows)
	unit := width
	if unit == 0 {
		unit = 1
	}
	// bySource and byTarget are each row's first-order effect on the distance.
	var distance [treatments]float64
	var bySource, byTarget [treatments][]float64
	for k, x := range source {
		_, within := distanceSums(x, x)
		bySource[k], byTarget[k] = distanceSums(x, target)
		distance[k] = max(0, 2*floats.Sum(bySource[k])/(n*m)-floats.Sum(within)/(n*(n-1))-width) / unit
		floats.Scale(2/m/unit, bySource[k])
		floats.AddScaled(bySource[k], -2/(n-1)/unit, within)
		floats.Scale(2/n/unit, byTarget[k])
	}
	// Matching the samples' own means and spreads gains up to this with no drift at all.
	overfit := 1/n + 1/m
	over := func(k int) Gain {
		noise := math.Hypot(margin(bySource[mapped], bySource[k], 0), margin(byTarget[mapped], byTarget[k], 0))
		return Gain{Gain: distance[k] - distance[mapped], Margin: max(leastDistance, noise+overfit)}
	}
	return Comparison{Scores: scores(distance), OverUnadapted: over(unadapted), OverZScore: over(zScored)}
}

// distanceSums returns the row and column sums of the distances from x to y.
func distanceSums(x, y *mat.Dense) (byX, byY []float64) {
	byX, byY = make([]float64, x.RawMatrix().Rows), make([]float64, y.RawMatrix().Rows)
	for i, squares := range predict.SquaredDistances(x, y) {
		sum := 0.0
		for j, square := range squares {
			distance := math.Sqrt(square)
			sum, byY[j] = sum+distance, byY[j]+distance
		}
		byX[i] = sum
	}
	return byX, byY
}

func compareFeatures(names []string, source [treatments]*mat.Dense, target *mat.Dense) []Feature {
	features := make([]Feature, len(names))
	for f, name := range names {
		reference := sortedColumn(target, f)
		var distance [treatments]float64
		for k, x := range source {
			distance[k] = wasserstein(sortedColumn(x, f), reference)
		}
		features[f] = Feature{Name: name, Scores: scores(distance)}
	}
	return features
}

func sortedColumn(x *mat.Dense, f int) []float64 {
	column := mat.Col(nil, f, x)
	slices.Sort(column)
	return column
}

// wasserstein returns the mean gap between two sorted samples' quantiles.
func wasserstein(a, b []float64) float64 {
	// Each value of a has len(b) units of mass, and each of b has len(a).
	sum, total := 0.0, len(a)*len(b)
	for moved := 0; moved < total; {
		i, j := moved/len(b), moved/len(a)
		next := min((i+1)*len(b), (j+1)*len(a))
		sum, moved = sum+float64(next-moved)*math.Abs(a[i]-b[j]), next
	}
	return sum / float64(total)
}

func quantile(sorted []float64, p float64) float64 {
	return stat.Quantile(p, stat.Empirical, sorted, nil)
}
