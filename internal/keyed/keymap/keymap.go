// Package keymap holds the map of one key: how it is applied, and its stored form.
//
// A key's map is numbered fields in the wire format of Protocol Buffers. An empty field is left out, and a reader skips
// those that it does not know. All but the first are packed doubles, and a matrix is stored row after row. With d
// features and c classes:
//
//   - 1 (recipe): text; identity, shared, offsets, gains, transport, barycentric or steered
//   - 2 (reach): 1; with classes
//   - 3, 4 (centre, offset): d; always
//   - 5 (gains): d; unless there is a matrix
//   - 6 (matrix): d × d; unless there are gains
//   - 7 (whiten): d × d; with classes
//   - 8, 9 (means, anchors): c × d; with classes
//   - 10 (log shares): c; with classes
//
// With u = x − centre, a row's image is u·matrix + offset, or u × gains + offset feature by feature. The recipe identity
// leaves x as it is. With classes, let D[k] = ‖u·whiten − means[k]‖². If some D[k] ≤ reach, the image is instead the mean
// of the anchors, weighted by exp(log shares[k] − D[k]/2).
package keymap

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/otstream/otstream/internal/format/tagged"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// MaxDense is the most features of a map that has a matrix.
const MaxDense = 128

// MaxClasses is the most classes of a barycentric map.
const MaxClasses = 32

// A Recipe says how a map was fitted. The names are stored.
type Recipe string

// The recipes, from the simplest.
const (
	Identity    Recipe = "identity"    // the key is left alone
	Shared      Recipe = "shared"      // a copy of the shared map, which fitted the key
	Offsets     Recipe = "offsets"     // the fleet's gains, and the key's own offsets
	Gains       Recipe = "gains"       // its own gains and offsets
	Transport   Recipe = "transport"   // a matrix, from couplings with the target
	Barycentric Recipe = "barycentric" // onto the target's classes
	Steered     Recipe = "steered"     // one of the others, corrected by the key's own responses
)

// A Map takes a key's raw rows to the target. It never changes, and needs nothing else to be applied.
//
//	u = x − Centre
//	T(x) = u·Gains + Offset, feature by feature, or u·Matrix + Offset
type Map struct {
	Recipe         Recipe
	Centre, Offset []float64
	// One of these is set. Matrix has a row for each input feature, one after another.
	Gains, Matrix []float64
	// Classes, if set, map the rows that are near one of them, and T only the others.
	Classes *Classes
}

// Classes send a row to the mean of their anchors, weighted by the chance that it is of each:
//
//	D[c] = ‖u·Whiten − Means[c]‖²
//	chance[c] ∝ exp(LogShares[c] − D[c]/2)
//
// A row is near a class if D[c] ≤ Reach.
type Classes struct {
	Whiten         []float64 // laid out as Map.Matrix
	Means, Anchors []float64 // a row for each class
	LogShares      []float64
	Reach          float64
}

// Apply writes the image of the row x into dst, which may be x. It does not allocate.
func (m *Map) Apply(dst, x []float64) {
	if m.Recipe == Identity {
		copy(dst, x)
		return
	}
	if m.Classes != nil && m.Classes.apply(dst, x, m.Centre) {
		return
	}
	if m.Matrix != nil {
		multiply(dst, x, m.Centre, m.Matrix)
		simd.AddScaled(dst, 1, m.Offset)
		return
	}
	for f, gain := range m.Gains {
		dst[f] = float64((x[f]-m.Centre[f])*gain) + m.Offset[f]
	}
}

// multiply sets dst = (x − centre)·matrix.
func multiply(dst, x, centre, matrix []float64) {
	var space [MaxDense]float64
	d := len(x)
	u := space[:d]
	for f := range u {
		u[f] = x[f] - centre[f]
	}
	clear(dst)
	for f, v := range u {
		simd.AddScaled(dst, v, matrix[f*d:][:d])
	}
}

// Locate returns the likeliest class of a row under a map that has Classes, and whether the row is near any.
func (m *Map) Locate(x []float64) (class int, near bool) {
	var space [MaxClasses]float64
	scores := space[:len(m.Classes.LogShares)]
	near = m.Classes.score(scores, x, m.Centre)
	return max(0, slices.Index(scores, slices.Max(scores))), near
}

// score sets the logarithm of each class's chance, up to a constant.
func (c *Classes) score(scores, x, centre []float64) (near bool) {
	var space [MaxDense]float64
	d := len(x)
	w := space[:d]
	multiply(w, x, centre, c.Whiten)
	for k := range scores {
		distance := 0.0
		for f, mean := range c.Means[k*d:][:d] {
			distance += (w[f] - mean) * (w[f] - mean)
		}
		scores[k], near = c.LogShares[k]-distance/2, near || distance <= c.Reach
	}
	return near
}

func (c *Classes) apply(dst, x, centre []float64) (near bool) {
	var space [MaxClasses]float64
	d, chances := len(x), space[:len(c.LogShares)]
	if !c.score(chances, x, centre) {
		return false
	}
	top, sum := slices.Max(chances), 0.0
	for k := range chances {
		chances[k] = math.Exp(chances[k] - top)
		sum += chances[k]
	}
	clear(dst)
	for k, chance := range chances {
		simd.AddScaled(dst, chance/sum, c.Anchors[k*d:][:d])
	}
	return true
}

// Bytes returns about how much memory the map takes. It is 0 for nil.
func (m *Map) Bytes() int {
	if m == nil {
		return 0
	}
	values := 0
	for _, v := range m.vectors() {
		values += len(*v)
	}
	return 128 + 8*values
}

// The stored fields. Those of vectors follow from tagVectors on.
const (
	tagRecipe tagged.Tag = 1 + iota
	tagReach
	tagVectors
)

func (m *Map) vectors() []*[]float64 {
	all := []*[]float64{&m.Centre, &m.Offset, &m.Gains, &m.Matrix}
	if c := m.Classes; c != nil {
		all = append(all, &c.Whiten, &c.Means, &c.Anchors, &c.LogShares)
	}
	return all
}

// Encode returns the stored form, which is empty for nil.
func (m *Map) Encode() []byte {
	if m == nil {
		return nil
	}
	w := make(tagged.Writer, 0, m.Bytes())
	w.Bytes(tagRecipe, []byte(m.Recipe))
	if m.Classes != nil {
		w.Floats(tagReach, []float64{m.Classes.Reach})
	}
	for i, v := range m.vectors() {
		w.Floats(tagVectors+tagged.Tag(i), *v)
	}
	return w
}

// Decode reads the stored form of a map of d features.
func Decode(data []byte, d int) (*Map, error) {
	if len(data) == 0 {
		return nil, nil
	}
	fields, err := tagged.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("a key's map is damaged: %w", err)
	}
	m := &Map{Recipe: Recipe(fields.Bytes(tagRecipe))}
	if reach := fields.Floats(tagReach); len(reach) == 1 {
		m.Classes = &Classes{Reach: reach[0]}
	}
	for i, v := range m.vectors() {
		*v = fields.Floats(tagVectors + tagged.Tag(i))
	}
	return m, m.Check(d)
}

// Check reports why the map cannot be applied to rows of d features.
func (m *Map) Check(d int) error {
	for _, v := range m.vectors() {
		if !simd.Finite(*v) {
			return errors.New("a key's map has a value that is not finite")
		}
	}
	diagonal := len(m.Gains) == d && m.Matrix == nil
	dense := len(m.Matrix) == d*d && m.Gains == nil && d <= MaxDense
	fits := len(m.Centre) == d && len(m.Offset) == d && (diagonal || dense)
	if c := m.Classes; c != nil {
		n := len(c.LogShares)
		fits = fits && d <= MaxDense && n > 0 && n <= MaxClasses && len(c.Whiten) == d*d && len(c.Means) == n*d && len(c.Anchors) == n*d
	}
	if !fits {
		return fmt.Errorf("a key's map is not one of %d features", d)
	}
	return nil
}
