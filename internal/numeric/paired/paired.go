// Package paired fits an affine map to samples that were measured on two instruments.
//
// It is direct standardisation (Wang, Veltkamp and Kowalski, 1991) by ridge regression:
//
//	T(x) = (x − x̄)·L + ȳ,  L = argmin Σ ‖T(xᵢ) − yᵢ‖² + pull·n·‖S·(L − prior)‖²
//
// S holds the source's standard deviations. Leave-one-out chooses the prior and the pull.
//
// The map is direct standardisation by ridge regression, shrunk toward a prior with a strength, pull, which is +Inf for
// the prior alone. The priors are the identity, one gain, a gain per feature, and zero. Above 4,096 features there is
// only the identity.
//
// Leave-one-out scores each prior at 18 pulls. A mean offset stays unless it is two standard errors worse than the best.
// Otherwise the simplest map within one standard error is taken. Errors are measured as a ridge regression on the target
// would feel them, since a calibration reads the small directions of a spectrum, and plain distance sees only its
// baseline.
//
// # Unpaired rows
//
// With 32 or more on the target's side, such as the calibration set, they give the directions and the scale in which
// errors are measured.
//
// With that many on both sides, and twice as many as the features (of which there may be 1,024), they give two more
// priors: their Gaussian map, and the map that plain fit would learn. These are right only if both sides sample one
// population. So each is used only if it predicts the pairs better than an offset does, and then beats all the other
// priors by a standard error.
package paired

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

const (
	// LeastPairs leaves two pairs to take a gain from when one is left out.
	LeastPairs = 3
	// judgedPairs bounds the pairs that are left out in turn to compare candidates. Each is left out of a fit to all.
	judgedPairs = 512
	// The pulls go down from the number of features, where the ridge has under one degree of
	// freedom, in half decades. The last is as small as the rounding of a Gram matrix allows.
	pullSteps = 17
	// A candidate gives way to the best one if it is so many standard errors worse: the
	// one-standard-error rule. The offset alone needs two, as the best of many is flattered by chance.
	standardErrors, offsetStandardErrors = 1, 2
)

// Unpaired is what is known besides the pairs. It may be empty.
type Unpaired struct {
	// Target holds more of the target's rows, which show the directions that matter to a model of them.
	Target *mat.Dense
	// Priors are more maps to shrink toward. They must owe nothing to the pairs.
	Priors []Prior
}

// A Prior is a map, and what to call it.
type Prior struct {
	Name string
	Map  *ot.LinearMap
}

// Result is a map, and the evidence for it.
type Result struct {
	Map *ot.LinearMap
	// Prior names what the map is shrunk toward. Pull is +Inf for the prior alone.
	Prior string
	Pull  float64
	// These are root mean square errors over the pairs that were kept, in the target's standard
	// deviations. By leave-one-out: the map's, an offset's, and that of ignoring the source's rows.
	Error, OffsetError, MeanError float64
	// RawError is that of no correction.
	RawError float64
	// Outliers are the pairs that were left out, the worst first.
	Outliers []Outlier
}

// Fit maps each row of x onto the same row of y. With n pairs of d features, and
// r the smaller of the two, it takes O(n·d·r) time.
func Fit(ctx context.Context, x, y *mat.Dense, u Unpaired) (Result, error) {
	if n, _ := x.Dims(); n < LeastPairs {
		return Result{}, fmt.Errorf("a paired fit needs at least %d pairs, and has %d", LeastPairs, n)
	}
	fit, err := choose(ctx, x, y, u)
	if err != nil {
		return Result{}, err
	}
	outliers, kept, err := findOutliers(ctx, x, y, u, fit)
	if err == nil && outliers != nil {
		x, y = vec.PickRows(x, kept), vec.PickRows(y, kept)
		fit, err = choose(ctx, x, y, u)
	}
	if err != nil {
		return Result{}, err
	}
	var raw mat.Dense
	raw.Sub(y, x)
	offset := fit.ridge.leaveOut(fit.ridge.all(), math.Inf(1))
	return Result{
		Map: fit.mapping, Prior: fit.prior.name, Pull: fit.pull, Outliers: outliers,
		Error: fit.metric.rms(fit.errors()), OffsetError: fit.metric.rms(offset.errors(identity())),
		MeanError: fit.metric.rms(offset.y), RawError: fit.metric.rms(&raw),
	}, nil
}

// A candidate is a prior and a pull, with its loss on each judged pair.
type candidate struct {
	prior  prior
	pull   float64
	losses []float64
}

func (c candidate) loss() float64 { return stat.Mean(c.losses, nil) }

// within reports whether c is at most z standard errors worse than best.
func (c candidate) within(z float64, best candidate) bool {
	excess, deviation := stat.MeanStdDev(floats.SubTo(make([]float64, len(c.losses)), c.losses, best.losses), nil)
	return excess <= z*stat.StdErr(deviation, float64(len(c.losses)))
}

// A choice is the candidate that leave-one-out chose, fitted to all pairs.
type choice struct {
	candidate
	ridge   *ridge
	metric  *metric
	mapping *ot.LinearMap
}

// errors returns each pair's target less its image under the map of the other pairs.
func (c choice) errors() *mat.Dense { return c.ridge.leaveOut(c.ridge.all(), c.pull).errors(c.prior) }

// misses returns y − T(x).
func misses(t ot.Map, x, y *mat.Dense) *mat.Dense {
	out := mat.DenseCopyOf(x)
	t.ApplyTo(out, out)
	out.Sub(y, out)
	return out
}

// choose takes the simplest candidate that is not clearly worse than the best.
func choose(ctx context.Context, x, y *mat.Dense, u Unpaired) (c choice, err error) {
	if c.ridge, err = newRidge(x, y); err != nil {
		return c, err
	}
	if c.metric, err = newMetric(y, u.Target); err != nil {
		return c, err
	}
	n, d := x.Dims()
	priors := c.ridge.ownPriors()
	own := len(priors)
	judged := spread(n, judgedPairs)
	// A map between two different populations misses the pairs. Even a few of them show that, while the map has its own offset.
	offsetError := c.metric.rms(c.ridge.leaveOut(judged, math.Inf(1)).errors(identity()))
	for _, p := range u.Priors {
		if c.metric.rms(misses(p.Map, vec.PickRows(x, judged), vec.PickRows(y, judged))) < offsetError {
			priors = append(priors, prior{name: p.Name, matrix: p.Map.Matrix()})
		}
	}
	alone, pulled := make([]candidate, len(priors)), make([]candidate, len(priors))
	for step := -1; step < pullSteps; step++ {
		if err := ctx.Err(); err != nil {
			return c, err
		}
		pull := math.Inf(1)
		if step >= 0 {
			pull = float64(d) * math.Pow(10, -float64(step)/2)
		}
		folds := c.ridge.leaveOut(judged, pull)
		for k, p := range priors {
			next := candidate{p, pull, c.metric.lengths(folds.errors(p))}
			if step < 0 {
				alone[k], pulled[k] = next, next
			} else if next.loss() < pulled[k].loss() {
				pulled[k] = next
			}
		}
	}
	// The unpaired rows may be of different things on the two sides, so their priors come last.
	// Zero alone would map all rows to one.
	simplestFirst := slices.DeleteFunc(slices.Concat(alone[:own], pulled[:own], alone[own:], pulled[own:]), func(c candidate) bool {
		return c.prior.name == zeroName && math.IsInf(c.pull, 1)
	})
	best := simplestFirst[0]
	for _, next := range simplestFirst {
		if next.loss() < best.loss() {
			best = next
		}
	}
	c.candidate = best
	if offset := simplestFirst[0]; offset.within(offsetStandardErrors, best) {
		c.candidate = offset
	} else if i := slices.IndexFunc(simplestFirst, func(c candidate) bool { return c.within(standardErrors, best) }); i >= 0 {
		c.candidate = simplestFirst[i]
	}
	c.mapping, err = c.ridge.solve(c.prior, c.pull)
	return c, err
}
