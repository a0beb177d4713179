// Package baseline holds what a map is judged with and against: a frozen
// classifier, and the z-scores that users would otherwise apply.
package baseline

import (
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/predict"
)

// A Classifier is predict.Neighbours for raw rows and labels in text. It scales
// each feature by its spread in the training data.
type Classifier struct {
	scale  Scale
	model  predict.Neighbours
	labels []string // of the training rows, each of which is a class of its own to the model
}

// NewClassifier freezes a classifier on the rows whose label is not empty, of
// which there must be at least one.
func NewClassifier(x *mat.Dense, labels []string) *Classifier {
	c := &Classifier{scale: Measure(x)}
	var values, rows []float64
	for i, label := range labels {
		if label != "" {
			values, rows, c.labels = append(values, x.RawRowView(i)...), append(rows, float64(len(rows))), append(c.labels, label)
		}
	}
	c.model = predict.Neighbours{X: c.scale.Standardise(mat.NewDense(len(rows), len(c.scale.Mean), values)), Y: rows, Classes: len(rows)}
	return c
}

// Predict returns a label for each row.
func (c *Classifier) Predict(x *mat.Dense) (predicted []string) {
	for _, row := range c.model.Predict(c.scale.Standardise(x)) {
		predicted = append(predicted, c.labels[int(row)])
	}
	return predicted
}

// Score counts the rows that have a label, and those of them that it gets right.
func (c *Classifier) Score(x *mat.Dense, labels []string) (correct, scored int) {
	for i, predicted := range c.Predict(x) {
		if labels[i] != "" {
			scored++
		}
		if labels[i] == predicted {
			correct++
		}
	}
	return correct, scored
}
