package evaluate

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// margin returns half the width of a 95% interval for the mean of a − b.
//
// Neighbouring rows of a stream are alike, so it takes the larger of two
// variances: that of independent rows, and that of the means of √n runs of √n
// rows. The first has extra added to its sum of squares.
func margin(a, b []float64, extra float64) float64 {
	differences := floats.SubTo(make([]float64, len(a)), a, b)
	n := len(differences)
	independent := (stat.Variance(differences, nil) + extra/float64(n)) / float64(n)
	means := make([]float64, int(math.Sqrt(float64(n))))
	for k := range means {
		means[k] = stat.Mean(differences[k*n/len(means):(k+1)*n/len(means)], nil)
	}
	runs := stat.Variance(means, nil) / float64(len(means))
	t := distuv.StudentsT{Sigma: 1, Nu: float64(len(means) - 1)}.Quantile(0.975)
	return t * math.Sqrt(max(0, independent, runs))
}

// compareAccuracies takes, for each treatment, 1 for each row that the
// classifier gets right and 0 for the others.
func compareAccuracies(right [treatments][]float64) Comparison {
	var accuracy [treatments]float64
	for k := range right {
		accuracy[k] = stat.Mean(right[k], nil)
	}
	over := func(k int) Gain {
		// One imagined win and one loss keep a handful of rows from deciding.
		const imagined = 2
		return Gain{Gain: accuracy[mapped] - accuracy[k], Margin: margin(right[mapped], right[k], imagined)}
	}
	return Comparison{Scores: scores(accuracy), OverUnadapted: over(unadapted), OverZScore: over(zScored)}
}
