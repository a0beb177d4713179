package keyed

import (
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/response"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// This file has what is particular to a target whose labels are a number to predict. Package response has the method.

// window returns the key's recent rows under a map, or as they came if that is the identity.
func (f *fitter) window(m *keymap.Map) response.Window {
	// They come last, after any older labelled ones.
	rows := vec.Where(count(f.x), func(i int) bool { return i >= count(f.x)-max(len(f.recent), firstRows/2) })
	x := vec.PickRows(f.x, rows)
	return response.Window{X: f.t.raw(f.imagesOf(x, m)), Effective: float64(len(rows)) / f.t.inflation(f.t.standardise(x))}
}

// cautious reports whether the key's rows may not be taken for a sample of the target, so that only faults of its sensors are corrected.
func (f *fitter) cautious() bool {
	r := f.t.response
	if r == nil || r.Rehearsal().Cautious {
		return r != nil
	}
	if f.k.own != nil && f.k.own.Recipe == keymap.Transport {
		return false
	}
	return r.Unrepresentative(f.window(f.t.identity))
}

// diagnose gives the key the correction that its rows' diagnosis asks for, on its own or after the shared map, and reports whether that is a new map.
func (f *fitter) diagnose() (changed bool) {
	k, t := f.k, f.t
	k.held = false
	// A key that has woken has few rows, which could hide a fault that many have shown.
	if k.own != nil && k.rows > windowRows && len(f.recent) < confirmingRows {
		return false
	}
	m, d := t.identity, t.response.Diagnose(f.window(t.identity))
	if shared := f.sharedCopy(); shared != nil {
		if after := t.response.Diagnose(f.window(shared)); after.Cost < d.Cost-sharedCost {
			m, d = shared, after
		}
	}
	if !d.Sound() {
		m = corrected(m, d.Correction, keymap.Gains)
	}
	changed, k.own = m != k.own, m
	return changed
}

// steered returns the key's map followed by the correction that its responses ask for, or nil if they ask for none.
func (f *fitter) steered() *keymap.Map {
	t, base := f.t, f.k.own
	if base == nil {
		base = f.sharedCopy()
	}
	rows := vec.Where(len(f.labels), func(i int) bool { return f.labels[i] != "" })
	if base == nil || rows == nil {
		return nil
	}
	if rows = rows[t.response.Current(vec.PickRows(f.x, rows), f.window(t.identity)):]; len(rows) == 0 {
		return nil
	}
	times := f.k.labelled.times
	lapsed := response.Lapsed(times[0], times[len(times)-1], float64(f.k.rows))
	steering, found := t.response.Steer(t.raw(f.imagesOf(vec.PickRows(f.x, rows), base)), response.Numbers(vec.Pick(f.labels, rows)), lapsed)
	if !found {
		return nil
	}
	return corrected(base, steering.Correction, keymap.Steered)
}

// corrected returns an affine map followed by a correction.
func corrected(m *keymap.Map, c response.Correction, recipe keymap.Recipe) *keymap.Map {
	next := &keymap.Map{Recipe: recipe, Centre: m.Centre, Offset: c.ApplyOne(m.Offset)}
	if m.Matrix == nil && c.Diagonal() {
		next.Gains = linearPart(m, c.Gains)
		return next
	}
	a := moments.Affine{Centre: m.Centre, Offset: m.Offset}
	if d := len(m.Centre); m.Matrix != nil {
		a.L = mat.NewDense(d, d, m.Matrix)
	} else {
		a.L = diagonal(m.Gains)
	}
	next.Matrix = c.After(a).L.RawMatrix().Data
	return next
}
