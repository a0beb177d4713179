package paired

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

const (
	// leastWitnesses is how many pairs it takes to doubt another: fewer may agree by chance.
	leastWitnesses = 5
	// The pairs that fit worst are set aside while all are judged, so that they cannot hide each other:
	// this share of them, and at least two, since two swapped names spoil two pairs.
	suspectShare, leastSuspects = 0.25, 2
	// concentrationSteps bounds how often the suspects are chosen anew.
	concentrationSteps = 3
	// outlierRatio is an outlier's least error, in median errors. For Gaussian noise in one feature it is 3.4 deviations.
	outlierRatio = 5
	// outlierSpread is its least error, in median distances of the targets from their mean. A smaller
	// one is no other sample's reading, however precise the instruments are.
	outlierSpread = 0.5
)

// An Outlier is a pair whose two rows seem to be of different samples.
type Outlier struct {
	Pair int
	// Ratio is its error over the median pair's. Nearest is a pair whose target its source fits better.
	Ratio   float64
	Nearest int
}

// findOutliers returns the outliers, given the fit to all pairs, and the other pairs.
func findOutliers(ctx context.Context, x, y *mat.Dense, u Unpaired, fit choice) (outliers []Outlier, kept []int, err error) {
	n, _ := x.Dims()
	trusted := max(leastWitnesses, n-max(leastSuspects, int(suspectShare*float64(n))))
	if trusted >= n {
		return nil, nil, nil
	}
	// These are the concentration steps of least trimmed squares (Rousseeuw and Van Driessen, 2006).
	errors := fit.errors()
	view, lengths, width := clearest(fit, errors)
	var witnesses []int
	for range concentrationSteps {
		order := make([]int, n)
		floats.Argsort(slices.Clone(lengths), order)
		if slices.Sort(order[:trusted]); slices.Equal(order[:trusted], witnesses) {
			break
		}
		witnesses = order[:trusted]
		if fit, err = choose(ctx, vec.PickRows(x, witnesses), vec.PickRows(y, witnesses), u); err != nil {
			return nil, nil, err
		}
		// No pair's error comes from a map that has seen it.
		errors = misses(fit.mapping, x, y)
		theirs := fit.errors()
		for k, i := range witnesses {
			errors.SetRow(i, theirs.RawRowView(k))
		}
		if view, lengths, width = clearest(fit, errors); n > judgedPairs {
			break // among so many, a few of the suspects change at every step, to no effect
		}
	}
	usual := median(lengths)
	limit := max(outlierRatio*usual, outlierSpread*width)
	about, _ := centred(y)
	targets, gaps, others := view.embed(about), view.embed(errors), spread(n, judgedPairs)
	image := make([]float64, targets.RawMatrix().Cols)
	for i, length := range lengths {
		// A standard far beyond the others has a large error too, and is the one that shows a gain. Its image stays nearest to its own target.
		nearest := i
		if length > limit {
			floats.SubTo(image, targets.RawRowView(i), gaps.RawRowView(i))
			least := length
			for _, j := range others {
				if distance := floats.Distance(image, targets.RawRowView(j), 2); distance < least {
					nearest, least = j, distance
				}
			}
		}
		if nearest == i {
			kept = append(kept, i)
		} else {
			outliers = append(outliers, Outlier{Pair: i, Ratio: length / usual, Nearest: nearest})
		}
	}
	slices.SortStableFunc(outliers, func(a, b Outlier) int { return cmp.Compare(lengths[b.Pair], lengths[a.Pair]) })
	return outliers, kept, nil
}

// clearest returns the metric in which the errors are smallest beside the spread of the targets, with their
// lengths and that spread. For spectra it is the model's; for sensors, whose small directions are noise, the plain one.
func clearest(fit choice, errors *mat.Dense) (view *metric, lengths []float64, width float64) {
	for _, m := range []*metric{fit.metric, fit.metric.plain()} {
		if l, w := m.lengths(errors), median(m.lengths(fit.ridge.y)); view == nil || median(l)*width < median(lengths)*w {
			view, lengths, width = m, l, w
		}
	}
	return view, lengths, width
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
