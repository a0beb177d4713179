package keyed

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

// diagonalMap returns the map that is (z − centre)·gains in standard space.
func (t *Target) diagonalMap(recipe keymap.Recipe, centre, gains []float64) *keymap.Map {
	return &keymap.Map{Recipe: recipe, Centre: t.rawRow(centre), Gains: gains, Offset: t.mean}
}

// denseMap returns the map that is (z − centre)·a + offset in standard space.
func (t *Target) denseMap(centre []float64, a *mat.Dense, offset []float64) *keymap.Map {
	var raw mat.Dense
	raw.Apply(func(i, j int, v float64) float64 { return v * t.perUnit[i] * t.unit[j] }, a)
	return &keymap.Map{Recipe: keymap.Transport, Centre: t.rawRow(centre), Matrix: raw.RawMatrix().Data, Offset: t.rawRow(offset)}
}

// stepped returns the affine part of a map, followed by a step in standard space.
func (t *Target) stepped(m *keymap.Map, step []float64) *keymap.Map {
	next := keymap.Map{Recipe: m.Recipe, Centre: m.Centre, Gains: m.Gains, Matrix: m.Matrix}
	next.Offset = vec.Plus(m.Offset, floats.MulTo(make([]float64, len(step)), step, t.unit))
	if m.Matrix != nil {
		next.Recipe = keymap.Transport
	} else if m.Recipe != keymap.Gains {
		next.Recipe = keymap.Offsets
	}
	return &next
}

// linearPart returns what the affine part of a map makes of a difference of two raw rows.
func linearPart(m *keymap.Map, step []float64) []float64 {
	if d := len(step); m.Matrix != nil {
		return times(step, mat.NewDense(d, d, m.Matrix))
	}
	return floats.MulTo(make([]float64, len(step)), step, m.Gains)
}

// copyOf returns the shared map as a key's own, or nil for a kernel map and for a matrix that is too large.
func (t *Table) copyOf(shared ot.Map) *keymap.Map {
	if shared == t.shared {
		return t.sharedCopy
	}
	t.shared, t.sharedCopy = shared, nil
	if s, marked := shared.(supervised); marked {
		shared = s.Map
	}
	linear, ok := shared.(*ot.LinearMap)
	if !ok {
		return nil
	}
	gains, u, _ := linear.Compact()
	m := &keymap.Map{Recipe: keymap.Shared, Centre: linear.Centre(), Offset: linear.Offset(), Gains: gains}
	if gains != nil && u == nil {
		t.sharedCopy = m
		return m
	}
	if u != nil && !isDense(t.features) {
		return nil
	}
	l := linear.Matrix()
	m.Gains = diagonalOf(l)
	for i := range t.features {
		l.Set(i, i, 0)
	}
	if slices.ContainsFunc(l.RawMatrix().Data, func(v float64) bool { return v != 0 }) {
		if !isDense(t.features) {
			return nil
		}
		m.Gains, m.Matrix = nil, linear.Matrix().RawMatrix().Data
	}
	t.sharedCopy = m
	return m
}
