package ot

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// Map carries rows from the source's space to the target's. Its methods are
// safe for concurrent use.
type Map interface {
	// Dims returns the number of features that the map takes and gives.
	Dims() (in, out int)

	// ApplyTo writes the image of each row of x into the same row of dst, which
	// may be x itself. On one kind of processor a row's image is the same, bit
	// for bit, whichever rows come with it. It panics if the shapes disagree.
	ApplyTo(dst, x *mat.Dense)
}

// LinearMap is the immutable affine map
//
//	T(x) = (x − centre)·L + offset
//
// on row vectors. Subtracting the centre first keeps features such as 1e9 ± 1 accurate.
type LinearMap struct {
	centre, offset []float64
	gains          []float64    // when compact, otherwise nil
	first          *simd.Affine // all of T when dense, and (x − centre)·U when there are factors
	second         *simd.Affine // V when there are factors, otherwise nil
	rank           int          // U's columns
}

// NewLinearMap returns the map with the given parts, which it copies. l has a
// row per input feature and a column per output feature. A nil centre or offset is zero.
func NewLinearMap(centre []float64, l *mat.Dense, offset []float64) (*LinearMap, error) {
	if err := requireFinite("the map's matrix", l); err != nil {
		return nil, err
	}
	in, out := l.Dims()
	t, err := anchoredMap(centre, in, offset, out)
	if err != nil {
		return nil, err
	}
	t.first = simd.NewAffine(t.centre, l, t.offset)
	return t, nil
}

// NewFactoredMap is NewLinearMap for L = I + u·v, where I has ones on its
// diagonal and need not be square. With r columns in u, the map takes
// O(r·(in + out)) memory and time per row, as it never forms L.
func NewFactoredMap(centre []float64, u, v *mat.Dense, offset []float64) (*LinearMap, error) {
	if err := requireFinite("the map's first factor", u); err != nil {
		return nil, err
	}
	if err := requireFinite("the map's second factor", v); err != nil {
		return nil, err
	}
	in, rank := u.Dims()
	rows, out := v.Dims()
	if rows != rank {
		return nil, fmt.Errorf("the map's first factor has %d columns but its second has %d rows", rank, rows)
	}
	t, err := anchoredMap(centre, in, offset, out)
	if err != nil {
		return nil, err
	}
	t.rank = rank
	t.first = simd.NewAffine(t.centre, u, nil)
	t.second = simd.NewAffine(nil, v, nil)
	return t, nil
}

// anchoredMap returns a map that has only its centre and offset.
func anchoredMap(centre []float64, in int, offset []float64, out int) (t *LinearMap, err error) {
	t = new(LinearMap)
	if t.centre, err = ownVector("the map's centre", centre, in); err != nil {
		return nil, err
	}
	if t.offset, err = ownVector("the map's offset", offset, out); err != nil {
		return nil, err
	}
	return t, nil
}

// Dims returns the number of features that the map takes and gives.
func (t *LinearMap) Dims() (in, out int) { return len(t.centre), len(t.offset) }

// Centre returns a copy of the centre.
func (t *LinearMap) Centre() []float64 { return slices.Clone(t.centre) }

// Offset returns a copy of the offset, which is the centre's image.
func (t *LinearMap) Offset() []float64 { return slices.Clone(t.offset) }

// Matrix returns L as a new matrix.
func (t *LinearMap) Matrix() *mat.Dense {
	if t.dense() {
		return t.first.Weights()
	}
	in, out := t.Dims()
	l := mat.NewDense(in, out, nil)
	if t.second != nil {
		simd.Mul(l, t.first.Weights(), t.second.Weights())
	}
	for k := range min(in, out) {
		gain := 1.0
		if t.gains != nil {
			gain = t.gains[k]
		}
		l.Set(k, k, l.At(k, k)+gain)
	}
	return l
}

func (t *LinearMap) dense() bool { return t.gains == nil && t.second == nil }

// Factors returns copies of u and v for a map from NewFactoredMap, and nil for
// any other. Store them in place of Matrix to get the same bits from a rebuilt map.
func (t *LinearMap) Factors() (u, v *mat.Dense) {
	if t.second == nil || t.gains != nil {
		return nil, nil
	}
	return t.first.Weights(), t.second.Weights()
}

// ApplyTo implements Map. Once warm, it does not allocate.
func (t *LinearMap) ApplyTo(dst, x *mat.Dense) {
	mustFitMap(t, dst, x)
	if t.dense() {
		t.first.Apply(dst, x)
		return
	}
	if t.second == nil {
		simd.Rescale(dst, x, t.centre, t.gains, t.offset)
		return
	}
	in, out := t.Dims()
	inBlocks(dst, x, func(w *blockSpace) {
		reduced, change := w.matrix(0, t.rank), w.matrix(1, out)
		t.first.Apply(reduced, &w.x)
		t.second.Apply(change, reduced)
		if t.gains != nil {
			simd.Rescale(&w.dst, &w.x, t.centre, t.gains, t.offset)
			for i := range w.rows {
				simd.AddScaled(w.dst.RawRowView(i), 1, change.RawRowView(i))
			}
			return
		}
		for i := range w.rows {
			row, sum := w.x.RawRowView(i), change.RawRowView(i)
			for k := range min(in, out) {
				sum[k] += row[k] - t.centre[k]
			}
			simd.AddScaled(sum, 1, t.offset)
			copy(w.dst.RawRowView(i), sum)
		}
	})
}

// ApplyToFloat32 is ApplyTo for float32 rows stored one after another, at about
// twice the speed. It computes in float32, so each result can be off by a few
// parts in 10⁷ of the sum of its terms' sizes. A factored or compact map, and one
// whose numbers lie outside float32's range, is computed in float64 and then rounded.
func (t *LinearMap) ApplyToFloat32(dst, x []float32) {
	if t.dense() && t.first.FitsFloat32() {
		t.first.ApplyFloat32(dst, x)
		return
	}
	in, out := t.Dims()
	if len(x)%in != 0 || len(dst) != len(x)/in*out {
		panic(mat.ErrShape)
	}
	w := blockSpaces.Get().(*blockSpace)
	defer blockSpaces.Put(w)
	for ; len(x) > 0; dst, x = dst[w.rows*out:], x[w.rows*in:] {
		w.rows = min(blockRows, len(x)/in)
		rows, images := w.matrix(0, in), w.matrix(1, out)
		simd.Convert(w.data[0], x[:w.rows*in])
		t.ApplyTo(images, rows)
		simd.Convert(dst[:w.rows*out], w.data[1])
	}
}

func mustFitMap(t Map, dst, x *mat.Dense) {
	in, out := t.Dims()
	rows, _ := x.Dims()
	mustHaveShape(x, rows, in)
	mustHaveShape(dst, rows, out)
}
