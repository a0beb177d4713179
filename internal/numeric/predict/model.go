package predict

import "gonum.org/v1/gonum/mat"

// blockRows is how many rows are predicted together: few enough to stay in the cache.
const blockRows = 64

// Training holds the rows that a model is frozen on, of which there must be at least one.
type Training struct {
	// X has standardised features.
	X *mat.Dense
	// Y has each row's response or, if Classes is not 0, the index of its class.
	Y       []float64
	Classes int
	// Greedy makes each split of a forest the best of all features, up to 32, as in boosted trees.
	Greedy bool
}

// A Model gives each standardised row a response or the index of a class, as in its Training.
// Equal training gives equal models.
type Model interface {
	Predict(x *mat.Dense) []float64
}
