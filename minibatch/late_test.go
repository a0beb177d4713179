package minibatch_test

import (
	"bytes"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// lateStream has its features in another order than the target, which only labels can undo.
type lateStream struct {
	*world
	t       *testing.T
	driver  minibatch.Driver
	learner *minibatch.Learner
	rows    minibatch.Rows
}

func newLateStream(t *testing.T) *lateStream {
	s := &lateStream{world: newWorldOf(5, 4, 8, 2), t: t, learner: minibatch.NewLearner(minibatch.Defaults(), 8, 0, nil)}
	s.driver = minibatch.Driver{Settings: minibatch.Defaults(), Reference: minibatch.NewReference(minibatch.Defaults(), 8)}
	s.driver.Reference.Add(s.draw(600))
	s.rows = s.draw(600)
	for i := range 600 {
		slices.Reverse(s.rows.X.RawRowView(i))
	}
	s.learner.Admit(bare(s.rows))
	s.refit()
	s.learner.Admit(bare(s.rows))
	s.refit()
	return s
}

// refit passes the summary and the guide through their stored forms.
func (s *lateStream) refit() minibatch.Report {
	summary := new(minibatch.Summary)
	if err := summary.UnmarshalBinary(must(must(s.driver.Summarise(s.t.Context(), s.learner)).MarshalBinary())); err != nil {
		s.t.Fatal(err)
	}
	report := must(s.driver.Refit(s.t.Context(), map[int]*minibatch.Summary{0: summary}))
	s.driver.Guide = opened(s.t, must(s.driver.Guide.MarshalBinary()))
	return report
}

func (s *lateStream) some(n int) minibatch.Rows {
	return minibatch.Rows{X: mat.DenseCopyOf(s.rows.X.Slice(0, n, 0, 8)), Labels: slices.Clone(s.rows.Labels[:n])}
}

func (s *lateStream) score() float64 { return s.accuracyUnder(s.driver.Guide.Model(), s.rows) }

func (s *lateStream) fields() []byte {
	_, fields, err := s.driver.Guide.MarshalParts()
	if err != nil {
		s.t.Fatal(err)
	}
	return fields
}

func TestLateLabelsCountOnceAndCorrectionsReplaceThem(t *testing.T) {
	t.Parallel()
	s := newLateStream(t)
	wrong := s.some(60)
	wrong.Labels = rehearsal.Take(s.rows, s.rng.Perm(60)).Labels
	s.learner.Label(wrong, nil)
	if s.refit(); s.score() > 70 {
		t.Fatalf("accuracy is %.2f without true labels", s.score())
	}
	s.learner.Label(s.some(60), slices.Repeat([]int64{500}, 60))
	if s.refit(); s.score() < 90 {
		t.Errorf("accuracy is %.2f after the corrections, with no new row", s.score())
	}
	before := s.fields()
	s.learner.Label(s.some(60), nil)
	if s.refit(); !bytes.Equal(before, s.fields()) || s.learner.Summary().LateLabels() != 180 {
		t.Errorf("repeats changed the guide, or were not counted: %d", s.learner.Summary().LateLabels())
	}
	s.learner.Label(bare(s.some(60)), nil)
	if s.refit(); len(s.fields()) > len(before)-60*8*4 {
		t.Errorf("withdrawn labels stay in the guide: %d bytes of %d", len(s.fields()), len(before))
	}
}

func TestABurstOfLateLabelsIsSampledAndLearned(t *testing.T) {
	t.Parallel()
	s := newLateStream(t)
	byClass := s.rng.Perm(600)
	slices.SortStableFunc(byClass, func(a, b int) int { return int(s.rows.Labels[a][0]) - int(s.rows.Labels[b][0]) })
	s.learner.Label(rehearsal.Take(s.rows, byClass), nil)
	if s.refit(); s.score() < 90 {
		t.Errorf("accuracy is %.2f", s.score())
	}
}

func TestLateLabelsOfSensorsThatHaveSinceChangedAreDropped(t *testing.T) {
	t.Parallel()
	s := newLateStream(t)
	changed := s.draw(600)
	changed.X.Apply(func(_, f int, v float64) float64 { return 3*v + float64(20*f) }, changed.X)
	if s.learner.Admit(bare(changed)); !s.refit().Abrupt {
		t.Fatal("no abrupt change")
	}
	before := s.fields()
	s.learner.Label(s.some(60), slices.Repeat([]int64{1000}, 60))
	if s.refit(); !bytes.Equal(before, s.fields()) {
		t.Error("labels from before the change were taken in")
	}
}

func TestRowsWithEqualValuesKeepTheirOwnLateLabels(t *testing.T) {
	t.Parallel()
	s := newLateStream(t)
	sizes := []int{len(s.fields())}
	for _, id := range []string{"a", "b", "a"} {
		rows := s.some(1)
		rows.IDs = []string{id}
		s.learner.Label(rows, nil)
		s.refit()
		sizes = append(sizes, len(s.fields()))
	}
	if sizes[2]-sizes[1] < 8*8 || sizes[3] != sizes[2] {
		t.Errorf("two rows and a repeat make the guide %v bytes", sizes)
	}
}
