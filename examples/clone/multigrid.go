package main

import (
	"errors"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	// tolerance is the share of the residual's norm that may remain. It leaves
	// errors well under one level of a 16-bit image.
	tolerance = 1e-8

	// maxIterations is several times what the most ragged masks need.
	maxIterations = 1000

	// overCorrection makes up for a coarse correction being constant on each
	// block, which halves it. Under 2, the cycle stays positive definite.
	overCorrection = 1.8
)

// grid is a symmetric five-point operator on cells in row-major order:
//
//	(A·u)[p] = diagonal[p]·u[p] − Σ weight(p, q)·u[q]  over p's four neighbours q
//
// A cell whose diagonal is zero is no unknown, and no cell on the rim is one.
type grid struct {
	width, height         int
	diagonal, right, down []float64 // right and down weigh a cell's edges to those neighbours
	inverse               []float64 // of the diagonal, or zero
	runs                  []run     // the unknowns
	coarse                *grid
}

// run is the cells from lo up to but not including hi, all in one row.
type run struct{ lo, hi int }

func newGrid(width, height int) *grid {
	cells := width * height
	return &grid{
		width: width, height: height,
		diagonal: make([]float64, cells), right: make([]float64, cells), down: make([]float64, cells), inverse: make([]float64, cells),
	}
}

// block returns the cell of the coarse grid that holds cell p.
func (g *grid) block(p int) int {
	return (p/g.width+1)/2*g.coarse.width + (p%g.width+1)/2
}

// prepare builds the coarser grids, once the weights are set. Each merges
// blocks of 2 by 2 cells, and its operator is the Galerkin product, so it needs
// no knowledge of the mask's shape.
func (g *grid) prepare() {
	for p, d := range g.diagonal {
		if d == 0 {
			continue
		}
		g.inverse[p] = 1 / d
		if last := len(g.runs) - 1; last >= 0 && g.runs[last].hi == p {
			g.runs[last].hi++
		} else {
			g.runs = append(g.runs, run{p, p + 1})
		}
	}
	if g.width <= 3 && g.height <= 3 {
		return
	}
	c := newGrid((g.width-1)/2+2, (g.height-1)/2+2)
	g.coarse = c
	for _, r := range g.runs {
		for p := r.lo; p < r.hi; p++ {
			b := g.block(p)
			c.diagonal[b] += g.diagonal[p]
			if g.block(p+1) == b {
				c.diagonal[b] -= 2 * g.right[p]
			} else {
				c.right[b] += g.right[p]
			}
			if g.block(p+g.width) == b {
				c.diagonal[b] -= 2 * g.down[p]
			} else {
				c.down[b] += g.down[p]
			}
		}
	}
	c.prepare()
}

func (g *grid) neighbours(u []float64, p int) float64 {
	return g.right[p]*u[p+1] + g.right[p-1]*u[p-1] + g.down[p]*u[p+g.width] + g.down[p-g.width]*u[p-g.width]
}

// relax solves the equation of each cell of one colour of a chessboard.
func (g *grid) relax(u, b []float64, colour int) {
	for _, r := range g.runs {
		for p := r.lo + (r.lo/g.width+r.lo%g.width+colour)&1; p < r.hi; p += 2 {
			u[p] = (b[p] + g.neighbours(u, p)) * g.inverse[p]
		}
	}
}

// cycle sets u to an estimate of A⁻¹·b by one symmetric V-cycle. scratch holds
// two vectors for each coarser grid.
func (g *grid) cycle(u, b []float64, scratch [][]float64) {
	clear(u)
	g.relax(u, b, 0)
	g.relax(u, b, 1)
	if g.coarse != nil {
		correction, residual := scratch[0], scratch[1]
		clear(residual)
		for _, r := range g.runs {
			half := 2*g.block(r.lo) + (r.lo%g.width+1)&1 - r.lo
			for p := r.lo; p < r.hi; p++ {
				residual[(half+p)>>1] += b[p] + g.neighbours(u, p) - g.diagonal[p]*u[p]
			}
		}
		g.coarse.cycle(correction, residual, scratch[2:])
		for _, r := range g.runs {
			half := 2*g.block(r.lo) + (r.lo%g.width+1)&1 - r.lo
			for p := r.lo; p < r.hi; p++ {
				u[p] += overCorrection * correction[(half+p)>>1]
			}
		}
	}
	g.relax(u, b, 1)
	g.relax(u, b, 0)
}

// solve returns u with A·u = b, and the iterations that it took, by conjugate
// gradients with the V-cycle as preconditioner. It overwrites b. A zero b gives
// exactly zero. It is safe for concurrent use.
func (g *grid) solve(b []float64) ([]float64, int, error) {
	var scratch [][]float64
	for c := g.coarse; c != nil; c = c.coarse {
		scratch = append(scratch, make([]float64, len(c.diagonal)), make([]float64, len(c.diagonal)))
	}
	u, direction, work := make([]float64, len(b)), make([]float64, len(b)), make([]float64, len(b))
	goal, previous := tolerance*tolerance*simd.Dot(b, b), 1.0
	for iteration := range maxIterations {
		if simd.Dot(b, b) <= goal {
			return u, iteration, nil
		}
		g.cycle(work, b, scratch)
		energy := simd.Dot(work, b)
		simd.AddScaled(work, energy/previous, direction)
		direction, work, previous = work, direction, energy
		for _, r := range g.runs {
			for p := r.lo; p < r.hi; p++ {
				work[p] = g.diagonal[p]*direction[p] - g.neighbours(direction, p)
			}
		}
		step := energy / simd.Dot(direction, work)
		simd.AddScaled(u, step, direction)
		simd.AddScaled(b, -step, work)
	}
	return nil, maxIterations, errors.New("the Poisson equation did not converge on this mask")
}
