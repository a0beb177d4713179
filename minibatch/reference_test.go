package minibatch_test

import (
	"bytes"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

func TestAStoredReferenceTakesANewHalfLife(t *testing.T) {
	t.Parallel()
	const features = 64
	rng, s := seeded(27), zScoreSettings()
	blob := rehearsal.NewBlobs(1, features, 0, rng)
	before := minibatch.NewReference(s, features)
	before.Add(blob.Draw(10000, rng))
	st := state{settings: s, ref: new(minibatch.Reference), learner: minibatch.NewLearner(s, features, 0, nil)}
	if err := st.ref.UnmarshalBinary(encoded(t, before)); err != nil {
		t.Fatal(err)
	}

	st.ref.SetHalfLife(64)
	moved := blob.Draw(3000, rng)
	moved.X.Apply(func(_, _ int, v float64) float64 { return v + 2 }, moved.X)
	st.ref.Add(moved)

	source := blob.Draw(500, rng)
	st.learner.Admit(source)
	guide, _ := st.refit(t, map[int]*minibatch.Summary{0: st.learner.Summary()})
	if got := mat.Sum(rehearsal.Mapped(guide.Model().Map(), source).X) / (500 * features); math.Abs(got-2) > 0.1 {
		t.Errorf("rows are mapped to a mean of %.2f, and the target has moved to 2", got)
	}
}

func TestANewHalfLifeOrdersASampleAsIfItHadAlwaysHeld(t *testing.T) {
	t.Parallel()
	// So few rows are all kept, and each class's too.
	rng, s := seeded(28), minibatch.Defaults()
	rows := rehearsal.NewBlobs(2, 2, 1, rng).Draw(8, rng)
	changed := minibatch.NewReference(s, 2)
	s.TargetHalfLife = 8
	always := minibatch.NewReference(s, 2)
	changed.Add(rows)
	always.Add(rows)
	if changed.SetHalfLife(8); !bytes.Equal(encoded(t, changed), encoded(t, always)) {
		t.Error("the two references differ")
	}
}
