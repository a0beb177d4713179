package minibatch

import (
	"bytes"
	"encoding"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

func normals(rows, cols int, deviation float64, rng *rand.Rand) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return deviation * rng.NormFloat64() }, m)
	return m
}

func productOf(a, b *mat.Dense) *mat.Dense {
	out := mat.NewDense(a.RawMatrix().Rows, b.RawMatrix().Cols, nil)
	simd.Mul(out, a, b)
	return out
}

// restored passes a value through its stored form.
func restored[T any, P interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}](t *testing.T, value P) P {
	t.Helper()
	data, err := value.MarshalBinary()
	read := P(new(T))
	if err == nil {
		err = read.UnmarshalBinary(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestWideRowsAreTransportedOnEvidence(t *testing.T) {
	if testing.Short() {
		t.Skip("a heavy numerical test")
	}
	t.Parallel()
	const d, latent, classes, n = maxDenseFeatures + 1, 8, 6, 320
	rng := newRand(1)
	centres, lift := normals(classes, latent, 3, rng), normals(latent, d, 0.1, rng)
	draw := func() Rows {
		z, labels := normals(n, latent, 1, rng), make([]string, n)
		for i := range labels {
			simd.AddScaled(z.RawRowView(i), 1, centres.RawRowView(i%classes))
			labels[i] = strconv.Itoa(i % classes)
		}
		x := normals(n, d, 0.1, rng)
		x.Add(x, productOf(z, lift))
		return Rows{X: x, Labels: labels}
	}
	s, ref := Defaults(), NewReference(Defaults(), d)
	ref.Add(draw())
	gains, crossTalk := identity(d), identity(d)
	for f := range d {
		gains.gains[f], gains.offset[f] = math.Exp(rng.NormFloat64()/2), rng.NormFloat64()
	}
	crossTalk.u, crossTalk.v = normals(d, 2, 0.03, rng), normals(2, d, 1, rng)
	for i, drift := range []*mapping{identity(d), gains, crossTalk} {
		name := []string{"none", "gains", "cross-talk"}[i]
		driver := Driver{Settings: s, Reference: ref}
		for range 2 {
			l := NewLearner(s, d, 0, nil)
			x := drift.apply(draw().X)
			if drift == crossTalk {
				x.SetCol(9, make([]float64, n)) // a stuck sensor must get no large gain
			}
			l.Admit(Rows{X: x})
			summary, err := driver.Summarise(t.Context(), l)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := driver.Refit(t.Context(), map[int]*Summary{0: restored(t, summary)}); err != nil {
				t.Fatal(err)
			}
			if driver.Guide = restored(t, driver.Guide); drift != crossTalk {
				break
			}
		}
		clean, m := draw().X, driver.Guide.Model().Map().(*ot.LinearMap)
		left := drift.apply(clean)
		m.ApplyTo(left, left)
		left.Sub(left, clean)
		share := mat.Norm(left, 2) / mat.Norm(clean, 2)
		t.Logf("%s: %.3f of the rows' size is left", name, share)
		own, u, _ := m.Compact()
		if drift == crossTalk && math.Abs(mean(own)-1) > 0.05 {
			t.Errorf("cross-talk alone gives the features a mean gain of %.2f", mean(own))
		}
		if own == nil || (u != nil) != (drift == crossTalk) || share > 0.2 {
			t.Errorf("%s: the map is not compact, has the wrong form, or leaves too much: %v", name, driver.Guide.Model().Notes())
		}
	}
}

func TestTheFirstReleaseGetsAMatrixWhereverItTriedTransport(t *testing.T) {
	for d, wide := range map[int]bool{809: false, 810: true} {
		m, _ := identity(d).export()
		if gains, _, _ := m.(*ot.LinearMap).Compact(); (gains != nil) != wide || Defaults().wide(d) != wide {
			t.Errorf("%d features: want wide to be %v", d, wide)
		}
	}
}

func TestFewerWideRowsWait(t *testing.T) {
	l := NewLearner(Defaults(), maxDenseFeatures+1, 0, nil)
	if l.Admit(Rows{X: mat.NewDense(1030, maxDenseFeatures+1, nil)}); len(l.window) != 1024 {
		t.Errorf("%d rows wait", len(l.window))
	}
}

func TestAMapInASubspaceActsAsItsMatrix(t *testing.T) {
	const d = 7
	rng := newRand(2)
	vector := func() []float64 { return normals(1, d, 1, rng).RawRowView(0) }
	m := &mapping{centre: vector(), offset: vector(), gains: vector(), u: normals(d, 2, 1, rng), v: normals(2, d, 1, rng)}
	other := &mapping{centre: m.centre, offset: vector(), gains: vector(), u: m.u, v: normals(2, d, 1, rng)}
	next := &mapping{centre: vector(), offset: vector(), gains: vector()}
	dense := func(m *mapping) *mapping {
		l := productOf(m.u, m.v)
		l.Add(l, mat.NewDiagDense(d, m.gains))
		return &mapping{centre: m.centre, offset: m.offset, matrix: l}
	}
	x := normals(5, d, 1, rng)
	for name, pair := range map[string][2]*mapping{
		"then":  {m.then(next), dense(m).then(next)},
		"blend": {m.blend(other, 0.3), dense(m).blend(dense(other), 0.3)},
	} {
		if !mat.EqualApprox(pair[0].apply(x), pair[1].apply(x), 1e-12) {
			t.Errorf("%s differs", name)
		}
	}
	target := &target{unit: identity(d).gains, perUnit: identity(d).gains, zeros: make([]float64, d)}
	sound := m.flaw(target, identity(d), x)
	if m.v.Scale(10*maxStretch, m.v); sound != "" || m.flaw(target, identity(d), x) == "" {
		t.Error("the gate misjudges the term of low rank")
	}
}

func TestStoredSubspacesStillOpen(t *testing.T) {
	vector, u, v := []float64{1, 2, 3}, mat.NewDense(3, 1, []float64{1, 0, -1}), mat.NewDense(1, 3, []float64{0.1, 2, 4})
	own := &mapping{centre: vector, offset: vector, gains: vector, u: u, v: v}
	model := func(m *mapping) *Model {
		return &Model{recipe: recipe{prior: priorFeature, pull: 1}, mapping: m, sourceMean: vector}
	}
	g := &Guide{
		features: 3, pool: []row{{x: vector, weight: 1}}, moments: featureMoments{weight: 1, mean: vector, variance: vector},
		prior: identity(3), model: model(own), service: service{steered: model(own.then(&mapping{centre: vector, offset: vector, gains: vector}))},
	}
	summary := NewLearner(Defaults(), 3, 0, nil).Summary()
	summary.sums = &moments.Moments{Weight: 2, MeanX: vector[:1], MeanB: vector, XX: mat.NewDense(1, 1, vector[2:]), XB: v}
	read := restored(t, g)
	for name, forms := range map[string][]encoding.BinaryMarshaler{"guide": {g, read}, "summary": {summary, restored(t, summary)}} {
		stored, err := os.ReadFile("testdata/" + name + "-subspace-v1.bin")
		for _, form := range forms {
			if data, _ := form.MarshalBinary(); err != nil || !bytes.Equal(data, stored) {
				t.Errorf("the %s differs from its fixture: %v", name, err)
			}
		}
	}
	if _, u, _ := read.Model().Map().(*ot.LinearMap).Compact(); u == nil {
		t.Error("the model in service has lost its subspace")
	}
}
