package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestEveryPathPassesItsCheck(t *testing.T) {
	for _, p := range available {
		if !p.agreesWithGo() {
			t.Errorf("%s disagrees with plain Go", p.name)
		}
	}
}

func TestAnOptInPathIsChosenOnlyIfAskedForAndRight(t *testing.T) {
	for name, c := range map[string]struct {
		value, want string
		spoil       func(*path)
	}{
		"asked for":       {"1", "wide", func(*path) {}},
		"not asked for":   {"", "go", func(*path) {}},
		"never run unset": {"0", "go", func(p *path) { p.multiply64 = nil }},
		"wrong product":   {"1", "go", func(p *path) { p.multiply64 = p.distances64 }},
		"wrong distances": {"1", "go", func(p *path) { p.distances64 = p.multiply64 }},
		"no bias":         {"1", "go", func(p *path) { p.multiply32 = func(k block[float32]) { k.bias = nil; multiplyGo(k) } }},
		"no resuming":     {"1", "go", func(p *path) { p.distances32 = func(k block[float32]) { k.resume = false; distancesGo(k) } }},
		"inexact exp":     {"1", "go", func(p *path) { p.exp = func(dst, x []float64, s float64) { expGo(dst, x, s+1e-13) } }},
	} {
		wide := plain
		wide.name, wide.optIn = "wide", "WIDE"
		c.spoil(&wide)
		getenv := func(variable string) string { return map[string]string{"WIDE": c.value}[variable] }
		if got := choose([]path{plain, wide}, getenv).name; got != c.want {
			t.Errorf("%s: chose %s, want %s", name, got, c.want)
		}
	}
}

func TestAVX512GivesTheBitsOfAVX2(t *testing.T) {
	if available[len(available)-1].name != "avx512" {
		t.Skip("no AVX-512 here")
	}
	bits := map[string][]uint64{}
	for path := range EachPath() {
		rng := rand.New(rand.NewPCG(1, 2))
		keep := func(m *mat.Dense) {
			for _, v := range m.RawMatrix().Data {
				bits[path] = append(bits[path], math.Float64bits(v))
			}
		}
		for _, s := range shapes() {
			n, d, m := s[0], s[1], s[2]
			c, x, y := mat.NewDense(n, m, nil), fenced(t, rng, n, d), fenced(t, rng, m, d)
			affine := NewAffine(normals(rng, d), fenced(t, rng, d, m), normals(rng, m))
			affine.Apply(c, x)
			keep(c)
			narrow := make([]float32, n*m)
			affine.ApplyFloat32(narrow, narrowed(x))
			Convert(c.RawMatrix().Data, narrow)
			keep(c)
			var points Points
			points.Set(y)
			points.SquaredDistances(c, x)
			keep(c)
			SquaredDistances(c, x, y)
			keep(c)
			Exp(c.RawMatrix().Data, c.RawMatrix().Data, 20*rng.NormFloat64())
			keep(c)
		}
	}
	if !slices.Equal(bits["avx512"], bits["avx2"]) {
		t.Error("the bits differ")
	}
}
