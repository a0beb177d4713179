package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/numeric/predict"
	"github.com/otstream/otstream/minibatch"
)

// classifiers is two classifiers frozen on the target: nearest neighbour and logistic regression.
type classifiers struct {
	scale   baseline.Scale
	classes []string
	models  []predict.Model
}

// newClassifiers standardises each feature by its own spread or, for pixels, by their common one.
func newClassifiers(target minibatch.Rows, pixels bool) *classifiers {
	c := &classifiers{scale: baseline.Measure(target.X), classes: slices.Compact(slices.Sorted(slices.Values(target.Labels)))}
	n, d := target.X.Dims()
	if pixels {
		centred := baseline.Scale{Mean: c.scale.Mean, Spread: slices.Repeat([]float64{1}, d)}.Standardise(target.X)
		c.scale.Spread = slices.Repeat([]float64{mat.Norm(centred, 2) / math.Sqrt(float64(n*d))}, d)
	}
	training := predict.Training{X: c.scale.Standardise(target.X), Classes: len(c.classes)}
	for _, label := range target.Labels {
		training.Y = append(training.Y, float64(slices.Index(c.classes, label)))
	}
	c.models = []predict.Model{predict.Neighbours(training), predict.NewLinear(training)}
	return c
}

// accuracy is the two classifiers' mean, in percent, over the rows that have a label.
func (c *classifiers) accuracy(rows minibatch.Rows) float64 {
	x := c.scale.Standardise(rows.X)
	var right, guesses float64
	for _, model := range c.models {
		for i, class := range model.Predict(x) {
			if rows.Labels[i] == "" {
				continue
			}
			if guesses++; c.classes[int(class)] == rows.Labels[i] {
				right++
			}
		}
	}
	return 100 * right / guesses
}
