package codec

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/spare"
)

// ApplyTo writes the image of each row of x into dst, which may be x: that under
// Map, which knows no keys, held within MaxMove. It panics if the shapes disagree.
func (m *Model) ApplyTo(dst, x *mat.Dense) {
	if m.MaxMove == 0 {
		m.Map.ApplyTo(dst, x)
		return
	}
	raw := mat.DenseCopyOf(x)
	m.Map.ApplyTo(dst, x)
	for i := range raw.RawMatrix().Rows {
		limitMoves(dst.RawRowView(i), raw.RawRowView(i), m.Deviations, m.MaxMove, arrow.FLOAT64)
	}
}

// limited returns the map t, of rows stored one after another, held within the model's MaxMove.
func limited[T float](t func(dst, x []T), m *Model, p *plan) func(dst, x []T) {
	if m.MaxMove == 0 {
		return t
	}
	return func(dst, x []T) {
		raw := spare.Borrow[T](len(x))
		defer spare.GiveBack(raw)
		copy(raw, x)
		t(dst, x)
		limitRows(dst, raw, m, p)
	}
}

// limitRows holds mapped rows, stored one after another, within the model's MaxMove of the raw ones.
func limitRows[T float](mapped, raw []T, m *Model, p *plan) {
	for row := 0; row < len(raw); row += p.dims {
		for i := range p.sites {
			s := &p.sites[i]
			limitMoves(mapped[row+s.dim:][:s.dims()], raw[row+s.dim:], m.Deviations[s.dim:], m.MaxMove, s.outputNumber())
		}
	}
}

// limitMoves brings each mapped value within so many deviations of its raw one,
// also once it is rounded to the type that it is written in. NaN stays.
func limitMoves[T float](mapped, raw []T, deviations []float64, most float64, number arrow.Type) {
	for j, y := range mapped {
		x, bound := float64(raw[j]), most*deviations[j]
		if !(math.Abs(rounded(float64(y), number)-x) > bound) {
			continue
		}
		at := func(move float64) float64 { return rounded(x+math.Copysign(move, float64(y)-x), number) }
		move := bound
		// Rounding may overshoot, so back off in growing steps until it does not.
		for step := math.Abs(at(move)-x) - bound; move > 0 && math.Abs(at(move)-x) > bound; step *= 2 {
			move = max(0, move-step)
		}
		mapped[j] = T(at(move))
	}
}
