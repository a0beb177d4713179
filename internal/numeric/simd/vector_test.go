package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestExpMatchesTheStandardLibrary(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		x := []float64{0, 1e-300, -640, -640.01, 709, 709.9, 1e300, -1e300, math.Inf(1), math.Inf(-1), math.NaN()}
		for range 20000 {
			x = append(x, 1400*rng.Float64()-700, rng.NormFloat64())
		}
		got := make([]float64, len(x))
		Exp(got, x, 1)
		for i, v := range x {
			want := math.Exp(v)
			if v < expFloor {
				want = 0
			}
			agrees := got[i] == want || math.Abs(got[i]/want-1) < 1e-15 || math.IsNaN(got[i]) && math.IsNaN(want)
			if !agrees {
				t.Fatalf("exp(%v) = %v, want %v", v, got[i], want)
			}
		}
	})
}

func TestVectorKernelsAtEveryLength(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for n := 1; n <= 70; n++ {
			x, y := fenced(t, rng, 1, n).RawRowView(0), fenced(t, rng, 1, n).RawRowView(0)
			if got, want := Dot(x, y), floats.Dot(x, y); !(math.Abs(got-want) < 1e-13) {
				t.Fatalf("length %d: Dot is %v, want %v", n, got, want)
			}
			want := floats.AddScaledTo(make([]float64, n), y, 0.3, x)
			if AddScaled(y, 0.3, x); !floats.EqualApprox(y, want, 1e-15) {
				t.Fatalf("length %d: AddScaled gives %v, want %v", n, y, want)
			}
			Exp(y, x, -2)
			for i := range x {
				if Exp(want[:1], x[i:i+1], -2); y[i] != want[0] || math.Abs(y[i]/math.Exp(-2*x[i])-1) > 1e-15 {
					t.Fatalf("length %d: Exp gives %v at %d, and %v alone", n, y[i], i, want[0])
				}
			}
			if lo, hi := Bounds(x); lo != slices.Min(x) || hi != slices.Max(x) {
				t.Fatalf("length %d: Bounds are %v and %v of %v", n, lo, hi, x)
			}
			for _, bad := range []float64{0, math.Inf(1), math.Inf(-1), math.NaN()} {
				spoilt := mat.NewDense(1, n, slices.Clone(x))
				spoilt.Set(0, rng.IntN(n), bad)
				if !Finite(x) || Finite(spoilt.RawRowView(0)) != (bad == 0) || Finite(narrowed(spoilt)) != (bad == 0) {
					t.Fatalf("length %d: Finite is wrong about %v", n, bad)
				}
			}
			x[rng.IntN(n)] = math.NaN()
			if lo, hi := Bounds(x); !math.IsNaN(lo) || !math.IsNaN(hi) {
				t.Fatalf("length %d: Bounds missed a NaN", n)
			}
		}
	})
}

func TestWithinAndExtremesAtEveryLength(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for n := 1; n <= 40; n++ {
			filled := func(v float64) []float64 {
				x := fenced(t, rng, 1, n).RawRowView(0)
				copy(x, slices.Repeat([]float64{v}, n))
				return x
			}
			for i := range n {
				for v, want := range map[float64]bool{-1.5: false, -1: true, 3: true, 3.5: false, math.Inf(1): false} {
					x := filled(0)
					if x[i] = v; Within(x, filled(1), filled(2)) != want {
						t.Fatalf("length %d: Within is wrong about %v at %d", n, v, i)
					}
				}
			}
			got := [4][]float64{filled(math.Inf(1)), filled(math.Inf(-1)), filled(0), filled(0)}
			want := [4][]float64{filled(math.Inf(1)), filled(math.Inf(-1)), filled(0), filled(0)}
			for range 12 {
				x := filled(0)
				for i := range x {
					x[i] = float64(rng.IntN(5) - 2)
				}
				Extremes(got[0], got[1], got[2], got[3], x)
				extremesGo(want[0], want[1], want[2], want[3], x)
			}
			if !slices.EqualFunc(got[:], want[:], slices.Equal) {
				t.Fatalf("length %d: Extremes gave %v, want %v", n, got, want)
			}
		}
	})
}

func TestGramHasTheBitsOfTheWholeProduct(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for _, d := range []int{1, 7, 24, 25, 53, 128} {
			for _, n := range []int{1, 5, 400} {
				a, got, want := fenced(t, rng, n, d), fenced(t, rng, d, d), mat.NewDense(d, d, nil)
				Gram(got, a)
				if MulTransA(want, a, a); !mat.Equal(got, want) {
					t.Fatalf("%d rows of %d features: the products differ", n, d)
				}
			}
		}
	})
}

func BenchmarkVectors(b *testing.B) {
	x, y := normals(rand.New(rand.NewPCG(1, 2)), 1024), make([]float64, 1024)
	z, narrow, prices := make([]float64, 1024), make([]float32, 1024), make([]float32, 1024)
	for _, kernel := range []struct {
		name string
		call func()
	}{
		{"Exp", func() { Exp(y, x, -1) }},
		{"Dot", func() { Dot(x, y) }},
		{"AddScaled", func() { AddScaled(y, 1e-9, x) }},
		{"Bounds", func() { Bounds(x) }},
		{"Finite", func() { Finite(x) }},
		{"Reflect", func() { Reflect(z, y, x, x, 0.5, 1) }},
		{"Least", func() { Least(x, y, math.Inf(1)) }},
		{"Relax", func() { Relax(z, y, x, x, x, 0, 1) }},
		{"Lower", func() { Lower(y, x, 1) }},
		{"Narrow", func() { Narrow(narrow, x, y, 1, 1) }},
		{"Bid", func() { Bid(narrow, prices) }},
	} {
		for path := range EachPath() {
			b.Run(kernel.name+"/"+path, func(b *testing.B) {
				for b.Loop() {
					kernel.call()
				}
			})
		}
	}
}

func TestTallyAtEveryLength(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		got := make([]float64, 8)
		if Tally(got, []float64{-8.5, 2, 0, 1}, []float64{2, 0, 1, math.Inf(1)}); !slices.Equal(got, []float64{-4, 3, 4, 3, -8, 4, 0.5, 0}) {
			t.Fatalf("the sums are %v", got)
		}
		for d := 1; d <= 20; d++ {
			z, got := fenced(t, rng, 1, 3*d+1).RawRowView(0), fenced(t, rng, 1, 4*d).RawRowView(0)
			floats.Scale(6, z)
			want := slices.Clone(got)
			tallyGo(want[:d], want[d:2*d], want[2*d:3*d], want[3*d:], z[:3*d], z[1:], 3)
			if Tally(got, z[:3*d], z[1:]); !floats.EqualApprox(got, want, 1e-13) {
				t.Fatalf("%d features: the sums are %v, want %v", d, got, want)
			}
		}
	})
}
