package codec

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

const (
	// mostMixes is how many other features an Effect names.
	mostMixes = 3
	// leastMix is the least weight that is named: less is 0.00 in print.
	leastMix = 0.005
)

// An Effect is what a map does to one feature near the source's mean, before any
// MaxMove. Each feature is measured in its deviation in the target, or in its own
// unit if the model has no deviation for it above 0.
type Effect struct {
	Feature string `json:"feature"`
	// Gain is the slope of the mapped feature in the raw one.
	Gain float64 `json:"gain"`
	// Shift is the mapped value less the raw one, at the source's mean.
	Shift float64 `json:"shift"`
	// Mixing is the root sum of squares of the slopes in all other features, and From has the largest of them.
	Mixing float64            `json:"mixing"`
	From   map[string]float64 `json:"from,omitempty"`
}

// move is the root mean square correction of rows that lie a deviation about the source's mean.
func (e Effect) move() float64 { return math.Hypot(math.Hypot(e.Shift, e.Gain-1), e.Mixing) }

// Effects returns that of each dimension, those that are moved most first. It takes O(d²) time, and as much memory unless the map is compact.
func (m *Model) Effects() []Effect {
	names, at := m.Features.Names(), m.sourceMean()
	d := len(names)
	image := mat.NewDense(1, d, nil)
	m.Map.ApplyTo(image, dense(at, d))
	units, effects := slices.Repeat([]float64{1}, d), make([]Effect, d)
	for j, deviation := range m.Deviations {
		units[j] = cmp.Or(deviation, 1)
	}
	type mix struct {
		from  int
		slope float64
	}
	largest := make([][]mix, d)
	for i, row := range slopes(m.Map, at) {
		effects[i].Gain = row[i]
		for j, slope := range row {
			if i == j {
				continue
			}
			slope *= units[i] / units[j]
			if effects[j].Mixing += slope * slope; math.Abs(slope) >= leastMix {
				weaker := func(other mix) bool { return math.Abs(other.slope) < math.Abs(slope) }
				if place := slices.IndexFunc(largest[j], weaker); place >= 0 {
					largest[j] = slices.Insert(largest[j], place, mix{i, slope})[:min(mostMixes, len(largest[j])+1)]
				} else if len(largest[j]) < mostMixes {
					largest[j] = append(largest[j], mix{i, slope})
				}
			}
		}
	}
	for j, name := range names {
		e := &effects[j]
		e.Feature, e.Shift, e.Mixing = name, (image.At(0, j)-at[j])/units[j], math.Sqrt(e.Mixing)
		e.From = make(map[string]float64, len(largest[j]))
		for _, other := range largest[j] {
			e.From[names[other.from]] = other.slope
		}
	}
	slices.SortStableFunc(effects, func(a, b Effect) int { return cmp.Compare(b.move(), a.move()) })
	return effects
}

// sourceMean returns Fill, or else the map's own centre, which a fit puts near that mean.
func (m *Model) sourceMean() []float64 {
	if m.Fill != nil {
		return m.Fill
	}
	kernel, isKernel := m.Map.(*ot.KernelMap)
	if !isKernel {
		return m.Map.(*ot.LinearMap).Centre()
	}
	landmarks := kernel.Kernel().Landmarks()
	count, d := landmarks.Dims()
	mean := make([]float64, d)
	for l := range count {
		simd.AddScaled(mean, 1/float64(count), landmarks.RawRowView(l))
	}
	return mean
}

// slopes yields the rows of the Jacobian at x, each valid until the next. A compact map's are made one by one.
func slopes(t ot.Map, x []float64) iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		var gains []float64
		var u, v *mat.Dense
		if linear, ok := t.(*ot.LinearMap); ok {
			gains, u, v = linear.Compact()
		}
		if gains == nil {
			all := jacobian(t, x)
			for i := range x {
				if !yield(i, all.RawRowView(i)) {
					break
				}
			}
			return
		}
		row := make([]float64, len(x))
		for i, gain := range gains {
			clear(row)
			for k := 0; u != nil && k < u.RawMatrix().Cols; k++ {
				simd.AddScaled(row, u.At(i, k), v.RawRowView(k))
			}
			if row[i] += gain; !yield(i, row) {
				return
			}
		}
	}
}

// jacobian returns, in row i and column j, the slope at x of mapped feature j in raw feature i.
func jacobian(t ot.Map, x []float64) *mat.Dense {
	kernel, isKernel := t.(*ot.KernelMap)
	if !isKernel {
		return t.(*ot.LinearMap).Matrix()
	}
	// ∂k(x, z)/∂xᵢ = k(x, z)·(zᵢ − xᵢ)/bandwidthᵢ²
	landmarks, bandwidths := kernel.Kernel().Landmarks(), kernel.Kernel().Bandwidths()
	count, d := landmarks.Dims()
	k, gradients := mat.NewDense(1, count, nil), mat.NewDense(d, count, nil)
	kernel.Kernel().ApplyTo(k, dense(x, d))
	gradients.Apply(func(i, l int, _ float64) float64 {
		return k.At(0, l) * (landmarks.At(l, i) - x[i]) / bandwidths[i] / bandwidths[i]
	}, gradients)
	all := mat.NewDense(d, d, nil)
	if simd.Mul(all, gradients, kernel.Coefficients()); kernel.Affine() != nil {
		all.Add(all, kernel.Affine().Matrix())
	}
	return all
}
