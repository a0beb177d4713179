package keyed

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

// A fitter is the working state of one refit of a key.
type fitter struct {
	t          *Target
	k          *Key
	population *population
	shared     ot.Map
	sharedCopy func() *keymap.Map // nil where the shared map has no form as a key's

	// x holds the raw rows that have no bad value, and rows the same in standard space.
	x      *mat.Dense
	rows   sample
	labels []string
	// recent lists those of the window's rows that are among them.
	recent []int
	// They are worth effective independent ones.
	inflation, effective float64
	// stuck is set if a feature that varies in the target does not in the rows, and atCode if it is also far off.
	stuck, atCode bool
}

// newFitter returns nil if the rows are not fit to learn from.
func (t *Table) newFitter(target *Target, shared ot.Map, k *Key, recent *mat.Dense) *fitter {
	x, labels := withLabelled(recent, &k.labelled)
	z := target.standardise(mat.DenseCopyOf(x))
	sound := target.reference.Sound(target.settings.Learn, x)
	if count(x) < judgedRows/2 {
		sound = vec.Where(count(x), func(i int) bool { return floats.Norm(z.RawRowView(i), math.Inf(1)) < farOff })
	}
	if len(sound) < firstRows/2 {
		return nil
	}
	f := &fitter{t: target, k: k, population: &t.population, shared: shared, x: vec.PickRows(x, sound)}
	f.labels, f.sharedCopy = vec.Pick(labels, sound), func() *keymap.Map { return t.copyOf(shared) }
	f.rows = sample{z, target.classesOf(labels)}.pick(sound)
	for _, i := range sound {
		if at := i - (count(x) - count(recent)); at >= 0 {
			f.recent = append(f.recent, at)
		}
	}
	f.inflation = target.inflation(f.rows.z)
	f.effective = float64(len(sound)) / f.inflation
	means, variances := columnMoments(f.rows.z)
	for j, variance := range variances {
		stuck := variance <= minVariance && target.variance[j] > minVariance
		if f.stuck = f.stuck || stuck; stuck && math.Abs(means[j]) > farOff {
			// The feature is fitted as if it read the target's mean, so its code stays far off.
			f.atCode = true
			f.x.SetCol(j, slices.Repeat(target.mean[j:j+1], len(sound)))
			f.rows.z.SetCol(j, make([]float64, len(sound)))
		}
	}
	return f
}

// withLabelled returns the recent rows, after those labelled rows that are not among them, and each row's label.
func withLabelled(recent *mat.Dense, labelled *window) (*mat.Dense, []string) {
	n, d := recent.Dims()
	labels := make([]string, n)
	var older []float64
	var olderLabels []string
	for i, x := range slices.Collect(slices.Chunk(labelled.appendRaw(nil), d)) {
		if same := vec.Where(n, func(j int) bool { return labels[j] == "" && slices.Equal(x, recent.RawRowView(j)) }); same != nil {
			labels[same[0]] = labelled.labels[i]
		} else {
			older, olderLabels = append(older, x...), append(olderLabels, labelled.labels[i])
		}
	}
	return mat.NewDense(n+len(olderLabels), d, append(older, recent.RawMatrix().Data...)), append(olderLabels, labels...)
}
