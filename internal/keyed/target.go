package keyed

import (
	"maps"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/predict"
	"github.com/otstream/otstream/internal/numeric/response"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/minibatch"
)

// Settings are those of the keys' learner.
type Settings struct {
	Learn minibatch.Settings
	// Barycentric allows the recipe of that name.
	Barycentric bool
}

// A Target is a reference made ready for keys. It never changes, and is safe for concurrent use.
type Target struct {
	settings  Settings
	reference *minibatch.Reference
	// Standard space is (x − mean)/unit.
	mean, unit, perUnit []float64
	identity            *keymap.Map

	// All that follows is in standard space.
	variance     []float64
	covariance   covariance
	whitening    factor     // of the covariance
	gainNoise    covariance // of one row's worth of the logarithms of the deviations
	gainVariance []float64  // its diagonal
	classes      map[string]int
	anchors      *anchors
	// probe is a few of the rows, in their own units.
	probe         *mat.Dense
	probeFlatness float64
	// devices is what the target's own have shown, and classPrior is nil if a barycentric map cannot be had.
	devices    population
	classPrior *classPrior
	rehearsal  rehearsal
	// response is nil unless the labels are a number to predict.
	response *response.Target
}

// sample is some rows in standard space.
type sample struct {
	z *mat.Dense
	// class is −1 for a row with no label, or one that the target lacks.
	class []int
}

func (s sample) pick(index []int) sample {
	return sample{vec.PickRows(s.z, index), vec.Pick(s.class, index)}
}

// NewTarget prepares a reference that has a row, and rehearses on it. It can take a
// second or two, and depends on its arguments alone.
func NewTarget(reference *minibatch.Reference, s Settings) *Target {
	reference = reference.Clone()
	rows := reference.Fair(s.Learn)
	t := &Target{settings: s, reference: reference, mean: columnMeans(rows.X), classes: map[string]int{}}
	if _, t.unit = reference.Sample(s.Learn); t.unit == nil {
		t.unit = ones(len(t.mean))
	}
	t.perUnit = vec.Each(t.unit, func(unit float64) float64 { return 1 / unit })
	t.identity = &keymap.Map{Recipe: keymap.Identity, Centre: t.mean, Offset: t.mean, Gains: ones(len(t.mean))}
	byClass := groups(rows.Labels)
	if s.Learn.Response {
		byClass, t.response = nil, response.NewTarget(rows.X, response.Numbers(rows.Labels), rows.Keys)
	}
	for _, label := range slices.Sorted(maps.Keys(byClass)) {
		if len(byClass) <= maxAnchors/2 {
			t.classes[label] = len(t.classes)
		}
	}
	all, devices := sample{t.standardise(rows.X), t.classesOf(rows.Labels)}, devicesOf(rows.Keys)
	t.describe(all, devices)
	t.rehearsal = t.rehearse(all, devices)
	return t
}

// groups returns the rows of each name but the empty one.
func groups(names []string) map[string][]int {
	rows := map[string][]int{}
	for i, name := range names {
		if name != "" {
			rows[name] = append(rows[name], i)
		}
	}
	return rows
}

// devicesOf returns the rows of each key that has enough to show what it is like.
func devicesOf(keys []string) (devices [][]int) {
	rows := groups(keys)
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		if len(rows[key]) >= minDeviceRows {
			devices = append(devices, rows[key])
		}
	}
	return devices
}

// describe sets all that is taken from the rows, but for the rehearsal.
func (t *Target) describe(all sample, devices [][]int) {
	t.covariance = covarianceOf(all.z)
	t.variance, t.whitening = t.covariance.variances(), t.covariance.floored().factor()
	squares := mat.DenseCopyOf(all.z)
	squares.Apply(func(_, f int, v float64) float64 { return v * v / 2 / (t.variance[f] + noiseFloor) }, squares)
	t.gainNoise = covarianceOf(squares).floored()
	t.gainVariance = t.gainNoise.variances()
	t.anchors = newAnchors(all, len(t.classes), rand.New(rand.NewPCG(uint64(t.settings.Learn.Seed), 0)))
	probe := vec.PickRows(all.z, spreadOver(vec.Where(count(all.z), func(int) bool { return true }), min(windowRows, rowsPerFeature*len(t.mean))))
	t.probe, t.probeFlatness = t.raw(probe), flatness(probe)
	t.devices, t.classPrior = population{}, nil
	for _, rows := range devices {
		t.devices.add(t.profileOf(vec.PickRows(all.z, rows)))
	}
	if t.settings.Barycentric && isDense(len(t.mean)) && len(t.classes) >= 2 && len(t.classes) <= keymap.MaxClasses {
		t.classPrior = newClassPrior(all, len(t.classes), devices)
	}
}

// usable reports whether a source row's label is one to learn from.
func (t *Target) usable(label string) bool {
	if t.response != nil {
		_, known := predict.Number(label)
		return known
	}
	_, known := t.classes[label]
	return known
}

func (t *Target) classesOf(labels []string) []int {
	classes := make([]int, len(labels))
	for i, label := range labels {
		class, known := t.classes[label]
		if classes[i] = class; !known {
			classes[i] = -1
		}
	}
	return classes
}

// standardise changes x in place, and returns it.
func (t *Target) standardise(x *mat.Dense) *mat.Dense {
	simd.Rescale(x, x, t.mean, t.perUnit, make([]float64, len(t.mean)))
	return x
}

// raw returns a copy of rows in standard space, in the features' own units.
func (t *Target) raw(z *mat.Dense) *mat.Dense {
	x := mat.DenseCopyOf(z)
	simd.Rescale(x, x, make([]float64, len(t.mean)), t.unit, t.mean)
	return x
}

func (t *Target) rawRow(z []float64) []float64 {
	x := floats.MulTo(make([]float64, len(z)), z, t.unit)
	return floats.AddTo(x, x, t.mean)
}
