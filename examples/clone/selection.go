package main

import (
	"errors"
	"fmt"
	"image"
	"image/color"
)

// maxSelection bounds the pixels of the rectangle around a selection, each of
// which takes a few hundred bytes.
const maxSelection = 16 << 20

// selection is the pixels to repaint, in the target's coordinates.
type selection struct {
	offset  image.Point     // of the source's top left corner
	frame   image.Rectangle // around the pixels, with a margin of one
	chosen  []bool          // for each cell of the frame
	pixels  []image.Point
	anchors []image.Point // the pixels, and those to their left or above: where gradients matter
}

// newSelection takes the pixels at which mask is at least half white. The mask
// lies over the source, whose top left corner is at offset in the target.
func newSelection(mask image.Image, source, target image.Rectangle, offset image.Point) (*selection, error) {
	if mask.Bounds() != source {
		return nil, fmt.Errorf("the mask is %d by %d pixels but the source is %d by %d: draw the mask over the source",
			mask.Bounds().Dx(), mask.Bounds().Dy(), source.Dx(), source.Dy())
	}
	white := func(at image.Point) bool {
		return at.In(source) && color.Gray16Model.Convert(mask.At(at.X, at.Y)).(color.Gray16).Y >= 0x8000
	}
	var box image.Rectangle
	for at := range points(source) {
		if white(at) {
			box = box.Union(image.Rectangle{at, at.Add(image.Pt(1, 1))})
		}
	}
	least, most := target.Min.Sub(box.Min), target.Max.Sub(box.Max)
	switch {
	case box.Empty():
		return nil, errors.New("the mask is empty: paint the selection in white on black")
	case box.Dx()*box.Dy() > maxSelection:
		return nil, fmt.Errorf("the selection spans %d by %d pixels, and the limit is %d in all", box.Dx(), box.Dy(), maxSelection)
	case least.X > most.X || least.Y > most.Y:
		return nil, fmt.Errorf("the selection spans %d by %d pixels, which does not fit in a target of %d by %d", box.Dx(), box.Dy(), target.Dx(), target.Dy())
	case offset.X < least.X || offset.X > most.X || offset.Y < least.Y || offset.Y > most.Y:
		return nil, fmt.Errorf("--at %d,%d puts the selection outside the target: X must be from %d to %d, and Y from %d to %d",
			offset.X, offset.Y, least.X, most.X, least.Y, most.Y)
	}
	s := &selection{offset: offset, frame: box.Add(offset).Inset(-1)}
	s.chosen = make([]bool, s.frame.Dx()*s.frame.Dy())
	for at := range points(s.frame) {
		if white(at.Sub(offset)) {
			s.chosen[s.cell(at)] = true
			s.pixels = append(s.pixels, at)
		}
	}
	for at := range points(image.Rectangle{s.frame.Min, s.frame.Max.Sub(image.Pt(1, 1))}.Intersect(target)) {
		if p := s.cell(at); s.chosen[p] || s.chosen[p+1] || s.chosen[p+s.frame.Dx()] {
			s.anchors = append(s.anchors, at)
		}
	}
	return s, nil
}

// cell numbers the points of the frame in row-major order.
func (s *selection) cell(at image.Point) int {
	return (at.Y-s.frame.Min.Y)*s.frame.Dx() + at.X - s.frame.Min.X
}
