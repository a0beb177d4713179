// Package baseline holds what a map is judged with and against: a frozen
// classifier, and the z-scores that users would otherwise apply.
package baseline

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// A Classifier gives a row the label of its nearest training row, after scaling
// each feature by its spread in the training data.
type Classifier struct {
	scale  Scale
	train  *mat.Dense
	labels []string
}

// NewClassifier freezes a classifier on the rows whose label is not empty, of
// which there must be at least one.
func NewClassifier(x *mat.Dense, labels []string) *Classifier {
	c := &Classifier{scale: Measure(x)}
	var values []float64
	for i, label := range labels {
		if label != "" {
			values, c.labels = append(values, x.RawRowView(i)...), append(c.labels, label)
		}
	}
	c.train = c.scale.Standardise(mat.NewDense(len(c.labels), len(c.scale.Mean), values))
	return c
}

// Score counts the rows that have a label, and those of them that it gets right.
func (c *Classifier) Score(x *mat.Dense, labels []string) (correct, scored int) {
	const block = 256
	rows, features := x.Dims()
	for from := 0; from < rows; from += block {
		to := min(from+block, rows)
		distances := mat.NewDense(to-from, len(c.labels), nil)
		ot.SquaredDistancesTo(distances, c.scale.Standardise(x.Slice(from, to, 0, features)), c.train)
		for i, label := range labels[from:to] {
			if label == "" {
				continue
			}
			scored++
			if c.labels[floats.MinIdx(distances.RawRowView(i))] == label {
				correct++
			}
		}
	}
	return correct, scored
}
