package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot/loss"
)

// network has one hidden layer of rectified units, and learns by Adam.
type network struct {
	first, second *layer
	steps         int
}

// layer is an affine map. The last row of its parameters is the bias.
type layer struct {
	parameters, gradient *mat.Dense
	mean, square         []float64 // Adam's running moments of the gradient
	input                *mat.Dense
}

func newNetwork(in, hidden, out int, rng *rand.Rand) *network {
	return &network{first: newLayer(in, hidden, rng), second: newLayer(hidden, out, rng)}
}

func newLayer(in, out int, rng *rand.Rand) *layer {
	values := make([]float64, (in+1)*out)
	for k := range in * out {
		values[k] = 0.3 * rng.NormFloat64() / math.Sqrt(float64(in))
	}
	return &layer{
		parameters: mat.NewDense(in+1, out, values), gradient: mat.NewDense(in+1, out, nil),
		mean: make([]float64, len(values)), square: make([]float64, len(values)),
	}
}

// parts splits parameters, or their gradient, into weights and bias.
func parts(m *mat.Dense) (*mat.Dense, []float64) {
	rows, out := m.Dims()
	return m.Slice(0, rows-1, 0, out).(*mat.Dense), m.RawRowView(rows - 1)
}

func (l *layer) forward(x *mat.Dense) *mat.Dense {
	weights, bias := parts(l.parameters)
	rows, _ := x.Dims()
	y := mat.NewDense(rows, len(bias), nil)
	simd.Mul(y, x, weights)
	for i := range rows {
		floats.Add(y.RawRowView(i), bias)
	}
	l.input = x
	return y
}

// descend takes a step from the gradient with respect to the last forward's result.
func (l *layer) descend(upstream *mat.Dense, rate float64, step int) {
	weights, bias := parts(l.gradient)
	simd.MulTransA(weights, l.input, upstream)
	clear(bias)
	for i := range upstream.RawMatrix().Rows {
		floats.Add(bias, upstream.RawRowView(i))
	}
	const slow, slower = 0.9, 0.999
	rate *= math.Sqrt(1-math.Pow(slower, float64(step))) / (1 - math.Pow(slow, float64(step)))
	values := l.parameters.RawMatrix().Data
	for k, g := range l.gradient.RawMatrix().Data {
		l.mean[k] = slow*l.mean[k] + (1-slow)*g
		l.square[k] = slower*l.square[k] + (1-slower)*g*g
		values[k] -= rate * l.mean[k] / (math.Sqrt(l.square[k]) + 1e-8)
	}
}

func (n *network) logits(x *mat.Dense) *mat.Dense {
	hidden := n.first.forward(x)
	values := hidden.RawMatrix().Data
	for k, v := range values {
		values[k] = max(v, 0)
	}
	return n.second.forward(hidden)
}

// learn takes a step on a loss that pays −log p[i,k] as often as paid[i,k] says,
// where p is the softmax, plain or Gumbel, of the last logits. It overwrites paid.
func (n *network) learn(p, paid *mat.Dense, temperature, rate float64) {
	paid.Apply(func(i, k int, times float64) float64 { return -times / max(p.At(i, k), leastProbability) }, paid)
	loss.SoftmaxGradientTo(paid, p, paid, temperature)

	hidden := n.second.input.RawMatrix()
	upstream := mat.NewDense(hidden.Rows, hidden.Cols, nil)
	weights, _ := parts(n.second.parameters)
	simd.MulTransB(upstream, paid, weights)
	values := upstream.RawMatrix().Data
	for k, v := range hidden.Data {
		if v == 0 {
			values[k] = 0
		}
	}
	n.steps++
	n.second.descend(paid, rate, n.steps)
	n.first.descend(upstream, rate, n.steps)
}

// leastProbability keeps a cost finite where a probability has underflowed.
const leastProbability = 1e-200

func surprise(p float64) float64 { return -math.Log(max(p, leastProbability)) }

// accuracy returns the percentage of rows whose greatest logit is their class's.
func (n *network) accuracy(x *mat.Dense, classes []int) float64 {
	logits, right := n.logits(x), 0
	for i, class := range classes {
		if floats.MaxIdx(logits.RawRowView(i)) == class {
			right++
		}
	}
	return 100 * float64(right) / float64(len(classes))
}
