package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func onEachPath(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for name := range EachPath() {
		t.Run(name, func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
	}
}

func normals(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}

// fenced returns a random view inside a border of NaNs, which spoil any result
// that reads them, and a check that the border was not written.
func fenced(t *testing.T, rng *rand.Rand, rows, cols int) *mat.Dense {
	whole := mat.NewDense(rows+2, cols+3, nil)
	inside := func(i, j int) bool { return i >= 1 && i <= rows && j >= 1 && j <= cols }
	fence := math.Float64frombits(0x7ff8000000000000 | uint64(rng.Uint32()))
	whole.Apply(func(i, j int, _ float64) float64 {
		if inside(i, j) {
			return rng.NormFloat64()
		}
		return fence
	}, whole)
	t.Cleanup(func() {
		for at, v := range whole.RawMatrix().Data {
			if !inside(at/(cols+3), at%(cols+3)) && math.Float64bits(v) != math.Float64bits(fence) {
				t.Fatalf("wrote outside a %d by %d matrix", rows, cols)
			}
		}
	})
	return whole.Slice(1, rows+1, 1, cols+1).(*mat.Dense)
}

// shapes has every remainder of rows, depth and columns, and sizes past each block boundary.
func shapes() (all [][3]int) {
	for rows := 1; rows <= 14; rows++ {
		for _, cols := range []int{1, 7, 8, 9, 16, 33, 47, 64, 83, 112} {
			all = append(all, [3]int{rows, 1 + (rows+cols)%9, cols})
		}
	}
	return append(all, [3]int{batchRows + 5, 19, 21}, [3]int{11, 2*blockDepth + 3, 85})
}

func requireSums(t *testing.T, what string, got *mat.Dense, depth int, tolerance float64, term func(i, j, k int) float64) {
	t.Helper()
	rows, cols := got.Dims()
	for i := range rows {
		for j := range cols {
			want, size := 0.0, 0.0
			for k := range depth {
				v := term(i, j, k)
				want, size = want+v, size+math.Abs(v)
			}
			if !(math.Abs(got.At(i, j)-want) <= tolerance*size) {
				t.Fatalf("%s, %d by %d by %d: element (%d, %d) is %v, want %v", what, rows, depth, cols, i, j, got.At(i, j), want)
			}
		}
	}
}

func TestProductsMatchTheirDefinitions(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for _, s := range shapes() {
			n, d, m := s[0], s[1], s[2]
			c, a, at, b, bt := fenced(t, rng, n, m), fenced(t, rng, n, d), fenced(t, rng, d, n), fenced(t, rng, d, m), fenced(t, rng, m, d)
			Mul(c, a, b)
			requireSums(t, "Mul", c, d, 1e-14, func(i, j, k int) float64 { return a.At(i, k) * b.At(k, j) })
			MulTransA(c, at, b)
			requireSums(t, "MulTransA", c, d, 1e-14, func(i, j, k int) float64 { return at.At(k, i) * b.At(k, j) })
			MulTransB(c, a, bt)
			requireSums(t, "MulTransB", c, d, 1e-14, func(i, j, k int) float64 { return a.At(i, k) * bt.At(j, k) })
			SquaredDistances(c, a, bt)
			requireSums(t, "SquaredDistances", c, d, 1e-14, func(i, j, k int) float64 { return math.Pow(a.At(i, k)-bt.At(j, k), 2) })
			var points Points
			points.Set(bt)
			points.SquaredDistances(c, a)
			requireSums(t, "Points", c, d, 1e-5, func(i, j, k int) float64 {
				return math.Pow(float64(float32(a.At(i, k)))-float64(float32(bt.At(j, k))), 2)
			})
		}
	})
}

func narrowed(m *mat.Dense) []float32 {
	var out []float32
	for _, v := range mat.DenseCopyOf(m).RawMatrix().Data {
		out = append(out, float32(v))
	}
	return out
}

func TestAffineMatchesItsDefinition(t *testing.T) {
	const almostDiagonal = 20 // rows; other square maps are diagonal
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for _, s := range append(shapes(), [][3]int{{5, 3, 3}, {6, 16, 16}, {7, 45, 45}, {almostDiagonal, 45, 45}}...) {
			n, d, m := s[0], s[1], s[2]
			got, x, w := fenced(t, rng, n, m), fenced(t, rng, n, d), fenced(t, rng, d, m)
			for at := 0; d == m && at < d*d; at++ {
				if at/d != at%d && (n != almostDiagonal || at != d*d-2) {
					w.Set(at/d, at%d, 0)
				}
			}
			centre, offset := normals(rng, d), normals(rng, m)
			term := func(i, j, k int) float64 {
				if k == d {
					return offset[j]
				}
				return (x.At(i, k) - centre[k]) * w.At(k, j)
			}
			affine := NewAffine(centre, w, offset)
			affine.Apply(got, x)
			requireSums(t, "Apply", got, d+1, 1e-14, term)
			if !mat.Equal(affine.Weights(), w) {
				t.Fatal("Weights differ from those given")
			}

			got32 := make([]float32, n*m)
			affine.ApplyFloat32(got32, narrowed(x))
			got.Apply(func(i, j int, _ float64) float64 { return float64(got32[i*m+j]) }, got)
			requireSums(t, "ApplyFloat32", got, d+1, 2e-5, term)
		}
	})
}

func TestWrongShapesPanic(t *testing.T) {
	m := func(rows, cols int) *mat.Dense { return mat.NewDense(rows, cols, nil) }
	for name, call := range map[string]func(){
		"depth":    func() { Mul(m(2, 2), m(2, 3), m(4, 2)) },
		"rows":     func() { Mul(m(3, 2), m(2, 3), m(3, 2)) },
		"columns":  func() { Mul(m(2, 8), m(2, 3), m(3, 16)) },
		"affine":   func() { NewAffine(nil, m(4, 4), nil).Apply(m(2, 4), m(2, 3)) },
		"float32":  func() { NewAffine(nil, m(4, 4), nil).ApplyFloat32(make([]float32, 4), make([]float32, 8)) },
		"gaussian": func() { NewGaussian(m(4, 2), []float64{1, 1}).Apply(m(2, 3), m(2, 2)) },
		"vector":   func() { AddScaled(make([]float64, 3), 1, make([]float64, 4)) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			call()
		})
	}
}

func BenchmarkProducts(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, d := range []int{16, 128} {
		const n = 512
		x, wide, narrow := mat.NewDense(n, d, normals(rng, n*d)), mat.NewDense(n, n, nil), mat.NewDense(d, d, nil)
		for path := range EachPath() {
			run := func(name string, terms int, call func()) {
				b.Run(fmt.Sprintf("%s/features=%d/%s", name, d, path), func(b *testing.B) {
					for b.Loop() {
						call()
					}
					b.ReportMetric(float64(terms)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "terms/ns")
				})
			}
			run("MulTransA", n*d*d, func() { MulTransA(narrow, x, x) })
			run("MulTransB", n*n*d, func() { MulTransB(wide, x, x) })
			run("SquaredDistances", n*n*d, func() { SquaredDistances(wide, x, x) })
			var points Points
			run("Points", n*n*d, func() { points.Set(x); points.SquaredDistances(wide, x) })
		}
	}
}
