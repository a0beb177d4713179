package main

import (
	"image"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// axes are the steps along which a gradient is taken, in the order of its values.
var axes = [2]image.Point{{1, 0}, {0, 1}}

// blend repaints the selected pixels of target so that, in the least-squares
// sense, its gradients at s.anchors are the rows of guide. This is the guided
// interpolation of Pérez, Gangnet and Blake, "Poisson Image Editing" (2003).
//
// The unknown is the change to the target, which is zero outside the selection.
// So the target's own gradients give back the target exactly. An edge that would
// leave the target is left out, which makes the picture's border a free one.
func blend(target picture, s *selection, guide *mat.Dense) error {
	g := s.laplacian(target.Bounds())
	var changes [channels][]float64
	for c := range changes {
		changes[c] = make([]float64, len(s.chosen))
	}
	for row, at := range s.anchors {
		own, wanted := target.gradient(at), guide.RawRowView(row)
		for axis, step := range axes {
			if !at.Add(step).In(target.Bounds()) {
				continue
			}
			from, to := s.cell(at), s.cell(at.Add(step))
			for c, divergence := range changes {
				excess := wanted[axis*channels+c] - own[axis*channels+c]
				if s.chosen[from] {
					divergence[from] -= excess
				}
				if s.chosen[to] {
					divergence[to] += excess
				}
			}
		}
	}
	var group errgroup.Group
	for c := range changes {
		group.Go(func() (err error) {
			changes[c], _, err = g.solve(changes[c])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var level [channels]float64
	if size := target.Bounds().Size(); len(s.pixels) == size.X*size.Y {
		// With no boundary left to fix the colours, keep the target's mean.
		for c, change := range changes {
			level[c] = floats.Sum(change) / float64(len(s.pixels))
		}
	}
	for _, at := range s.pixels {
		colour := target.colour(at)
		for c, change := range changes {
			colour[c] += change[s.cell(at)] - level[c]
		}
		target.paint(at, colour)
	}
	return nil
}

// laplacian returns the operator of the selection's pixels within a picture's bounds.
func (s *selection) laplacian(bounds image.Rectangle) *grid {
	g := newGrid(s.frame.Dx(), s.frame.Dy())
	for _, at := range s.pixels {
		p := s.cell(at)
		for _, step := range axes {
			for _, neighbour := range []image.Point{at.Add(step), at.Sub(step)} {
				if neighbour.In(bounds) {
					g.diagonal[p]++
				}
			}
		}
		if s.chosen[p+1] {
			g.right[p] = 1
		}
		if s.chosen[p+g.width] {
			g.down[p] = 1
		}
	}
	g.prepare()
	return g
}
