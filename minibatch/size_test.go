package minibatch

import (
	"encoding"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
)

func TestFullFormsStayUnder16MB(t *testing.T) {
	if testing.Short() {
		t.Skip("a heavy numerical test")
	}
	t.Parallel()
	for _, d := range []int{16, 128, 768} {
		s, rng := Defaults(), newRand(1)
		noise := func(n int) *mat.Dense {
			m := mat.NewDense(n, d, nil)
			m.Apply(func(int, int, float64) float64 { return rng.Float64() }, m)
			return m
		}
		rows := Rows{X: noise(s.poolRows(d) * 9 / 8)}
		for range rows.count() {
			rows.Labels = append(rows.Labels, "a class")
		}
		ref, learner := NewReference(s, d), NewLearner(s, d, 0, nil)
		for range 8 {
			ref.Add(rows)
		}
		learner.Admit(rows)
		summary := learner.Summary()
		summary.sums = moments.New(d, d)
		summary.sums.Add(noise(4), noise(4), nil)

		dense := &mapping{centre: noise(1).RawRowView(0), offset: noise(1).RawRowView(0), matrix: noise(d)}
		g := &Guide{features: d, seen: map[int]int64{}, prior: identity(d), model: &Model{recipe: identityRecipe, mapping: dense, sourceMean: dense.centre}}
		fresh, labelled := g.collect(map[int]*Summary{0: summary}, true)
		(&refitter{s: s, t: ref.target(s), g: g}).absorb(fresh, labelled, 0)
		g.hold = &hold{rows: last(g.pool, s.holdRows(d)), correction: identity(d)}
		for name, form := range map[string]encoding.BinaryMarshaler{"reference": ref, "summary": summary, "guide": g} {
			data, err := form.MarshalBinary()
			if t.Logf("%d features: the %s takes %.2f MB", d, name, float64(len(data))/1e6); err != nil || len(data) > 16e6 {
				t.Errorf("that is too large, or failed: %v", err)
			}
		}
	}
}
