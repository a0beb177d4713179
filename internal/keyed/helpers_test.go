package keyed

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// classes are in a world's target. The class of that number is the one that it lacks.
const classes = 5

// A world has classes that are Gaussian or, as gas sensors give, rays with little noise. Its features have deviations near 1.
type world struct {
	rng     *rand.Rand
	d       int
	rays    bool
	centres *mat.Dense
	target  *Target
	shared  ot.Map
	table   *Table
	offset  int64
}

func bareWorld(seed uint64, d int, rays bool) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), d: d, rays: rays, centres: mat.NewDense(classes+1, d, nil)}
	w.centres.Apply(func(int, int, float64) float64 {
		if rays {
			return 0.2 + w.rng.Float64()
		}
		return 0.9 * w.rng.NormFloat64()
	}, w.centres)
	w.shared, _ = ot.NewLinearMap(nil, diagonal(ones(d)), nil)
	w.table = NewTable(d, NewBudget(1<<20, 1<<30))
	return w
}

func newWorld(seed uint64, d int, rays bool) *world {
	w := bareWorld(seed, d, rays)
	w.aim(w.usual(1500), true)
	return w
}

func (w *world) aim(rows minibatch.Rows, barycentric bool) {
	reference := minibatch.NewReference(minibatch.Defaults(), w.d)
	reference.Add(rows)
	w.target = NewTarget(reference, Settings{Learn: minibatch.Defaults(), Barycentric: barycentric})
}

// eachShape runs a test on both shapes of class, in 16 features.
func eachShape(t *testing.T, seed uint64, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("gaussian", func(t *testing.T) { test(t, newWorld(seed, 16, false)) })
	t.Run("rays", func(t *testing.T) { test(t, newWorld(seed, 16, true)) })
}

func (w *world) rows(n int, class func(i int) int) minibatch.Rows {
	rows := minibatch.Rows{X: mat.NewDense(n, w.d, nil), Labels: make([]string, n)}
	for i := range n {
		k, concentration, noise := class(i), 1.0, 0.5
		if w.rays {
			concentration, noise = 1+3*w.rng.Float64(), 0.05
		}
		rows.Labels[i] = strconv.Itoa(k)
		for f, centre := range w.centres.RawRowView(k) {
			rows.X.Set(i, f, concentration*centre+noise*w.rng.NormFloat64())
		}
	}
	return rows
}

func (w *world) usual(n int) minibatch.Rows { return w.surge(n, 0, 0) }

// surge replaces a share of the usual rows by one class's.
func (w *world) surge(n, class int, share float64) minibatch.Rows {
	return w.rows(n, func(int) int {
		if w.rng.Float64() < share {
			return class
		}
		return w.rng.IntN(classes)
	})
}

func (w *world) normals(deviation float64) []float64 {
	return vec.Each(ones(w.d), func(float64) float64 { return deviation * w.rng.NormFloat64() })
}

// A device reads x·matrix + offset.
type device struct {
	matrix *mat.Dense
	offset []float64
}

func (w *world) device(logGain, offset, crossTalk float64) device {
	m := diagonal(ones(w.d))
	m.Apply(func(_, _ int, v float64) float64 { return v + crossTalk*w.rng.NormFloat64() }, m)
	return device{product(m, diagonal(vec.Each(w.normals(logGain), math.Exp))), w.normals(offset)}
}

func (d device) read(x *mat.Dense) *mat.Dense { return shifted(product(x, d.matrix), 1, d.offset) }

// send passes one key's rows through the table as a message, and returns them mapped.
func (w *world) send(key string, x *mat.Dense, labels ...string) *mat.Dense {
	mapped := mat.DenseCopyOf(x)
	w.shared.ApplyTo(mapped, x)
	w.offset++
	w.table.Advance(w.target, w.shared, Batch{X: x, Keys: slices.Repeat([]string{key}, count(x)), Labels: labels, Offset: w.offset}, mapped)
	return mapped
}

// errorOn sends rows as a device reads them, and returns how far the last quarter come out from the truth.
func (w *world) errorOn(key string, d device, truth minibatch.Rows) float64 {
	n := count(truth.X)
	return distance(part(w.send(key, d.read(truth.X)), n*3/4, n), part(truth.X, n*3/4, n))
}

func part(x *mat.Dense, from, to int) *mat.Dense {
	return mat.DenseCopyOf(x.Slice(from, to, 0, x.RawMatrix().Cols))
}

func distance(a, b *mat.Dense) float64 {
	values := a.RawMatrix().Data
	return floats.Distance(values, b.RawMatrix().Data, 2) / math.Sqrt(float64(len(values)))
}

// accuracy is that of the nearest of the world's centres.
func (w *world) accuracy(x *mat.Dense, labels []string) float64 {
	guesses := (&classFit{means: part(w.centres, 0, classes), within: isotropic(w.d, 1)}).likeliest(x)
	return float64(len(vec.Where(len(labels), func(i int) bool { return strconv.Itoa(guesses[i]) == labels[i] }))) / float64(len(labels))
}
