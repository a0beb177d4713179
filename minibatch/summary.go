package minibatch

import (
	"slices"

	"github.com/otstream/otstream/internal/numeric/moments"
)

// Summary is the immutable state of one partition's learner, in raw units. It
// is absolute, so reading one twice or missing one does no harm.
type Summary struct {
	features                   int
	admitted, learned, skipped int64

	// recent and labelled sample the rows that no guide is known to have taken in.
	recent, labelled thresholdSample

	// sums pair source rows with where transport sends them, faded to the fleet's
	// clock. They are nil until a split is coupled, and merge only within an epoch.
	sums  *moments.Moments
	epoch uint64
	clock int64

	// late samples those of the lateLabels that no guide is known to have taken in.
	late       []lateLabel
	lateLabels int64
}

// Counts returns how many rows were admitted and, of those, how many have been
// through a split and how many never will. They do not fade.
func (s *Summary) Counts() (admitted, learned, skipped int64) {
	return s.admitted, s.learned, s.skipped
}

// Features returns the number of features.
func (s *Summary) Features() int { return s.features }

// hasSums reports whether s has sums of the given epoch, over that many inputs.
func (s *Summary) hasSums(epoch uint64, inputs int) bool {
	return s.sums != nil && s.epoch == epoch && len(s.sums.MeanX) == inputs
}

func (s *Summary) snapshot() Summary {
	c := *s
	c.recent.rows, c.labelled.rows = slices.Clone(s.recent.rows), slices.Clone(s.labelled.rows)
	c.late = slices.Clone(s.late)
	return c
}

// keptAfterDrop is how many rows a sample keeps after a guide has taken them in, so
// that a fleet whose guide is reset has something to start from.
const keptAfterDrop = 32

// thresholdSample is a bounded sample, in order of arrival, of the rows whose
// priority is under a threshold. The threshold falls whenever the sample is full.
type thresholdSample struct {
	rows      []row
	threshold float64
}

func (t *thresholdSample) add(r row, limit int) {
	r.weight = 1 / t.threshold
	t.rows = append(t.rows, r)
	for len(t.rows) > limit {
		t.threshold *= 0.9
		t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return r.priority >= t.threshold })
		for i := range t.rows {
			t.rows[i].weight = max(t.rows[i].weight, 1/t.threshold)
		}
	}
}

// after returns the rows that came after the given one.
func (t *thresholdSample) after(number float64) []row {
	at, _ := slices.BinarySearchFunc(t.rows, number, func(r row, number float64) int {
		if r.time <= number {
			return -1
		}
		return 1
	})
	return t.rows[at:]
}

// drop forgets rows up to the given one.
func (t *thresholdSample) drop(number float64) {
	if surplus := len(t.rows) - max(len(t.after(number)), keptAfterDrop); surplus > 0 {
		t.rows, t.threshold = slices.Delete(t.rows, 0, surplus), 1
	}
}
