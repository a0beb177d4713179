package main

import (
	"image"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// distance returns the earth mover's distance between two samples of gradients.
func distance(t *testing.T, a, b *mat.Dense) float64 {
	t.Helper()
	cost := mat.NewDense(a.RawMatrix().Rows, b.RawMatrix().Rows, nil)
	ot.SquaredDistancesTo(cost, a, b)
	cost.Apply(func(_, _ int, squared float64) float64 { return math.Sqrt(squared) }, cost)
	solution, err := new(ot.ExactSolver).Solve(t.Context(), cost, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return solution.Cost
}

// distances clones by each method, and measures how far the gradients of the
// pasted pixels are from the target's, on samples that no map was learned on.
// Under "floor" it gives the distance between two samples of the target.
func distances(t *testing.T, source, before picture, s *selection, count int) map[string]float64 {
	t.Helper()
	rng := rand.New(rand.NewPCG(99, 0))
	style, pasted := gradients(before, before.sample(count, rng), image.Point{}), s.sample(count, rng)
	found := map[string]float64{"floor": distance(t, gradients(before, before.sample(count, rng), image.Point{}), style)}
	for name, joint := range methods {
		target := newPicture(before.Image)
		if err := clone(t.Context(), source, target, s, joint, rand.New(rand.NewPCG(1, 0))); err != nil {
			t.Fatal(err)
		}
		found[name] = distance(t, gradients(target, pasted, image.Point{}), style)
	}
	return found
}

func TestAdaptationTakesOnTheTargetsContrast(t *testing.T) {
	if testing.Short() {
		t.Skip("two joint fits")
	}
	source, target := noise(60, 60, 80, 1), noise(80, 80, 10, 2)
	s := selectionOf(t, maskOf(source.Bounds(), func(int, int) bool { return true }), target, image.Pt(10, 10))
	if d := distances(t, source, target, s, 300); max(d["linear"], d["kernel"]) > 1.5*d["floor"] || d["poisson"] < 5*d["floor"] {
		t.Errorf("distances to the target's gradients: %v", d)
	}
}

func TestAdaptedGradientsOfPhotosAreCloserToTheTargets(t *testing.T) {
	data := os.Getenv("OTSTREAM_DATA")
	if data == "" || testing.Short() {
		t.Skip("needs the photos in OTSTREAM_DATA, and no -short")
	}
	read := func(name string) image.Image {
		photo, err := readImage(filepath.Join(data, "photos", name))
		if err != nil {
			t.Fatal(err)
		}
		return photo
	}
	for _, c := range []struct {
		source, target string
		at             image.Point
	}{
		{"astronaut", "chelsea.png", image.Pt(10, 40)},
		{"astronaut", "hubble_deep_field.jpg", image.Pt(10, 40)},
		{"chelsea", "coffee.png", image.Pt(60, 30)},
		{"chelsea", "rocket.jpg", image.Pt(-60, 0)},
		{"chelsea", "astronaut.png", image.Pt(-20, 160)},
	} {
		target := newPicture(read(c.target))
		d := distances(t, newPicture(read(c.source+".png")), target, selectionOf(t, read(c.source+"_face.png"), target, c.at), 1000)
		t.Logf("%s into %s: poisson %.1f, linear %.1f, kernel %.1f, floor %.1f", c.source, c.target, d["poisson"], d["linear"], d["kernel"], d["floor"])
		if max(d["linear"], d["kernel"]) >= d["poisson"] {
			t.Error("adaptation brought the gradients no closer")
		}
	}
}
