package minibatch

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// losses returns the loss of each of some labelled rows, which are at z in standard space, or NaN where its label is of no use.
func (t *target) losses(labelled []row, z *mat.Dense) []float64 {
	groups, _ := t.locate(z)
	losses := t.correctness(labelled, groups)
	for i, r := range labelled {
		if losses[i] = 1 - losses[i]; t.classOf(r) < 0 {
			losses[i] = math.NaN()
		}
	}
	return losses
}
