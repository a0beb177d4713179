package loss

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// AnnealedTemperature returns the temperature for an epoch, counted from 0:
// it starts at 5 and falls by 0.5 an epoch until it is 1.
func AnnealedTemperature(epoch int) float64 {
	return max(1, 5-0.5*float64(max(0, epoch)))
}

// SoftmaxTo turns each row z of logits into probabilities at temperature τ:
//
//	dst[k] = exp(z[k]/τ) / Σₗ exp(z[l]/τ)
//
// Large logits do not overflow, and a logit of −∞ rules its class out. dst may
// be logits. It does not allocate. It panics unless τ is positive and finite.
func SoftmaxTo(dst, logits *mat.Dense, temperature float64) {
	for i := range mustFitSoftmax(dst, logits, temperature) {
		softmax(dst.RawRowView(i), logits.RawRowView(i), temperature)
	}
}

// GumbelSoftmaxTo is SoftmaxTo after adding standard Gumbel noise from rng to
// each logit. A row's greatest entry is then a draw from the softmax of its
// logits at τ = 1, and the row nears that one-hot draw as τ falls.
func GumbelSoftmaxTo(dst, logits *mat.Dense, temperature float64, rng *rand.Rand) {
	for i := range mustFitSoftmax(dst, logits, temperature) {
		out := dst.RawRowView(i)
		for k, z := range logits.RawRowView(i) {
			out[k] = z - math.Log(max(rng.ExpFloat64(), math.SmallestNonzeroFloat64))
		}
		softmax(out, out, temperature)
	}
}

// SoftmaxGradientTo is the backward pass of SoftmaxTo and GumbelSoftmaxTo. From
// their result p, and a loss's gradient g with respect to it, it gives the
// gradient with respect to the logits:
//
//	dst[k] = p[k]·(g[k] − ⟨p, g⟩) / τ
//
// dst may be either input. It does not allocate.
func SoftmaxGradientTo(dst, probabilities, gradient *mat.Dense, temperature float64) {
	mustFitSoftmax(dst, gradient, temperature)
	for i := range mustFitSoftmax(dst, probabilities, temperature) {
		out, p, g := dst.RawRowView(i), probabilities.RawRowView(i), gradient.RawRowView(i)
		mean := floats.Dot(p, g)
		for k := range out {
			out[k] = p[k] * (g[k] - mean) / temperature
		}
	}
}

func softmax(dst, logits []float64, temperature float64) {
	greatest := floats.Max(logits)
	for k, z := range logits {
		dst[k] = math.Exp((z - greatest) / temperature)
	}
	floats.Scale(1/floats.Sum(dst), dst)
}

func mustFitSoftmax(dst, input *mat.Dense, temperature float64) (rows int) {
	if !(temperature > 0) || math.IsInf(temperature, 1) {
		panic(fmt.Sprintf("loss: the temperature %v is not a positive, finite number", temperature))
	}
	rows, cols := input.Dims()
	mustHaveShape("dst", dst, rows, cols)
	return rows
}
