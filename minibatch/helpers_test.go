package minibatch_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// world is some Gaussian classes, a target drawn from them and a classifier frozen on it.
type world struct {
	rng    *rand.Rand
	blobs  rehearsal.Blobs
	target minibatch.Rows
	frozen *baseline.Classifier
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// newWorld has six classes in 16 features, which overlap a little.
func newWorld(seed uint64) *world { return newWorldOf(seed, 6, 16, 1.5) }

func newWorldOf(seed uint64, classes, features int, apart float64) *world {
	w := &world{rng: seeded(seed)}
	w.blobs = rehearsal.NewBlobs(classes, features, apart, w.rng)
	w.target = w.draw(1000)
	w.frozen = baseline.NewClassifier(w.target.X, w.target.Labels)
	return w
}

func (w *world) draw(n int) minibatch.Rows { return w.blobs.Draw(n, w.rng) }

func (w *world) drawClass(class, n int) minibatch.Rows {
	centre := w.blobs.Centres.RawRowView(class)
	rows := rehearsal.Blobs{Centres: mat.NewDense(1, len(centre), centre)}.Draw(n, w.rng)
	return minibatch.Rows{X: rows.X, Labels: slices.Repeat([]string{strconv.Itoa(class)}, n)}
}

func (w *world) accuracy(rows minibatch.Rows) float64 {
	correct, scored := w.frozen.Score(rows.X, rows.Labels)
	return 100 * float64(correct) / float64(scored)
}

func (w *world) accuracyUnder(m *minibatch.Model, rows minibatch.Rows) float64 {
	return w.accuracy(rehearsal.Mapped(m.Map(), rows))
}

func (w *world) fleet(partitions int) *rehearsal.Fleet {
	return &rehearsal.Fleet{Settings: minibatch.Defaults(), Target: w.target, Partitions: partitions}
}

func zScoreSettings() minibatch.Settings {
	s := minibatch.Defaults()
	s.Prior, s.Pull = "feature", math.Inf(1)
	return s
}

func bare(rows minibatch.Rows) minibatch.Rows { return minibatch.Rows{X: rows.X} }

func feed(t testing.TB, f *rehearsal.Fleet, rows minibatch.Rows) *mat.Dense {
	t.Helper()
	mapped, err := f.Feed(t.Context(), rows)
	if err != nil {
		t.Fatal(err)
	}
	return mapped
}

func fit(t testing.TB, s minibatch.Settings, source, target minibatch.Rows) (*minibatch.Model, minibatch.Report) {
	t.Helper()
	model, report, err := minibatch.Fit(t.Context(), s, source, target)
	if err != nil {
		t.Fatal(err)
	}
	return model, report
}

func noticedAbrupt(reports []minibatch.Report) bool {
	return slices.ContainsFunc(reports, func(r minibatch.Report) bool { return r.Abrupt })
}

// heavy marks a numerical test that is too slow under the race detector.
func heavy(t *testing.T) {
	if testing.Short() {
		t.Skip("a heavy numerical test")
	}
	t.Parallel()
}
