// Package baseline holds what a map is judged with and against: a frozen
// classifier, and the z-scores that users would otherwise apply.
package baseline

import (
	"iter"
	"math"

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

// Predict returns a label for each row.
func (c *Classifier) Predict(x *mat.Dense) []string {
	predicted := make([]string, x.RawMatrix().Rows)
	for i, distances := range SquaredDistances(c.scale.Standardise(x), c.train) {
		predicted[i] = c.labels[floats.MinIdx(distances)]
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

// OwnAccuracy is the share of training rows that the others label correctly.
func (c *Classifier) OwnAccuracy() float64 {
	correct := 0
	for i, distances := range SquaredDistances(c.train, c.train) {
		distances[i] = math.Inf(1)
		if nearest := floats.MinIdx(distances); nearest != i && c.labels[nearest] == c.labels[i] {
			correct++
		}
	}
	return float64(correct) / float64(len(c.labels))
}

// SquaredDistances yields each row of x's index, and its squared distances to
// the rows of y, in a slice that is later reused.
func SquaredDistances(x, y *mat.Dense) iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		const blockRows = 64
		rows, features := x.Dims()
		others, _ := y.Dims()
		space := make([]float64, blockRows*others)
		for from := 0; from < rows; from += blockRows {
			n := min(blockRows, rows-from)
			block := mat.NewDense(n, others, space[:n*others])
			ot.SquaredDistancesTo(block, x.Slice(from, from+n, 0, features).(*mat.Dense), y)
			for i := range n {
				if !yield(from+i, block.RawRowView(i)) {
					return
				}
			}
		}
	}
}
