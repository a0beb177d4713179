package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/minibatch"
)

// judge is two classifiers frozen on the target: nearest neighbour and logistic regression.
type judge struct {
	scale   baseline.Scale
	train   minibatch.Rows // standardised
	classes []string
	weights *mat.Dense // a row per feature, and a last one for the intercepts
}

// newJudge standardises each feature by its own spread or, for pixels, by their common one.
func newJudge(target minibatch.Rows, pixels bool) *judge {
	j := &judge{scale: baseline.Measure(target.X), classes: slices.Compact(slices.Sorted(slices.Values(target.Labels)))}
	n, d := target.X.Dims()
	if pixels {
		centred := baseline.Scale{Mean: j.scale.Mean, Spread: slices.Repeat([]float64{1}, d)}.Standardise(target.X)
		j.scale.Spread = slices.Repeat([]float64{mat.Norm(centred, 2) / math.Sqrt(float64(n*d))}, d)
	}
	j.train = minibatch.Rows{X: j.scale.Standardise(target.X), Labels: target.Labels}

	gradient := mat.NewDense(d+1, len(j.classes), nil)
	start := make([]float64, (d+1)*len(j.classes))
	problem := optimize.Problem{
		Func: func(w []float64) float64 { return j.loss(gradient, w) },
		Grad: func(dst, w []float64) {
			j.loss(gradient, w)
			copy(dst, gradient.RawMatrix().Data)
		},
	}
	best := must(optimize.Minimize(problem, start, &optimize.Settings{GradientThreshold: 1e-4 * float64(n)}, &optimize.LBFGS{}))
	j.weights = mat.NewDense(d+1, len(j.classes), best.X)
	return j
}

func (j *judge) scores(x, weights *mat.Dense) *mat.Dense {
	n, d := x.Dims()
	scores := mat.NewDense(n, len(j.classes), nil)
	simd.Mul(scores, x, weights.Slice(0, d, 0, len(j.classes)).(*mat.Dense))
	for i := range n {
		floats.Add(scores.RawRowView(i), weights.RawRowView(d))
	}
	return scores
}

// loss returns the summed cross-entropy plus ½‖w‖², leaving out the intercepts, and writes its gradient.
func (j *judge) loss(gradient *mat.Dense, w []float64) float64 {
	d, k := len(j.scale.Mean), len(j.classes)
	errs := j.scores(j.train.X, mat.NewDense(d+1, k, w))
	loss := floats.Dot(w[:d*k], w[:d*k]) / 2
	clear(gradient.RawRowView(d))
	for i, label := range j.train.Labels {
		row, class := errs.RawRowView(i), slices.Index(j.classes, label)
		floats.AddConst(-floats.LogSumExp(row), row)
		loss -= row[class]
		simd.Exp(row, row, 1)
		row[class]--
		floats.Add(gradient.RawRowView(d), row)
	}
	simd.MulTransA(gradient.Slice(0, d, 0, k).(*mat.Dense), j.train.X, errs)
	floats.Add(gradient.RawMatrix().Data[:d*k], w[:d*k])
	return loss
}

// accuracy is the two classifiers' mean, in percent, over the rows that have a label.
func (j *judge) accuracy(rows minibatch.Rows) float64 {
	x := j.scale.Standardise(rows.X)
	scores := j.scores(x, j.weights)
	var right, guesses float64
	for i, squared := range baseline.SquaredDistances(x, j.train.X) {
		if rows.Labels[i] == "" {
			continue
		}
		for _, guess := range []string{j.train.Labels[floats.MinIdx(squared)], j.classes[floats.MaxIdx(scores.RawRowView(i))]} {
			if guesses++; guess == rows.Labels[i] {
				right++
			}
		}
	}
	return 100 * right / guesses
}
