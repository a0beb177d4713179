package main

import (
	"context"
	"fmt"
	"image"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// learnedGradients is how many gradients of each picture the map is learned on.
const learnedGradients = 500

// methods holds the joint problem of each --method. The first few iterations
// do nearly all the good, so the fits stop there.
var methods = map[string]*ot.Joint{
	"poisson": nil,
	"linear":  {LambdaGamma: 1000, LambdaMap: 0.01, MaxIterations: 5},
	"kernel":  {Kernel: true, MaxIterations: 5},
}

// clone pastes the selection from source into target. Unless joint is nil, the
// source's gradients first go through a map learned onto the target's.
func clone(ctx context.Context, source, target picture, s *selection, joint *ot.Joint, rng *rand.Rand) error {
	guide := gradients(source, s.anchors, s.offset)
	if joint != nil {
		fitted, err := joint.Fit(ctx, ot.Samples{
			Source: gradients(source, s.sample(learnedGradients, rng), s.offset),
			Target: gradients(target, target.sample(learnedGradients, rng), image.Point{}),
		})
		if err != nil {
			return fmt.Errorf("learn the map of gradients: %w", err)
		}
		applyOddPart(fitted.Map, guide)
	}
	// The source says nothing of an edge that leaves it, so that one stays the target's.
	for row, at := range s.anchors {
		from := at.Sub(s.offset)
		for axis, step := range axes {
			if !from.In(source.Bounds()) || !from.Add(step).In(source.Bounds()) {
				own := target.gradient(at)
				copy(guide.RawRowView(row)[axis*channels:], own[axis*channels:][:channels])
			}
		}
	}
	return blend(target, s, guide)
}

// applyOddPart replaces each gradient g by (T(g) − T(−g)) / 2. A step up and the
// same step down then still cancel. Otherwise what is left of each such pair adds
// up, in the Poisson equation, to patches of false colour.
func applyOddPart(t ot.Map, g *mat.Dense) {
	var opposite mat.Dense
	opposite.Scale(-1, g)
	var both sync.WaitGroup
	both.Go(func() { t.ApplyTo(&opposite, &opposite) })
	t.ApplyTo(g, g)
	both.Wait()
	g.Sub(g, &opposite)
	g.Scale(0.5, g)
}

// gradients returns a row for each point, of a picture whose corner is at offset.
func gradients(p picture, at []image.Point, offset image.Point) *mat.Dense {
	rows := mat.NewDense(len(at), len(axes)*channels, nil)
	for i, point := range at {
		g := p.gradient(point.Sub(offset))
		rows.SetRow(i, g[:])
	}
	return rows
}

// sample draws selected pixels, with replacement.
func (s *selection) sample(count int, rng *rand.Rand) []image.Point {
	drawn := make([]image.Point, count)
	for i := range drawn {
		drawn[i] = s.pixels[rng.IntN(len(s.pixels))]
	}
	return drawn
}

// sample draws pixels of the whole picture, with replacement.
func (p picture) sample(count int, rng *rand.Rand) []image.Point {
	drawn := make([]image.Point, count)
	for i := range drawn {
		drawn[i] = image.Pt(rng.IntN(p.Bounds().Dx()), rng.IntN(p.Bounds().Dy()))
	}
	return drawn
}
