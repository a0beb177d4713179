package baseline

import (
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A Scale is each feature's mean and standard deviation. A constant feature has
// a Spread of 1.
type Scale struct{ Mean, Spread []float64 }

// Measure returns the scale of some rows.
func Measure(x *mat.Dense) Scale {
	rows, features := x.Dims()
	s := Scale{make([]float64, features), make([]float64, features)}
	column := make([]float64, rows)
	for j := range features {
		mean, variance := stat.PopMeanVariance(mat.Col(column, j, x), nil)
		s.Mean[j], s.Spread[j] = mean, spread(mean, variance)
	}
	return s
}

func spread(mean, variance float64) float64 {
	if sd := math.Sqrt(variance); sd > 1e-14*math.Abs(mean) {
		return sd
	}
	return 1
}

// Standardise returns the rows in units of the scale, cut off at ±10⁹ so that
// no distance between them overflows.
func (s Scale) Standardise(x mat.Matrix) *mat.Dense {
	const furthest = 1e9
	out := mat.DenseCopyOf(x)
	for i := range out.RawMatrix().Rows {
		row := out.RawRowView(i)
		for j, v := range row {
			row[j] = max(-furthest, min(furthest, (v-s.Mean[j])/s.Spread[j]))
		}
	}
	return out
}

// ZScore takes rows from one scale to another, feature by feature.
func ZScore(x *mat.Dense, from, to Scale) *mat.Dense {
	out := from.Standardise(x)
	out.Apply(func(_, j int, v float64) float64 { return v*to.Spread[j] + to.Mean[j] }, out)
	return out
}

// RollingZScore gives each source row the target's mean and spread, judging the
// source's from that row and those before it, which fade with a half-life in rows.
func RollingZScore(source, target *mat.Dense, halfLife float64) *mat.Dense {
	to := Measure(target)
	out := mat.DenseCopyOf(source)
	rows, features := out.Dims()
	mean, variance := make([]float64, features), make([]float64, features)
	keep, weight := math.Exp2(-1/halfLife), 0.0
	for i := range rows {
		weight = keep*weight + 1
		row := out.RawRowView(i)
		for j, v := range row {
			step := (v - mean[j]) / weight
			variance[j] = (1 - 1/weight) * (variance[j] + step*(v-mean[j]))
			mean[j] += step
			row[j] = (v-mean[j])/spread(mean[j], variance[j])*to.Spread[j] + to.Mean[j]
		}
	}
	return out
}
