package minibatch

import (
	"gonum.org/v1/gonum/mat"
)

// A filling is the rows of a guide's pool that fill splits up, with what every
// split under that guide would otherwise work out again. It is immutable.
type filling struct {
	guide  *Guide
	rows   []row
	ids    []uint64
	placed *mat.Dense // by the guide's model, in standard space
}

// fillingOf returns a guide's filling, which the target keeps until it meets another guide.
func (t *target) fillingOf(g *Guide) *filling {
	if f := t.filling.Load(); f != nil && f.guide == g {
		return f
	}
	f := &filling{guide: g, rows: g.trainingRows()}
	for _, r := range f.rows {
		f.ids = append(f.ids, r.id())
	}
	if len(f.rows) > 0 {
		f.placed = mat.NewDense(len(f.rows), g.features, nil)
		t.placeTo(f.placed, g.model.mapping, f.rows)
	}
	t.filling.Store(f)
	return f
}

// placeTo sets dst to the images of rows under m, in standard space.
func (t *target) placeTo(dst *mat.Dense, m *mapping, rows []row) {
	m.applyTo(dst, matrixTo(dst, rows))
	t.standardise(dst)
}

// A sample is some source rows. Those at its end may come from a filling.
type sample struct {
	rows    []row
	filling *filling
	filled  []int // the last rows' places there
}

func (f *filling) sample(before []row, places []int) sample {
	s := sample{append(make([]row, 0, len(before)+len(places)), before...), f, places}
	for _, i := range places {
		s.rows = append(s.rows, f.rows[i])
	}
	return s
}

// place returns the sample's images in standard space, in a borrowed matrix.
// If it has rows from a filling, m must be the map that placed them.
func (s sample) place(t *target, m *mapping) *mat.Dense {
	z, fresh := borrow(len(s.rows), len(t.unit)), len(s.rows)-len(s.filled)
	if fresh > 0 {
		t.placeTo(head(z, fresh), m, s.rows[:fresh])
	}
	for k, i := range s.filled {
		copy(z.RawRowView(fresh+k), s.filling.placed.RawRowView(i))
	}
	return z
}
