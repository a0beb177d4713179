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

// classifiers is two classifiers frozen on the target: nearest neighbour and logistic regression.
type classifiers struct {
	scale   baseline.Scale
	train   minibatch.Rows // standardised
	classes []string
	weights *mat.Dense // a row per feature, and a last one for the intercepts
}

// newClassifiers standardises each feature by its own spread or, for pixels, by their common one.
func newClassifiers(target minibatch.Rows, pixels bool) *classifiers {
	c := &classifiers{scale: baseline.Measure(target.X), classes: slices.Compact(slices.Sorted(slices.Values(target.Labels)))}
	n, d := target.X.Dims()
	if pixels {
		centred := baseline.Scale{Mean: c.scale.Mean, Spread: slices.Repeat([]float64{1}, d)}.Standardise(target.X)
		c.scale.Spread = slices.Repeat([]float64{mat.Norm(centred, 2) / math.Sqrt(float64(n*d))}, d)
	}
	c.train = minibatch.Rows{X: c.scale.Standardise(target.X), Labels: target.Labels}

	gradient := mat.NewDense(d+1, len(c.classes), nil)
	start := make([]float64, (d+1)*len(c.classes))
	problem := optimize.Problem{
		Func: func(w []float64) float64 { return c.loss(gradient, w) },
		Grad: func(dst, w []float64) {
			c.loss(gradient, w)
			copy(dst, gradient.RawMatrix().Data)
		},
	}
	best := must(optimize.Minimize(problem, start, &optimize.Settings{GradientThreshold: 1e-4 * float64(n)}, &optimize.LBFGS{}))
	c.weights = mat.NewDense(d+1, len(c.classes), best.X)
	return c
}

func (c *classifiers) scores(x, weights *mat.Dense) *mat.Dense {
	n, d := x.Dims()
	scores := mat.NewDense(n, len(c.classes), nil)
	simd.Mul(scores, x, weights.Slice(0, d, 0, len(c.classes)).(*mat.Dense))
	for i := range n {
		floats.Add(scores.RawRowView(i), weights.RawRowView(d))
	}
	return scores
}

// loss returns the summed cross-entropy plus ½‖w‖², leaving out the intercepts, and writes its gradient.
func (c *classifiers) loss(gradient *mat.Dense, w []float64) float64 {
	d, k := len(c.scale.Mean), len(c.classes)
	errs := c.scores(c.train.X, mat.NewDense(d+1, k, w))
	loss := floats.Dot(w[:d*k], w[:d*k]) / 2
	clear(gradient.RawRowView(d))
	for i, label := range c.train.Labels {
		row, class := errs.RawRowView(i), slices.Index(c.classes, label)
		floats.AddConst(-floats.LogSumExp(row), row)
		loss -= row[class]
		simd.Exp(row, row, 1)
		row[class]--
		floats.Add(gradient.RawRowView(d), row)
	}
	simd.MulTransA(gradient.Slice(0, d, 0, k).(*mat.Dense), c.train.X, errs)
	floats.Add(gradient.RawMatrix().Data[:d*k], w[:d*k])
	return loss
}

// accuracy is the two classifiers' mean, in percent, over the rows that have a label.
func (c *classifiers) accuracy(rows minibatch.Rows) float64 {
	x := c.scale.Standardise(rows.X)
	scores := c.scores(x, c.weights)
	var right, guesses float64
	for i, squared := range baseline.SquaredDistances(x, c.train.X) {
		if rows.Labels[i] == "" {
			continue
		}
		for _, guess := range []string{c.train.Labels[floats.MinIdx(squared)], c.classes[floats.MaxIdx(scores.RawRowView(i))]} {
			if guesses++; guess == rows.Labels[i] {
				right++
			}
		}
	}
	return 100 * right / guesses
}
