package minibatch

import (
	"gonum.org/v1/gonum/mat"
)

// A mappedPool is a guide's training rows with their images, which every split
// under that guide would otherwise work out again. It is immutable.
type mappedPool struct {
	guide  *Guide
	rows   []row
	ids    []uint64
	images *mat.Dense // by the guide's model, in standard space
}

// mappedPoolOf returns a guide's mapped pool, which the target keeps until it meets another guide.
func (t *target) mappedPoolOf(g *Guide) *mappedPool {
	if f := t.mappedPool.Load(); f != nil && f.guide == g {
		return f
	}
	f := &mappedPool{guide: g, rows: g.trainingRows()}
	f.ids = idsOf(f.rows)
	if len(f.rows) > 0 {
		f.images = mat.NewDense(len(f.rows), g.features, nil)
		t.imagesTo(f.images, g.model.mapping, f.rows)
	}
	t.mappedPool.Store(f)
	return f
}

// imagesTo sets dst to the images of rows under m, in standard space.
func (t *target) imagesTo(dst *mat.Dense, m *mapping, rows []row) {
	const batch = 96 // rows that stay in the cache from one step to the next
	for start := 0; start < len(rows); start += batch {
		some := first(rows[start:], batch)
		z := matrixTo(dst.Slice(start, start+len(some), 0, len(t.unit)).(*mat.Dense), some)
		m.applyTo(z, z)
		t.standardise(z)
	}
}

// A sample is some source rows. Those at its end may come from a mapped pool.
type sample struct {
	rows       []row
	mappedPool *mappedPool
	indices    []int // the last rows' indices there
}

func (f *mappedPool) sample(before []row, indices []int) sample {
	s := sample{append(make([]row, 0, len(before)+len(indices)), before...), f, indices}
	for _, i := range indices {
		s.rows = append(s.rows, f.rows[i])
	}
	return s
}

// images returns the sample's images in standard space, in a borrowed matrix.
// If it has rows from a mapped pool, m must be that pool's map.
func (s sample) images(t *target, m *mapping) *mat.Dense {
	z, fresh := borrow(len(s.rows), len(t.unit)), len(s.rows)-len(s.indices)
	if fresh > 0 {
		t.imagesTo(head(z, fresh), m, s.rows[:fresh])
	}
	for k, i := range s.indices {
		copy(z.RawRowView(fresh+k), s.mappedPool.images.RawRowView(i))
	}
	return z
}
