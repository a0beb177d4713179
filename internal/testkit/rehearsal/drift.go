package rehearsal

import (
	"math"
	"math/rand/v2"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// Blobs is a population of classes, each a unit Gaussian about a row of Centres.
type Blobs struct{ Centres *mat.Dense }

// NewBlobs draws the centres from a Gaussian with the given deviation.
func NewBlobs(classes, features int, apart float64, rng *rand.Rand) Blobs {
	centres := mat.NewDense(classes, features, nil)
	centres.Apply(func(int, int, float64) float64 { return apart * rng.NormFloat64() }, centres)
	return Blobs{centres}
}

// Draw returns n rows, labelled with their class's number.
func (b Blobs) Draw(n int, rng *rand.Rand) minibatch.Rows {
	classes, d := b.Centres.Dims()
	rows := minibatch.Rows{X: mat.NewDense(n, d, nil), Labels: make([]string, n)}
	for i := range n {
		class := rng.IntN(classes)
		rows.Labels[i] = strconv.Itoa(class)
		for f, centre := range b.Centres.RawRowView(class) {
			rows.X.Set(i, f, centre+rng.NormFloat64())
		}
	}
	return rows
}

// Take copies the given rows.
func Take(rows minibatch.Rows, index []int) minibatch.Rows {
	taken := minibatch.Rows{X: mat.NewDense(len(index), rows.X.RawMatrix().Cols, nil), Labels: make([]string, len(index))}
	for i, j := range index {
		taken.X.SetRow(i, rows.X.RawRowView(j))
		taken.Labels[i] = rows.Labels[j]
	}
	return taken
}

// Skew keeps all the rows of one class, and about 15% of the others.
func Skew(rows minibatch.Rows, common string, rng *rand.Rand) minibatch.Rows {
	var index []int
	for i, label := range rows.Labels {
		if label == common || rng.Float64() < 0.15 {
			index = append(index, i)
		}
	}
	return Take(rows, index)
}

// Unlabelled returns the rows with only their first few labels.
func Unlabelled(rows minibatch.Rows, keep int) minibatch.Rows {
	labels := make([]string, len(rows.Labels))
	copy(labels[:keep], rows.Labels)
	return minibatch.Rows{X: rows.X, Labels: labels}
}

// Mapped returns the rows' images, with their labels.
func Mapped(m ot.Map, rows minibatch.Rows) minibatch.Rows {
	x := mat.DenseCopyOf(rows.X)
	m.ApplyTo(x, x)
	return minibatch.Rows{X: x, Labels: rows.Labels}
}

// Distance is the root mean square difference between two matrices' entries.
func Distance(a, b *mat.Dense) float64 {
	n, d := a.Dims()
	sum := 0.0
	for i := range n {
		sum += math.Pow(floats.Distance(a.RawRowView(i), b.RawRowView(i), 2), 2)
	}
	return math.Sqrt(sum / float64(n*d))
}

// Fault describes a random affine drift of an array of sensors. Each field but Sensors is a standard deviation.
type Fault struct {
	// Gain is that of the logarithm of each feature's gain.
	Gain float64
	// Offset is that of each feature's offset.
	Offset float64
	// CrossTalk is that of all that leaks into a sensor from the others.
	CrossTalk float64
	// Sensors divides the features into equal groups that leak as one. Zero makes each feature a sensor.
	Sensors int
}

// Draw returns one such drift.
func (f Fault) Draw(features int, rng *rand.Rand) ot.Map {
	sensors := f.Sensors
	if sensors == 0 {
		sensors = features
	}
	l, offset, each := mat.NewDense(features, features, nil), make([]float64, features), features/sensors
	for from := range sensors {
		for to := range sensors {
			leak := f.CrossTalk * rng.NormFloat64() / math.Sqrt(float64(sensors))
			for k := range each {
				l.Set(from*each+k, to*each+k, leak)
			}
		}
	}
	for k := range features {
		l.Set(k, k, l.At(k, k)+math.Exp(f.Gain*rng.NormFloat64()))
		offset[k] = f.Offset * rng.NormFloat64()
	}
	m, err := ot.NewLinearMap(nil, l, offset)
	if err != nil {
		panic(err)
	}
	return m
}

// Spoil replaces every hundredth row by noise with the given deviation, and drops its label.
func Spoil(rows minibatch.Rows, deviation float64, rng *rand.Rand) {
	for i := 50; i < len(rows.Labels); i += 100 {
		rows.Labels[i] = ""
		for f := range rows.X.RawRowView(i) {
			rows.X.Set(i, f, deviation*rng.NormFloat64())
		}
	}
}

// Bent draws uniform rows of unit variance and their images under exp(0.8x), moved along by shift.
func Bent(n, features int, shift float64, rng *rand.Rand) (truth, seen minibatch.Rows) {
	truth.X, seen.X = mat.NewDense(n, features, nil), mat.NewDense(n, features, nil)
	truth.X.Apply(func(int, int, float64) float64 { return math.Sqrt(3) * (2*rng.Float64() - 1) }, truth.X)
	seen.X.Apply(func(_, _ int, v float64) float64 { return math.Exp(0.8*v) + shift }, truth.X)
	return truth, seen
}
