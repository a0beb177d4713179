package minibatch

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
)

const (
	// classRows is how many rows of each class are kept, however rare it is.
	classRows = 8
	// maxClasses bounds the classes that get those rows. A target with more has its labels ignored.
	maxClasses = 256
)

// Reference is a bounded sample of the target: a fair one, and a few more rows
// of each rare class. While nobody changes it, it is safe for concurrent use.
type Reference struct {
	features int
	seed     uint64
	halfLife float64
	seen     int64
	fair     []row            // by rank
	classes  map[string][]row // each by rank

	mu     sync.Mutex
	cached *target
}

// NewReference returns the sample of a target that has no rows yet.
func NewReference(s Settings, features int) *Reference {
	return &Reference{features: features, seed: uint64(s.Seed), halfLife: float64(s.TargetHalfLife), classes: map[string][]row{}}
}

// Rows returns the number of rows added so far.
func (r *Reference) Rows() int64 { return r.seen }

// Features returns the number of features.
func (r *Reference) Features() int { return r.features }

func (r *Reference) capacity() int {
	if r.features > 512 {
		return max(256, 1<<20/r.features)
	}
	return min(max(1<<17/r.features, 2048), 8192)
}

// Add takes in target rows, copying those that it keeps. It panics if the shapes disagree.
func (r *Reference) Add(rows Rows) {
	rows.mustHave(r.features)
	r.cached = nil
	classLimit := min(maxClasses, r.capacity()/classRows/2)
	for i := range rows.count() {
		r.seen++
		next := row{
			label: rows.label(i), key: shortened(rows.Keys, i), time: float64(r.seen), weight: 1,
			priority: math.Log(-math.Log(uniform(hash(r.seed, uint64(r.seen))))),
		}
		offer := func(sample []row, limit int) []row {
			if len(sample) >= limit && next.rank(r.halfLife) >= sample[len(sample)-1].rank(r.halfLife) {
				return sample
			}
			if next.x == nil {
				next.x = slices.Clone(rows.X.RawRowView(i))
			}
			at, _ := slices.BinarySearchFunc(sample, next.rank(r.halfLife), func(kept row, rank float64) int {
				return cmp.Compare(kept.rank(r.halfLife), rank)
			})
			return first(slices.Insert(sample, at, next), limit)
		}
		r.fair = offer(r.fair, r.capacity())
		kept, known := r.classes[next.label]
		if hasRoom := known || len(r.classes) < classLimit; next.label != "" && hasRoom {
			r.classes[next.label] = offer(kept, classRows)
		}
	}
}

// Clone returns a copy that Add on either leaves alone.
func (r *Reference) Clone() *Reference {
	c := &Reference{
		features: r.features, seed: r.seed, halfLife: r.halfLife, seen: r.seen,
		fair: slices.Clone(r.fair), classes: make(map[string][]row, len(r.classes)),
	}
	for label, rows := range r.classes {
		c.classes[label] = slices.Clone(rows)
	}
	return c
}

// SetHalfLife makes r follow a new Settings.TargetHalfLife, since a stored reference
// keeps the one that it was made with. The rows that r holds are ranked again, and
// Add replaces them at the new rate. Like Add, it is not safe for concurrent use.
func (r *Reference) SetHalfLife(rows int) {
	r.halfLife, r.cached = float64(rows), nil
	byRank := func(a, b row) int { return cmp.Compare(a.rank(r.halfLife), b.rank(r.halfLife)) }
	slices.SortStableFunc(r.fair, byRank)
	for _, kept := range r.classes {
		slices.SortStableFunc(kept, byRank)
	}
}

// rare returns the rows kept for their class that are not among the n fair rows of lowest rank.
func (r *Reference) rare(n int) []row {
	fair := first(r.fair, n)
	threshold := fair[len(fair)-1].rank(r.halfLife)
	var rows []row
	for _, label := range slices.Sorted(maps.Keys(r.classes)) {
		rows = append(rows, filter(r.classes[label], func(kept row) bool {
			return kept.rank(r.halfLife) > threshold && float64(r.seen)-kept.time < 8*r.halfLife
		})...)
	}
	return rows
}

// target returns the sample made ready for use. There must be at least one row.
func (r *Reference) target(s Settings) *target {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cached == nil || r.cached.scale != s.Scale || r.cached.numeric != s.Response {
		r.cached = newTarget(r, s)
	}
	return r.cached
}
