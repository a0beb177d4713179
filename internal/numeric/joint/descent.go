package joint

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// point is what the objective needs to know of a plan. The objective is
// ‖residual‖² + cost, and both parts are affine in the plan.
type point struct {
	residual *mat.Dense // √M·D, in the target's principal axes
	cost     float64
}

func (p point) value() float64 { return inner(p.residual, p.residual) + p.cost }

// descent is the state of one solve. It works in the target's principal axes,
// of which there are no more than target rows.
type descent struct {
	Problem
	target, prior *mat.Dense
	constant      float64 // what the prior costs outside those axes

	plan       *mat.Dense
	at         point
	lowerBound float64
	work       *mat.Dense // shaped like a plan

	root      *mat.Dense // √M, or nil; see byRoot
	overspent int

	entries []entry // of the last vertex
	hull    *hull   // nil unless the plan is a mixture of its corners
}

func newDescent(p Problem) *descent {
	d := &descent{
		Problem: p, plan: shapedLike(p.Cost), work: shapedLike(p.Cost),
		target: scaleColumns(mat.DenseCopyOf(p.Target.U), p.Target.Values),
		prior:  Mul(p.Prior, p.Target.W),
	}
	if features, axes := p.Target.W.Dims(); axes < features {
		outside := mulTransB(d.prior, p.Target.W)
		simd.AddScaled(flat(outside), -1, flat(p.Prior))
		p.Ridge.power(outside, 0.5)
		d.constant = inner(outside, outside)
	}
	return d
}

// start takes the cheapest vertex. Without a ridge the prior is the map, and
// how far each pair is from it counts too.
func (d *descent) start() error {
	slope := shapedLike(d.prior)
	if d.Ridge.U == nil {
		slope.Scale(-1, d.prior)
	}
	var err error
	d.at, err = d.vertex(slope)
	d.plan.Copy(d.work)
	return err
}

// residual turns Q·target into a point's residual, and may overwrite it.
func (d *descent) residual(image *mat.Dense) *mat.Dense {
	simd.AddScaled(flat(image), -1, flat(d.prior))
	return d.byRoot(image)
}

// byRoot returns √M·m, and may overwrite m. Through M's eigenvectors that takes
// two products. Where they are many, as for a kernel, it forms √M once the
// products that this would have saved have cost as much as forming it.
func (d *descent) byRoot(m *mat.Dense) *mat.Dense {
	n, columns := m.Dims()
	if rank := len(d.Ridge.Values); d.root == nil {
		if d.overspent += (2*rank - n) * columns; d.overspent <= 2*rank*n {
			return d.Ridge.power(m, 0.5)
		}
		d.root = d.Ridge.power(mat.DenseCopyOf(mat.NewDiagDense(n, slices.Repeat([]float64{1}, n))), 0.5)
	}
	return Mul(d.root, m)
}

// vertex leaves in d.work the plan that minimises 2⟨slope, residual⟩ + cost.
func (d *descent) vertex(slope *mat.Dense) (point, error) {
	simd.MulTransB(d.work, d.byRoot(mat.DenseCopyOf(slope)), d.target)
	overB := vec.Each(d.RootB, pseudoInverse)
	for i, rootA := range d.RootA {
		row, cost, overA := d.work.RawRowView(i), d.Cost.RawRowView(i), 1/rootA
		for j := range row {
			row[j] = (2*row[j] + cost[j]) * overA * overB[j]
		}
	}
	image, cost, cleared := shapedLike(d.prior), d.constant, false
	d.entries = d.entries[:0]
	err := d.Oracle(d.work, func(i, j int, mass float64) {
		if !cleared {
			d.work.Zero()
			cleared = true
		}
		q := mass / (d.RootA[i] * d.RootB[j])
		d.work.Set(i, j, q)
		d.entries = append(d.entries, entry{i*len(d.RootB) + j, q})
		simd.AddScaled(image.RawRowView(i), q, d.target.RawRowView(j))
		cost += q * d.Cost.At(i, j)
	})
	return point{d.residual(image), cost}, err
}

// stepTowardsVertex also raises the lower bound. As ‖r‖² ≥ 2⟨s, r⟩ − ‖s‖² for
// every s, any slope gives one; the plan's own residual gives Frank-Wolfe's.
func (d *descent) stepTowardsVertex(slope *mat.Dense) error {
	v, err := d.vertex(slope)
	if err != nil {
		return err
	}
	d.lowerBound = max(d.lowerBound, 2*inner(slope, v.residual)-inner(slope, slope)+v.cost)
	if d.hull != nil && d.hull.add(v, d.entries) {
		v = d.hull.mixTo(flat(d.work))
	} else {
		d.hull = nil
	}
	d.step(v)
	return nil
}

func (d *descent) stepTowardsWork() {
	d.step(point{d.residual(Mul(d.work, d.target)), inner(d.Cost, d.work) + d.constant})
}

// step moves to the lowest point between the plan and d.work, which is at p.
func (d *descent) step(p point) {
	change := p.residual
	simd.AddScaled(flat(change), -1, flat(d.at.residual))
	slope := 2*inner(d.at.residual, change) + p.cost - d.at.cost
	if !(slope < 0) {
		return
	}
	t := min(1, -slope/(2*inner(change, change)))
	next := point{mat.DenseCopyOf(d.at.residual), d.at.cost + t*(p.cost-d.at.cost)}
	simd.AddScaled(flat(next.residual), t, flat(change))
	if next.value() > d.at.value() {
		return // only rounding is left
	}
	d.at = next
	plan := flat(d.plan)
	for k, q := range flat(d.work) {
		plan[k] = (1-t)*plan[k] + t*q
	}
}
