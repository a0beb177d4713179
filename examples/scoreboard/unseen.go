package main

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

// unseen tries drifts that played no part in choosing the rules. Keep it so: when
// one of them leads to a change of rule, move it to another table and add a new one.
func unseen(r run) {
	compareHeader()
	sensors, digits := standard(gas(10)), load("digits/usps")
	try := func(name string, rows minibatch.Rows, pixels bool, value func(row []float64, f int) float64) {
		t := r.drifted(rows, func(part minibatch.Rows) minibatch.Rows {
			x := mat.DenseCopyOf(part.X)
			x.Apply(func(i, f int, _ float64) float64 { return value(part.X.RawRowView(i), f) }, x)
			return minibatch.Rows{X: x, Labels: part.Labels}
		})
		t.pixels = pixels
		r.compare(name, true, t)
	}
	try("Gas: every sensor saturates, as tanh(x + 0.5)", sensors, false, func(row []float64, f int) float64 { return math.Tanh(row[f] + 0.5) })
	try("Gas: sensors 1 to 4 are wired in reverse order", sensors, false, func(row []float64, f int) float64 {
		if f < 32 {
			return row[(3-f/8)*8+f%8]
		}
		return row[f]
	})
	try("Gas: a quarter of the sensors change sign", sensors, false, func(row []float64, f int) float64 {
		if f/8%4 == 0 {
			return -row[f]
		}
		return row[f]
	})
	hum := 0.0
	try("Gas: a hum of 1 deviation, common to all features", sensors, false, func(row []float64, f int) float64 {
		if f == 0 {
			hum = r.rng.NormFloat64()
		}
		return row[f] + hum
	})
	try("Digits: shifted by two pixels", digits, true, func(row []float64, f int) float64 { return pixel(row, f%16-2, f/16) })
	try("Digits: turned by 30°", digits, true, func(row []float64, f int) float64 {
		sin, cos := math.Sincos(math.Pi / 6)
		x, y := float64(f%16)-7.5, float64(f/16)-7.5
		return pixel(row, int(math.Round(cos*x-sin*y+7.5)), int(math.Round(sin*x+cos*y+7.5)))
	})
}

// pixel reads a 16 by 16 image, whose edge carries on outward.
func pixel(image []float64, x, y int) float64 { return image[16*min(max(y, 0), 15)+min(max(x, 0), 15)] }
