package minibatch_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// A shape is that of a class.
type shape string

const (
	// gaussian classes are unit Gaussians about their centres.
	gaussian shape = "gaussian"
	// rays are a direction times a varying concentration, plus a little noise, as gas sensors give.
	rays shape = "rays"
)

var shapes = []shape{gaussian, rays}

// knownClasses are in an array's target. The class of that number is the one that it lacks.
const knownClasses = 5

// array is a world whose classes can be drawn in any mix.
type array struct {
	world
	shape           shape
	features        int
	mean, deviation []float64 // the target's
}

func newArray(s shape, features int, seed uint64) *array {
	a := &array{world: world{rng: seeded(seed)}, shape: s, features: features}
	a.blobs = rehearsal.NewBlobs(knownClasses+1, features, 1.5, a.rng)
	if s == rays {
		a.blobs.Centres.Apply(func(int, int, float64) float64 { return 0.2 + a.rng.Float64() }, a.blobs.Centres)
	}
	a.setTarget(a.usual(1000))
	return a
}

func (a *array) setTarget(target minibatch.Rows) {
	a.target, a.frozen = target, baseline.NewClassifier(target.X, target.Labels)
	a.mean, a.deviation = make([]float64, a.features), make([]float64, a.features)
	for f := range a.features {
		a.mean[f], a.deviation[f] = stat.MeanStdDev(mat.Col(nil, f, target.X), nil)
	}
}

// rows draws n rows, the ith of the class that class gives.
func (a *array) rows(n int, class func(i int) int) minibatch.Rows {
	rows := minibatch.Rows{X: mat.NewDense(n, a.features, nil), Labels: make([]string, n)}
	for i := range n {
		k, concentration, noise := class(i), 1.0, 1.0
		if a.shape == rays {
			concentration, noise = 1+3*a.rng.Float64(), 0.05
		}
		rows.Labels[i] = strconv.Itoa(k)
		for f, centre := range a.blobs.Centres.RawRowView(k) {
			rows.X.Set(i, f, concentration*centre+noise*a.rng.NormFloat64())
		}
	}
	return rows
}

func (a *array) usual(n int) minibatch.Rows { return a.surge(n, 0, 0) }

// surge replaces a share of the usual rows by one class's.
func (a *array) surge(n, class int, share float64) minibatch.Rows {
	return a.rows(n, func(int) int {
		if a.rng.Float64() < share {
			return class
		}
		return a.rng.IntN(knownClasses)
	})
}

// calibration is an error of each feature: the logarithm of a gain about the target's mean, and an offset in its deviations.
type calibration struct{ logGain, offset []float64 }

func (a *array) miscalibration(logGain, offset float64) calibration {
	return calibration{normals(a.features, logGain, a.rng), normals(a.features, offset, a.rng)}
}

func normals(n int, deviation float64, rng *rand.Rand) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = deviation * rng.NormFloat64()
	}
	return values
}

// read returns the rows as miscalibrated sensors give them.
func (a *array) read(c calibration, rows minibatch.Rows) minibatch.Rows {
	return changed(rows, func(_, f int, v float64) float64 {
		return a.mean[f] + (v-a.mean[f])*math.Exp(c.logGain[f]) + c.offset[f]*a.deviation[f]
	})
}

func changed(rows minibatch.Rows, change func(i, f int, v float64) float64) minibatch.Rows {
	x := new(mat.Dense)
	x.Apply(change, rows.X)
	return minibatch.Rows{X: x, Labels: rows.Labels}
}

// errors returns the root mean square error of each feature, in the target's deviations.
func (a *array) errors(got, truth minibatch.Rows) []float64 {
	errors := make([]float64, a.features)
	for f := range errors {
		values := mat.Col(nil, f, got.X)
		errors[f] = floats.Distance(values, mat.Col(nil, f, truth.X), 2) / math.Sqrt(float64(len(values))) / a.deviation[f]
	}
	return errors
}

// distance is the root mean square of errors.
func (a *array) distance(got, truth minibatch.Rows) float64 {
	return floats.Norm(a.errors(got, truth), 2) / math.Sqrt(float64(a.features))
}

// residual is the worst feature's error on new rows that are miscalibrated and then mapped.
func (a *array) residual(f *rehearsal.Fleet, c calibration) float64 {
	truth := a.usual(200)
	return slices.Max(a.errors(rehearsal.Mapped(f.Model().Map(), a.read(c, truth)), truth))
}

func latest(f *rehearsal.Fleet) minibatch.Report { return f.Reports[len(f.Reports)-1] }

func held(r minibatch.Report) bool { return r.Held }
