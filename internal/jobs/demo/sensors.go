package demo

import (
	"math/rand/v2"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

const (
	sensors = 8
	gases   = 6
	noise   = 0.1
	// finalLeak is the size of the cross-talk at the end of the stream, relative
	// to a sensor's own signal.
	finalLeak = 2.0
)

// simulate returns an array's readings over its life, and those of a new array.
// Each gas has a signature across the sensors, scaled by its concentration. As
// the array ages, each sensor picks up more of the others' signal, and an offset.
func simulate(seed uint64, sourceRows, targetRows int) (source, target minibatch.Rows) {
	random := rand.New(rand.NewPCG(seed, 1))
	normal := func(rows int, scale float64) *mat.Dense {
		m := mat.NewDense(rows, sensors, nil)
		m.Apply(func(int, int, float64) float64 { return scale * random.NormFloat64() }, m)
		return m
	}
	signatures, leak, offset := normal(gases, 1), normal(sensors, finalLeak/2), normal(1, 1)
	read := func(rows int) minibatch.Rows {
		r := minibatch.Rows{X: normal(rows, noise), Labels: make([]string, rows)}
		for i := range rows {
			gas := random.IntN(gases)
			floats.AddScaled(r.X.RawRowView(i), 0.3+random.Float64(), signatures.RawRowView(gas))
			r.Labels[i] = strconv.Itoa(gas)
		}
		return r
	}
	target, source = read(targetRows), read(sourceRows)
	var leaked mat.Dense
	leaked.Mul(source.X, leak)
	for i := range sourceRows {
		age := float64(i) / float64(sourceRows)
		floats.AddScaled(source.X.RawRowView(i), age, leaked.RawRowView(i))
		floats.AddScaled(source.X.RawRowView(i), age, offset.RawRowView(0))
	}
	return source, target
}
