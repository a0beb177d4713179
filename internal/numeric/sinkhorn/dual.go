// Package sinkhorn solves entropic transport, balanced or not:
//
//	min ⟨γ, C⟩ + ε·KL(γ | a⊗b) + ρ·KL(γ1 | a) + ρ·KL(γᵀ1 | b)
//
// where an infinite ρ makes the marginals constraints. The solution is
// γ[i,j] = a[i]·b[j]·exp(f[i] + g[j] − C[i,j]/ε). For any g the best f has a
// closed form, which leaves a smooth concave function of g to maximise.
// Sinkhorn's iteration (Cuturi, 2013; Chizat et al., 2018) is a scaled gradient
// step on it; this package speeds that up with L-BFGS.
package sinkhorn

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// maxDrift is how far g may move before the kernel is rebuilt around it. Within
// it, an entry that underflowed when the kernel was built is still negligible.
const maxDrift = 100

// Problem is one instance. The masses are positive, and each side's sum to 1.
type Problem struct {
	Cost           *mat.Dense
	Least, Most    float64 // bounds on the costs, which are measured from Least
	Source, Target []float64
	Epsilon, Rho   float64
}

// point is the dual function evaluated at g.
type point struct {
	g     []float64
	value float64
	slope []float64 // the gradient: the mass that each column wants, less what it gets
	scale []float64 // slope·scale is Sinkhorn's step
	miss  float64   // ‖slope‖₁ as a share of all mass
}

func newPoint(m int) *point {
	return &point{g: make([]float64, m), slope: make([]float64, m), scale: make([]float64, m)}
}

// dual evaluates points. It keeps b[j]·exp(anchor[j] − C[i,j]/ε) for an anchor
// near g, so that an evaluation is one pass of multiplications (Schmitzer, 2019).
type dual struct {
	Problem
	kernel   *mat.Dense // each row's largest entry is 1
	rowShift []float64  // the logarithm of what each row was divided by
	anchor   []float64
	anchored bool

	// After an evaluation γ = diag(u)·kernel·diag(v), with column sums received.
	f, u, v, received []float64
}

func newDual(n, m int) dual {
	return dual{
		kernel:   mat.NewDense(n, m, nil),
		rowShift: make([]float64, n), f: make([]float64, n), u: make([]float64, n),
		anchor: make([]float64, m), v: make([]float64, m), received: make([]float64, m),
	}
}

func (d *dual) rebuild(g []float64) {
	copy(d.anchor, g)
	exponents := d.v // free until the evaluation that follows
	for j, b := range d.Target {
		exponents[j] = g[j] + math.Log(b)
	}
	for i := range d.Source {
		row := d.kernel.RawRowView(i)
		copy(row, d.Cost.RawRowView(i))
		floats.AddConst(-d.Least, row)
		simd.AddScaled(row, -d.Epsilon, exponents)
		least, _ := simd.Bounds(row)
		floats.AddConst(-least, row)
		simd.Exp(row, row, -1/d.Epsilon)
		d.rowShift[i] = -least / d.Epsilon
	}
	d.anchored = true
}

// evaluate fills in p from p.g, in one pass over the kernel.
func (d *dual) evaluate(p *point) {
	if !d.anchored || floats.Distance(p.g, d.anchor, math.Inf(1)) > maxDrift {
		d.rebuild(p.g)
	}
	simd.Exp(d.v, floats.SubTo(d.v, p.g, d.anchor), 1)
	clear(d.received)
	p.value = 0
	slack := d.Epsilon / d.Rho // zero when balanced
	for i, a := range d.Source {
		row := d.kernel.RawRowView(i)
		sum := simd.Dot(row, d.v)
		d.f[i] = -(math.Log(sum) + d.rowShift[i]) / (1 + slack)
		mass, gain := relaxed(a, d.f[i], slack)
		p.value += (1 + slack) * gain
		d.u[i] = mass / sum
		simd.AddScaled(d.received, d.u[i], row)
	}
	floats.Mul(d.received, d.v)
	for j, got := range d.received {
		want, gain := relaxed(d.Target[j], p.g[j], slack)
		p.value += gain
		p.slope[j] = want - got
		p.scale[j] = 1 / ((1 + slack) * logarithmicMean(want, got))
	}
	p.miss = floats.Norm(p.slope, 1) / floats.Sum(d.received)
}

// relaxed returns the mass that a row of the given weight should carry at a
// potential, and its term of the dual function.
func relaxed(weight, potential, slack float64) (mass, gain float64) {
	if slack == 0 {
		return weight, weight * potential
	}
	return weight * math.Exp(-slack*potential), -weight * math.Expm1(-slack*potential) / slack
}

// logarithmicMean is (x − y) / (log x − log y), kept clear of zero.
func logarithmicMean(x, y float64) float64 {
	const floor = 1e-250
	x, y = max(x, floor), max(y, floor)
	if math.Abs(x-y) < 0.01*x {
		return (x + y) / 2
	}
	return (x - y) / math.Log(x/y)
}
