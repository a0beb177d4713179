package demo

import (
	"math"
	"math/rand/v2"
	"slices"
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

// An array reads gases, each of which has a signature across the sensors.
type array struct {
	random     *rand.Rand
	signatures *mat.Dense
}

func newArray(seed uint64) array {
	a := array{random: rand.New(rand.NewPCG(seed, 1))}
	a.signatures = a.normal(gases, 1)
	return a
}

func (a array) normal(rows int, scale float64) *mat.Dense {
	m := mat.NewDense(rows, sensors, nil)
	m.Apply(func(int, int, float64) float64 { return scale * a.random.NormFloat64() }, m)
	return m
}

// read returns a new array's readings: a gas's signature, scaled by its concentration.
func (a array) read(rows int) minibatch.Rows {
	r := minibatch.Rows{X: a.normal(rows, noise), Labels: make([]string, rows)}
	for i := range rows {
		gas := a.random.IntN(gases)
		floats.AddScaled(r.X.RawRowView(i), 0.3+a.random.Float64(), a.signatures.RawRowView(gas))
		r.Labels[i] = strconv.Itoa(gas)
	}
	return r
}

// simulate returns an array's readings over its life, and those of a new array.
// As the array ages, each sensor picks up more of the others' signal, and an offset.
func simulate(seed uint64, sourceRows, targetRows int) (source, target minibatch.Rows) {
	a := newArray(seed)
	leak, offset := a.normal(sensors, finalLeak/2), a.normal(1, 1)
	target, source = a.read(targetRows), a.read(sourceRows)
	var leaked mat.Dense
	leaked.Mul(source.X, leak)
	for i := range sourceRows {
		age := float64(i) / float64(sourceRows)
		floats.AddScaled(source.X.RawRowView(i), age, leaked.RawRowView(i))
		floats.AddScaled(source.X.RawRowView(i), age, offset.RawRowView(0))
	}
	return source, target
}

// simulateDevices is simulate for devices that take turns to send a message. Each starts with
// gains and offsets of its own, and gains a leak of its own, which is milder as it has fewer rows to show it.
func simulateDevices(seed uint64, devices, sourceRows, targetRows int) (source, target minibatch.Rows) {
	const gainSpread, offsetSpread, deviceLeak = 0.3, 1.0, 0.3
	a := newArray(seed)
	target, source = a.read(targetRows), a.read(sourceRows)
	logGains, offsets, leaks := a.normal(devices, gainSpread), a.normal(devices, offsetSpread), a.normal(devices*sensors, deviceLeak)
	source.Keys = make([]string, sourceRows)
	for i := range sourceRows {
		device, age := i/messageRows%devices, float64(i)/float64(sourceRows)
		x := source.X.RawRowView(i)
		for f, v := range slices.Clone(x) {
			floats.AddScaled(x, age*v, leaks.RawRowView(device*sensors+f))
		}
		for f := range x {
			x[f] = x[f]*math.Exp(logGains.At(device, f)) + offsets.At(device, f)
		}
		source.Keys[i] = "device-" + strconv.Itoa(device)
	}
	return source, target
}
