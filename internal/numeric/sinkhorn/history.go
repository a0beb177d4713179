package sinkhorn

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// move is one step, and the fall in the gradient along it.
type move struct {
	step, fall []float64
	curvature  float64 // step·fall
}

// history is the memory of L-BFGS (Nocedal, 1980), oldest move first.
type history struct {
	moves [memory]move
	count int
}

func (h *history) forget() { h.count = 0 }

func (h *history) remember(from, to *point) {
	if h.count == memory {
		oldest := h.moves[0]
		copy(h.moves[:], h.moves[1:])
		h.count--
		h.moves[h.count] = oldest
	}
	m := &h.moves[h.count]
	if m.step == nil {
		m.step, m.fall = make([]float64, len(to.g)), make([]float64, len(to.g))
	}
	m.curvature = simd.Dot(floats.SubTo(m.step, to.g, from.g), floats.SubTo(m.fall, from.slope, to.slope))
	if m.curvature > 1e-100 {
		h.count++
	}
}

// direction writes the next step from p to dst.
func (h *history) direction(dst []float64, p *point) {
	var weights [memory]float64
	moves := h.moves[:h.count]
	copy(dst, p.slope)
	for k, m := range slices.Backward(moves) {
		weights[k] = simd.Dot(m.step, dst) / m.curvature
		simd.AddScaled(dst, -weights[k], m.fall)
	}
	floats.Mul(dst, p.scale)
	if len(moves) > 0 {
		last, scaled := moves[len(moves)-1], 0.0
		for j, fall := range last.fall {
			scaled += fall * fall * p.scale[j]
		}
		floats.Scale(last.curvature/scaled, dst)
	}
	for k, m := range moves {
		simd.AddScaled(dst, weights[k]-simd.Dot(m.fall, dst)/m.curvature, m.step)
	}
}
