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
	recent, labelled tray

	// sums pair source rows with where transport sends them, faded to the fleet's
	// clock. They are nil until a split is coupled, and merge only within an epoch.
	sums  *moments.Moments
	epoch uint64
	clock int64
}

// Counts returns how many rows were admitted and, of those, how many have been
// through a split and how many never will. They do not fade.
func (s *Summary) Counts() (admitted, learned, skipped int64) {
	return s.admitted, s.learned, s.skipped
}

// Features returns the number of features.
func (s *Summary) Features() int { return s.features }

func (s *Summary) snapshot() Summary {
	c := *s
	c.recent.rows, c.labelled.rows = slices.Clone(s.recent.rows), slices.Clone(s.labelled.rows)
	return c
}

// trayKeeps is how many rows a tray keeps after a guide has taken them in, so
// that a fleet whose guide is reset has something to start from.
const trayKeeps = 32

// tray is a bounded sample, in order of arrival, of the rows whose luck is under the bar.
type tray struct {
	rows []row
	bar  float64
}

func (t *tray) add(r row, limit int) {
	r.weight = 1 / t.bar
	t.rows = append(t.rows, r)
	for len(t.rows) > limit {
		t.bar *= 0.9
		t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return r.luck >= t.bar })
		for i := range t.rows {
			t.rows[i].weight = max(t.rows[i].weight, 1/t.bar)
		}
	}
}

// after returns the rows that came after the given one.
func (t *tray) after(number float64) []row {
	at, _ := slices.BinarySearchFunc(t.rows, number, func(r row, number float64) int {
		if r.time <= number {
			return -1
		}
		return 1
	})
	return t.rows[at:]
}

// drop forgets rows up to the given one.
func (t *tray) drop(number float64) {
	if surplus := len(t.rows) - max(len(t.after(number)), trayKeeps); surplus > 0 {
		t.rows, t.bar = slices.Delete(t.rows, 0, surplus), 1
	}
}
