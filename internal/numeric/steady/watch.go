package steady

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// A Watch follows one stream of rows, such as a partition's. Its zero value is ready for Remember. It can be stored with gob.
type Watch struct {
	// Recent holds the last rows that were learned from, one after another.
	Recent []float64
	// Baseline is that of the last Start, and Own says that it was taken from Recent.
	Baseline *Baseline
	Own      bool
	Windows  [len(halfLives)]Window
	// Open holds the statistics of the OpenRows that are not yet tested.
	Open     []float64
	OpenRows int
}

// A Window is a fading sum of rows' statistics, less the baseline's means.
type Window struct {
	Sums []float64
	// Weight and Squares are the sums of the rows' weights and of their squares.
	Weight, Squares float64
}

// Remember notes finite rows that the learner is given.
func (w *Watch) Remember(x *mat.Dense) {
	n, d := x.Dims()
	most := min(recentRows, recentValues/d)
	if n >= most {
		w.Recent = w.Recent[:0] // all are replaced, so their memory serves again
	}
	for i := max(0, n-most); i < n && most >= LeastRows; i++ {
		w.Recent = append(w.Recent, x.RawRowView(i)...)
	}
	w.Recent = w.Recent[max(0, len(w.Recent)-most*d):]
}

// Start begins to compare rows of d features with those that were remembered, since one stream need not be a fair sample of
// all that the learner has had. If they are too few, it takes the learner's baseline, which may be nil: then no row is steady.
func (w *Watch) Start(d int, learners func() *Baseline) {
	*w = Watch{Recent: w.Recent, Own: len(w.Recent) >= LeastRows*d, Open: make([]float64, statistics*d)}
	if w.Own {
		w.Baseline = NewBaseline(mat.NewDense(len(w.Recent)/d, d, w.Recent))
	} else {
		w.Baseline = learners()
	}
	for k := range w.Windows {
		w.Windows[k].Sums = make([]float64, statistics*d)
	}
}

// Add takes in the next finite rows. If they show a change, it returns how many of them it took to see that, and the watch must be started again.
// The last few are tested only by a later Add, or by Changed.
func (w *Watch) Add(x *mat.Dense) (rows int, changed bool) {
	if w.Baseline == nil {
		return 0, true
	}
	for n := x.RawMatrix().Rows; rows < n; {
		taken := min(n-rows, testedRows-w.OpenRows)
		w.Baseline.tally(w.Open, x, rows, rows+taken)
		if rows, w.OpenRows = rows+taken, w.OpenRows+taken; w.OpenRows == testedRows && w.Changed() {
			return rows, true
		}
	}
	return rows, false
}

// Changed reports whether the rows that Add has not yet tested show a change.
func (w *Watch) Changed() (changed bool) {
	if w.OpenRows == 0 {
		return false
	}
	n := float64(w.OpenRows)
	simd.AddScaled(w.Open, -n, w.Baseline.Means)
	for k := range w.Windows {
		window, kept := &w.Windows[k], math.Exp2(-n/halfLives[k])
		floats.Scale(kept, window.Sums)
		floats.Add(window.Sums, w.Open)
		window.Weight, window.Squares = kept*window.Weight+n, kept*kept*window.Squares+n
		changed = changed || w.Baseline.rejects(window)
	}
	clear(w.Open)
	if w.OpenRows = 0; changed && w.Own {
		w.Recent = nil
	}
	return changed
}

func (b *Baseline) rejects(w *Window) bool {
	const bound = simd.TallyBound
	d := len(b.Centre)
	largest := math.Sqrt(2 * math.Log(float64(statistics*d)))
	later, earlier := largest+windowMargin, largest+baselineMargin
	allowed := later*later*w.Squares + earlier*earlier*w.Weight*w.Weight/b.Rows
	for kind, most := range [statistics]float64{bound, bound, bound * bound, 1} {
		// The baseline may have missed a few such rows too.
		rare, variances := rareEvents*most*(1+w.Weight/b.Rows/2), b.Variances[kind*d:][:d]
		for f, sum := range w.Sums[kind*d:][:d] {
			if !(sum*sum <= allowed*variances[f]+rare*rare) {
				return true
			}
		}
	}
	return false
}

// Alike reports whether some later rows pass the test against some earlier ones.
func Alike(earlier, later *mat.Dense) bool {
	var w Watch
	w.Start(earlier.RawMatrix().Cols, func() *Baseline { return NewBaseline(earlier) })
	_, changed := w.Add(later)
	return !changed && !w.Changed()
}
