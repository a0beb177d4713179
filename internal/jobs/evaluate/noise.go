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
	return studentT(len(means)) * math.Sqrt(max(0, independent, runs))
}

// studentT returns how many standard errors make a 95% margin, if they are estimated from n values.
func studentT(n int) float64 { return distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)}.Quantile(0.975) }

// widening is the factor by which margins hold for so many tests together (Bonferroni).
// Without it, one key or class in forty would seem harmed by chance.
func widening(tests int) float64 {
	return distuv.UnitNormal.Quantile(0.025/float64(max(1, tests))) / distuv.UnitNormal.Quantile(0.025)
}

func (c *Comparison) widen(factor float64) {
	c.OverUnadapted.Margin *= factor
	c.OverZScore.Margin *= factor
}
