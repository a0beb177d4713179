// Package seasons makes up a stream whose world wanders, and a number to predict from it.
package seasons

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Features is the number of a world's sensors.
const Features = 8

// A World has three hidden causes, which its sensors read with a little noise and on which its response depends.
// Sensors and response have deviations near 1.
type World struct {
	// Season is the share of a cause's variance that changes only over about 500 rows, and Shift is added to each cause.
	Season, Shift float64

	rng      *rand.Rand
	loadings [Features][3]float64
	slow     [3]float64
}

// New returns a world with strong seasons.
func New(seed uint64) *World {
	w := &World{Season: 0.5, rng: rand.New(rand.NewPCG(seed, 0))}
	for f := range w.loadings {
		row := w.loadings[f][:]
		for k := range row {
			row[k] = w.rng.NormFloat64()
		}
		floats.Scale(1/floats.Norm(row, 2), row)
	}
	return w
}

// Draw returns the next rows, and their responses as text.
func (w *World) Draw(n int) (x *mat.Dense, labels []string) {
	const memory = 1 - 1./500
	x, labels = mat.NewDense(n, Features, nil), make([]string, n)
	for i := range n {
		var causes [3]float64
		for k := range causes {
			w.slow[k] = memory*w.slow[k] + math.Sqrt(1-memory*memory)*w.rng.NormFloat64()
			causes[k] = w.Shift + math.Sqrt(w.Season)*w.slow[k] + math.Sqrt(1-w.Season)*w.rng.NormFloat64()
		}
		for f, loading := range w.loadings {
			x.Set(i, f, floats.Dot(loading[:], causes[:])+0.1*w.rng.NormFloat64())
		}
		labels[i] = strconv.FormatFloat(0.8*causes[0]+0.6*causes[1]+0.1*w.rng.NormFloat64(), 'g', -1, 64)
	}
	return x, labels
}

// Read returns rows as sensors with some gain and offset read them: those listed or, with none listed, all.
func Read(x *mat.Dense, gain, offset float64, features ...int) *mat.Dense {
	var read mat.Dense
	read.Apply(func(_, f int, v float64) float64 {
		if len(features) == 0 || slices.Contains(features, f) {
			return gain*v + offset
		}
		return v
	}, x)
	return &read
}

// Off returns the root mean square difference of two matrices, over their rows from one on.
func Off(a, b *mat.Dense, from int) float64 {
	values := a.RawMatrix().Data[from*Features:]
	return floats.Distance(values, b.RawMatrix().Data[from*Features:], 2) / math.Sqrt(float64(len(values)))
}
