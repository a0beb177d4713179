package ot

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

func succeeded[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mappedBy(m Map, x *mat.Dense) *mat.Dense {
	_, out := m.Dims()
	dst := mat.NewDense(x.RawMatrix().Rows, out, nil)
	m.ApplyTo(dst, x)
	return dst
}

func normalVector(rng *rand.Rand, n int) []float64 { return normalMatrix(rng, 1, n).RawRowView(0) }

func everyMap(rng *rand.Rand, in, out, landmarks int) map[string]Map {
	centre, offset := normalVector(rng, in), normalVector(rng, out)
	linear := succeeded(NewLinearMap(centre, normalMatrix(rng, in, out), offset))
	bandwidths := someWeights(rng, in, 0)
	floats.Scale(2*math.Sqrt(float64(in)), bandwidths)
	kernel := succeeded(NewKernel(normalMatrix(rng, landmarks, in), bandwidths))
	return map[string]Map{
		"linear":      linear,
		"factored":    succeeded(NewFactoredMap(centre, normalMatrix(rng, in, 5), normalMatrix(rng, 5, out), offset)),
		"kernel":      succeeded(NewKernelMap(linear, kernel, normalMatrix(rng, landmarks, out), nil)),
		"bare kernel": succeeded(NewKernelMap(nil, kernel, normalMatrix(rng, landmarks, out), offset)),
	}
}

// byDefinition applies a map to one row from its accessors alone.
func byDefinition(m Map, x []float64) []float64 {
	if linear, ok := m.(*LinearMap); ok {
		y, l := linear.Offset(), linear.Matrix()
		for f, c := range linear.Centre() {
			floats.AddScaled(y, x[f]-c, l.RawRowView(f))
		}
		return y
	}
	t := m.(*KernelMap)
	y, z, a := t.Bias(), t.Kernel().Landmarks(), t.Coefficients()
	if t.Affine() != nil {
		floats.Add(y, byDefinition(t.Affine(), x))
	}
	for j := range z.RawMatrix().Rows {
		distance := 0.0
		for f, sigma := range t.Kernel().Bandwidths() {
			distance = math.Hypot(distance, (x[f]-z.At(j, f))/sigma)
		}
		floats.AddScaled(y, math.Exp(-distance*distance/2), a.RawRowView(j))
	}
	return y
}

func TestMapsMatchTheirDefinitionsHoweverRowsAreBatched(t *testing.T) {
	for path := range simd.EachPath() {
		for _, dims := range [][2]int{{1, 1}, {3, 7}, {16, 16}, {41, 41}, {270, 9}} {
			rng, in, out := seededRand(1), dims[0], dims[1]
			x := normalMatrix(rng, 110, in)
			for name, m := range everyMap(rng, in, out, 37) {
				whole := mappedBy(m, x)
				if got, want := whole.RawRowView(109), byDefinition(m, x.RawRowView(109)); !floats.EqualApprox(got, want, 1e-11) {
					t.Errorf("%s, %s, %v: got %v, want %v", path, name, dims, got, want)
				}
				var batches sync.WaitGroup
				for first, size := 0, 1; first+size <= 110; first, size = first+size, size+1 {
					batches.Go(func() {
						part := mappedBy(m, x.Slice(first, first+size, 0, in).(*mat.Dense))
						if !mat.Equal(part, whole.Slice(first, first+size, 0, out)) {
							t.Errorf("%s, %s, %v: a batch of %d rows gives other bits", path, name, dims, size)
						}
					})
				}
				batches.Wait()
				if own := mat.DenseCopyOf(x); in == out {
					if m.ApplyTo(own, own); !mat.Equal(own, whole) {
						t.Errorf("%s, %s, %v: mapping in place gives other bits", path, name, dims)
					}
				}
			}
		}
	}
}

func TestMapsDoNotAllocate(t *testing.T) {
	if testing.Short() {
		t.Skip("short runs use the race detector, under which sync.Pool drops what it is given")
	}
	rng := seededRand(2)
	x, dst := normalMatrix(rng, 100, 21), mat.NewDense(100, 21, nil)
	for name, m := range everyMap(rng, 21, 21, 30) {
		if n := testing.AllocsPerRun(20, func() { m.ApplyTo(dst, x) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestLargeOffsetsCostNoAccuracy(t *testing.T) {
	x, y := mat.NewDense(2, 1, []float64{1e9 + 1, 1e9 - 0.5}), mat.NewDense(1, 1, []float64{1e9 - 0.5})
	for path := range simd.EachPath() {
		if cost := costBetween(x, y); cost.At(0, 0) != 2.25 || cost.At(1, 0) != 0 {
			t.Errorf("%s: squared distances %v", path, cost.RawMatrix().Data)
		}
		kernel := succeeded(NewKernel(y, []float64{0.3}))
		if got, want := mappedBy(kernel, x).At(0, 0), math.Exp(-12.5); math.Abs(got/want-1) > 1e-13 {
			t.Errorf("%s: kernel value %v, want %v", path, got, want)
		}
		// 1e9 is a float32 and the centre is not.
		linear, got := succeeded(NewLinearMap(y.RawRowView(0), mat.NewDense(1, 1, []float64{3}), nil)), make([]float32, 1)
		if linear.ApplyToFloat32(got, []float32{1e9}); got[0] != 1.5 {
			t.Errorf("%s: float32 image %v, want 1.5", path, got[0])
		}
	}
}

func TestFloat32RowsAreMappedWhateverTheUnits(t *testing.T) {
	rng := seededRand(4)
	for _, units := range [][2]float64{{1, 1}, {1e30, 1e-20}, {1e-25, 1e25}} {
		l, x := normalMatrix(rng, 5, 7), normalMatrix(rng, 110, 5)
		l.Scale(units[1]/units[0], l)
		x.Apply(func(_, _ int, v float64) float64 { return float64(float32(v * units[0])) }, x)
		rows := make([]float32, 110*5)
		simd.Convert(rows, x.RawMatrix().Data)
		for _, m := range []*LinearMap{succeeded(NewLinearMap(nil, l, nil)), everyMap(rng, 5, 7, 1)["factored"].(*LinearMap)} {
			got, want := make([]float32, 110*7), mappedBy(m, x).RawMatrix().Data
			m.ApplyToFloat32(got, rows)
			for i, v := range got {
				if !(math.Abs(float64(v)-want[i]) < 1e-6*floats.Norm(want, math.Inf(1))) {
					t.Fatalf("units %v: value %d is %v, want %v", units, i, v, want[i])
				}
			}
		}
	}
}

func TestFarRowsGetTheAffinePart(t *testing.T) {
	m := everyMap(seededRand(3), 2, 2, 10)["kernel"].(*KernelMap)
	far := mat.NewDense(2, 2, []float64{1e4, 0, -1e200, 1e200})
	for path := range simd.EachPath() {
		if !mat.Equal(mappedBy(m, far), mappedBy(m.Affine(), far)) {
			t.Errorf("%s: got %v", path, mappedBy(m, far))
		}
	}
}

func TestInverseUndoesAMapInAnyUnits(t *testing.T) {
	rng, units := seededRand(4), []float64{1, 1e6, 1e-6, 1e3, 1e12}
	for name, shape := range map[string]func(i, j int) float64{
		"full":       func(int, int) float64 { return rng.NormFloat64() },
		"triangular": func(i, j int) float64 { return float64(max(0, j-i+1)) },
	} {
		m := succeeded(NewLinearMap(units, matrixOf(5, 5, func(i, j int) float64 { return shape(i, j) / units[i] * units[j] }), units))
		inverse, err := m.Inverse()
		if err != nil {
			t.Fatal(name, err)
		}
		x := matrixOf(20, 5, func(_, j int) float64 { return rng.NormFloat64() * units[j] })
		back := mappedBy(inverse, mappedBy(m, x))
		if miss := mat.Max(matrixOf(20, 5, func(i, j int) float64 { return math.Abs(back.At(i, j)-x.At(i, j)) / units[j] })); !(miss < 1e-11) {
			t.Errorf("%s: a round trip is off by %g", name, miss)
		}
	}
	for _, l := range []*mat.Dense{
		mat.NewDense(2, 3, nil), mat.NewDense(2, 2, nil),
		mat.NewDense(2, 2, []float64{1, 2, 2, 4}), mat.NewDense(2, 2, []float64{1, 1e6, 1, 1e6 + 1e-6}),
	} {
		if _, err := succeeded(NewLinearMap(nil, l, nil)).Inverse(); !errors.Is(err, ErrNotInvertible) {
			t.Errorf("%v: error %v", l.RawMatrix().Data, err)
		}
	}
}

func TestConstructorsNameWhatIsWrong(t *testing.T) {
	square, nan := mat.NewDense(2, 2, []float64{1, 2, 3, 4}), mat.NewDense(1, 2, []float64{0, math.NaN()})
	kernel := succeeded(NewKernel(square, []float64{1, 1}))
	failure := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"row 0, column 1: NaN":        failure(NewLinearMap(nil, nan, nil)),
		"centre has 1 values, want 2": failure(NewLinearMap([]float64{1}, square, nil)),
		"offset, value 1: NaN":        failure(NewLinearMap(nil, square, nan.RawRowView(0))),
		"second has 3 rows":           failure(NewFactoredMap(nil, square, mat.NewDense(3, 2, nil), nil)),
		"feature 1 is 0":              failure(NewKernel(square, []float64{1, 0})),
		"too small for landmarks":     failure(NewKernel(square, []float64{1, 1e-320})),
		"3 rows of coefficients":      failure(NewKernelMap(nil, kernel, mat.NewDense(3, 2, nil), nil)),
		"kernel part maps 2 to 1":     failure(NewKernelMap(succeeded(NewLinearMap(nil, square, nil)), kernel, mat.NewDense(2, 1, nil), nil)),
		"lies outside":                failure(NewSparseCoupling(1, 1, []Entry{{0, 1, 1}})),
		"the mass -1":                 failure(NewSparseCoupling(1, 1, []Entry{{0, 0, -1}})),
		"the mass -2":                 failure(NewDenseCoupling(mat.NewDense(1, 1, []float64{-2}))),
		"shrinkage is 2":              failure(FitGaussianMap(square, square, 2)),
		"raise the shrinkage":         failure(FitGaussianMap(square, square, 0)),
		"and the target 1":            failure(FitGaussianMap(square, mat.NewDense(2, 1, nil), 0)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestSparseAndDenseCouplingsAgree(t *testing.T) {
	sparse := succeeded(NewSparseCoupling(3, 2, []Entry{{2, 1, 0.125}, {0, 1, 0.5}, {1, 0, 0}, {2, 0, 0.125}, {2, 1, 0.25}}))
	for _, c := range []*Coupling{sparse, succeeded(NewDenseCoupling(sparse.Dense()))} {
		if got := slices.Collect(c.NonZeros()); !slices.Equal(got, []Entry{{0, 1, 0.5}, {2, 0, 0.125}, {2, 1, 0.375}}) {
			t.Errorf("entries %v", got)
		}
		images := mat.NewDense(3, 1, []float64{-1, -1, -1})
		c.BarycentresTo(images, mat.NewDense(2, 1, []float64{4, 8}))
		if got := images.RawMatrix().Data; !slices.Equal(got, []float64{8, -1, 7}) {
			t.Errorf("barycentres %v", got)
		}
		if got := c.Cost(mat.NewDense(3, 2, []float64{9, 2, 9, 9, 8, 16})); got != 8 {
			t.Errorf("cost %v", got)
		}
	}
}

// A symmetric positive definite L is a convex function's gradient, so it is the optimal map onto its own image.
func TestGaussianMapRecoversASymmetricStretch(t *testing.T) {
	for _, unit := range []float64{1, 1e6} {
		rng, units := seededRand(5), []float64{1, unit, 1, unit}
		stretch := mat.NewDense(4, 4, []float64{2, 0.5 / unit, 0.3, 0, 0.5 / unit, 1, 0, -0.2, 0.3, 0, 0.7, 0.1 / unit, 0, -0.2, 0.1 / unit, 3})
		x := matrixOf(200, 4, func(_, j int) float64 { return rng.NormFloat64() * units[j] })
		y := mappedBy(succeeded(NewLinearMap(nil, stretch, units)), x)
		got := mappedBy(succeeded(FitGaussianMap(x, y, 0)), x)
		if miss := mat.Max(matrixOf(200, 4, func(i, j int) float64 { return math.Abs(got.At(i, j)-y.At(i, j)) / units[j] })); !(miss < 1e-8) {
			t.Errorf("unit %g: rows are off by %g", unit, miss)
		}
	}
}

func TestGaussianMapCopesWithAwkwardSamples(t *testing.T) {
	for name, change := range awkwardSamples {
		x := change(normalMatrix(seededRand(6), 30, 3))
		y := changed(func(x *mat.Dense, i, j int) float64 { return 2*x.At(i, j) + 1 })(x)
		if got := mappedBy(succeeded(FitGaussianMap(x, y, 0.1)), x); !mat.EqualApprox(got, y, 1e-7) {
			t.Errorf("%s: first row %v, want %v", name, got.RawRowView(0), y.RawRowView(0))
		}
	}
}

// BenchmarkLinearMap reports how many times as fast as gonum's bare product the
// whole map is. Run it with -cpu 1, as gonum otherwise uses every core.
func BenchmarkLinearMap(b *testing.B) {
	for _, d := range []int{16, 128, 768} {
		for _, rows := range []int{1, 2048} {
			rng := seededRand(1)
			m, x, dst := everyMap(rng, d, d, 1)["linear"].(*LinearMap), normalMatrix(rng, rows, d), mat.NewDense(rows, d, nil)
			l, x32, dst32 := m.Matrix(), make([]float32, rows*d), make([]float32, rows*d)
			for i, v := range x.RawMatrix().Data {
				x32[i] = float32(v)
			}
			run := func(width string, apply func()) {
				b.Run(fmt.Sprintf("features=%d/rows=%d/%s", d, rows, width), func(b *testing.B) {
					for b.Loop() {
						apply()
					}
					ours := b.Elapsed().Seconds() / float64(b.N)
					start, calls := time.Now(), 0.0
					for ; time.Since(start) < b.Elapsed(); calls += 4 {
						for range 4 {
							dst.Mul(x, l)
						}
					}
					b.ReportMetric(time.Since(start).Seconds()/calls/ours, "x-gonum")
					b.ReportMetric(2e-9*float64(rows*d*d)/ours, "GFLOP/s")
				})
			}
			run("float64", func() { m.ApplyTo(dst, x) })
			run("float32", func() { m.ApplyToFloat32(dst32, x32) })
		}
	}
}

func BenchmarkKernelMap(b *testing.B) {
	for _, d := range []int{2, 16, 128} {
		rng := seededRand(1)
		m, x, dst := everyMap(rng, d, d, 256)["kernel"], normalMatrix(rng, 2048, d), mat.NewDense(2048, d, nil)
		for path := range simd.EachPath() {
			b.Run(fmt.Sprintf("features=%d/%s", d, path), func(b *testing.B) {
				for b.Loop() {
					m.ApplyTo(dst, x)
				}
			})
		}
	}
}
