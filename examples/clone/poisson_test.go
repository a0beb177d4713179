package main

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// noise returns a 16-bit picture whose colours lie within spread of mid-grey.
func noise(width, height int, spread float64, seed uint64) picture {
	rng, p := rand.New(rand.NewPCG(seed, 0)), picture{image.NewNRGBA64(image.Rect(0, 0, width, height))}
	for at := range points(p.Bounds()) {
		p.Set(at.X, at.Y, color.NRGBA64{A: 0xffff})
		var colour [channels]float64
		for c := range colour {
			colour[c] = 128 + spread*(2*rng.Float64()-1)
		}
		p.paint(at, colour)
	}
	return p
}

func maskOf(bounds image.Rectangle, inside func(x, y int) bool) *image.Gray {
	mask := image.NewGray(bounds)
	for at := range points(bounds) {
		if inside(at.X, at.Y) {
			mask.SetGray(at.X, at.Y, color.Gray{255})
		}
	}
	return mask
}

func selectionOf(t testing.TB, mask image.Image, target picture, offset image.Point) *selection {
	t.Helper()
	s, err := newSelection(mask, mask.Bounds(), target.Bounds(), offset)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// shapes returns masks of every awkward kind for a square of the given side.
func shapes(side int) map[string]*image.Gray {
	rng, masks := rand.New(rand.NewPCG(1, 1)), map[string]*image.Gray{}
	for name, inside := range map[string]func(x, y int) bool{
		"one pixel":         func(x, y int) bool { return x == 3 && y == 4 },
		"ring":              func(x, y int) bool { return int(6*math.Hypot(float64(x-side/2), float64(y-side/2)))/side == 1 },
		"top left corner":   func(x, y int) bool { return x+y < side },
		"bottom right half": func(x, y int) bool { return x+y >= side },
		"comb":              func(x, y int) bool { return x%3 != 1 || y == 0 },
		"chessboard":        func(x, y int) bool { return (x+y)%2 == 0 },
		"speckle":           func(int, int) bool { return rng.Float64() < 0.9 },
		"all but one pixel": func(x, y int) bool { return x+y > 0 },
		"all":               func(int, int) bool { return true },
	} {
		masks[name] = maskOf(image.Rect(0, 0, side, side), inside)
	}
	return masks
}

func TestOwnGradientsGiveBackTheTarget(t *testing.T) {
	for name, mask := range shapes(37) {
		target := noise(37, 37, 127, 1)
		s := selectionOf(t, mask, target, image.Point{})
		if err := blend(target, s, gradients(target, s.anchors, image.Point{})); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(target, noise(37, 37, 127, 1)) {
			t.Errorf("%s: the target changed", name)
		}
	}
}

// leastSquares solves one channel of the blend from its definition, with a row
// per edge. A weak pull toward the target settles a selection with no boundary.
func leastSquares(t *testing.T, source, target picture, mask *image.Gray, c int) map[image.Point]float64 {
	t.Helper()
	side := target.Bounds().Dx()
	a, b, row := mat.NewDense(3*side*side, side*side, nil), mat.NewVecDense(3*side*side, nil), 0
	term := func(at image.Point, weight float64) {
		if mask.GrayAt(at.X, at.Y).Y > 0 {
			a.Set(row, at.Y*side+at.X, weight)
		} else {
			b.SetVec(row, b.AtVec(row)-weight*target.colour(at)[c])
		}
	}
	for at := range points(target.Bounds()) {
		a.Set(row, at.Y*side+at.X, 1e-5)
		b.SetVec(row, 1e-5*target.colour(at)[c])
		row++
		for _, step := range axes {
			if next := at.Add(step); next.In(target.Bounds()) {
				b.SetVec(row, source.colour(next)[c]-source.colour(at)[c])
				term(next, 1)
				term(at, -1)
				row++
			}
		}
	}
	var u mat.VecDense
	if err := u.SolveVec(a, b); err != nil {
		t.Fatal(err)
	}
	colours := map[image.Point]float64{}
	for at := range points(target.Bounds()) {
		colours[at] = u.AtVec(at.Y*side + at.X)
	}
	return colours
}

func TestBlendEqualsDenseLeastSquaresAndKeepsTheRest(t *testing.T) {
	source, before := noise(11, 11, 30, 2), noise(11, 11, 30, 3)
	for name, mask := range shapes(11) {
		target := newPicture(before.Image)
		if err := clone(t.Context(), source, target, selectionOf(t, mask, target, image.Point{}), nil, nil); err != nil {
			t.Fatal(err)
		}
		for c := range channels {
			for at, want := range leastSquares(t, source, before, mask, c) {
				got := target.colour(at)[c]
				if math.Abs(got-want) > 1.0/257 || mask.GrayAt(at.X, at.Y).Y == 0 && got != before.colour(at)[c] {
					t.Fatalf("%s: channel %d at %v is %v, want %v", name, c, at, got, want)
				}
			}
		}
	}
}

func TestIterationsStayFewOnLargeMasks(t *testing.T) {
	target, rng := noise(200, 200, 1, 4), rand.New(rand.NewPCG(4, 4))
	for name, mask := range shapes(200) {
		if name == "all" {
			continue // only a divergence has a solution there
		}
		s := selectionOf(t, mask, target, image.Point{})
		b := make([]float64, len(s.chosen))
		for _, at := range s.pixels {
			b[s.cell(at)] = rng.Float64()
		}
		if _, iterations, err := s.laplacian(target.Bounds()).solve(b); err != nil || iterations > 40 {
			t.Errorf("%s: %d iterations, error %v", name, iterations, err)
		}
	}
}

func BenchmarkClone500By500(b *testing.B) {
	source, before := noise(520, 520, 60, 5), noise(640, 640, 20, 6)
	mask := maskOf(source.Bounds(), func(x, y int) bool { return image.Pt(x, y).In(image.Rect(10, 10, 510, 510)) })
	for _, method := range []string{"poisson", "linear", "kernel"} {
		b.Run(method, func(b *testing.B) {
			for b.Loop() {
				target := newPicture(before.Image)
				s := selectionOf(b, mask, target, image.Pt(50, 50))
				if err := clone(b.Context(), source, target, s, methods[method], rand.New(rand.NewPCG(1, 0))); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
