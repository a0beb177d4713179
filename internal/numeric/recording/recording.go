// Package recording learns a map between two recordings of one run, by coupling
// their rows in time order.
//
//  1. Both recordings are standardised, reduced to at most 16 main axes, and averaged two rows at a time until every
//     alignment can be considered.
//  2. Up to six first guesses are tried. Three are straight lines. The others align the readings, their magnitudes (blind
//     to reversal) and their Mahalanobis lengths (blind to any affine distortion).
//  3. From each, the refit and a global sequence alignment alternate. A pair costs its negative log likelihood under the
//     residuals' covariance, so a channel that the map has wrong has little say. A gap costs more to open the rarer gaps
//     have been.
//  4. The best supported alignment is refined within 24 rows of itself at each finer level. Last, the alternation
//     continues with all the features and any kernel.
//
// An alignment that may skip rows finds some likeness in any two series. So the search is repeated with the target played
// backwards. Under 1.5 times that evidence the fit is refused, unless it is nearly exact over most of the run. Under 3
// times it warns. The check is a guide: short or one-channel recordings of different runs can pass it.
//
// A reference with no memory from row to row cannot be aligned across very different clocks.
package recording

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/align"
	"github.com/otstream/otstream/ot"
)

const (
	minRows   = 32
	maxRatio  = 1000 // of the two recordings' lengths
	maxRefits = 4

	// minEvidenceRatio is the least Result.EvidenceRatio that is taken for more than chance.
	minEvidenceRatio = 1.5
	// ClearEvidenceRatio is the least EvidenceRatio that leaves little doubt.
	ClearEvidenceRatio = 3
	// minNullEvidence is the evidence per row that is put down to chance in any case.
	minNullEvidence = 0.2
)

// ErrUnrelated is wrapped by the error for recordings that do not line up.
var ErrUnrelated = errors.New("the recordings do not line up")

// Options are the choices of a fit. The zero value fits an affine map.
type Options struct {
	// Band, if positive, is how many rows either recording may get ahead of the
	// other, beyond what their lengths force.
	Band int
	// Landmarks, if positive, adds a kernel part with that many. Sigma is its
	// bandwidth on standardised features, or zero to take it from the data.
	Landmarks int
	Sigma     float64
	NoBias    bool
	// Pull is the ridge's weight per row on standardised features, or zero to
	// choose it on held-out pairs.
	Pull float64
}

// Result is a map with the coupling that it was fitted to.
type Result struct {
	Map   ot.Map
	Pairs []align.Step // the matched rows, in order
	Pull  float64
	// Explained is the share of the paired target rows' variance, averaged over
	// features, that the map accounts for.
	Explained float64
	// EvidenceRatio is the evidence for the alignment, as a multiple of that for the best
	// one with the target played backwards.
	EvidenceRatio float64
}

// Fit alternates between aligning the source's rows to the target's and fitting
// the map to the pairs. Both have the same features and finite values. Time and
// memory are linear in the number of rows.
func Fit(ctx context.Context, source, target *mat.Dense, o Options) (Result, error) {
	n, m := rows(source), rows(target)
	if min(n, m) < minRows || max(n, m) > maxRatio*min(n, m) {
		return Result{}, fmt.Errorf("cannot align %d rows with %d: each recording needs at least %d, and one for each %d of the other", n, m, minRows, maxRatio)
	}
	x, y := standardised(source), standardised(target)
	if mat.Norm(x, 1) == 0 || mat.Norm(y, 1) == 0 {
		return Result{}, fmt.Errorf("%w: no feature of one of them ever changes", ErrUnrelated)
	}
	s := search{band: o.Band, axes: min(maxAxes, min(n, m)/rowsPerAxis)}
	found, err := s.find(ctx, x, y)
	if err != nil {
		return Result{}, err
	}
	// Free to skip rows, an alignment finds some likeness in any two series. The
	// target played backwards shows how much.
	null, err := s.find(ctx, x, reversed(y))
	if err != nil {
		return Result{}, err
	}
	ratio := found.evidence / max(null.evidence, minNullEvidence*float64(min(n, m)))
	// A run that is the same backwards, such as a ramp up and down, has a ratio of about 1.
	nearlyExact := found.unexplained < 0.005 && len(found.pairs) > min(n, m)*3/4
	if len(found.pairs) < minRows/2 || ratio < minEvidenceRatio && !nearlyExact {
		return Result{}, fmt.Errorf("%w: they fit about as well with the target played backwards (check that both cover the same run in time order, within any band)", ErrUnrelated)
	}
	result, err := s.refit(ctx, source, target, found, o)
	result.EvidenceRatio = ratio
	return result, err
}

// refit brings in all the features and the kernel, which the search went without.
func (s *search) refit(ctx context.Context, source, target *mat.Dense, found alignment, o Options) (Result, error) {
	r, err := newRegression(source, target, o)
	if err != nil {
		return Result{}, err
	}
	y := r.targetScale.apply(target)
	basis := mainAxes(y, s.axes)
	fine := level{y: product(y, basis), band: s.band}
	for round := 1; ; round++ {
		if o.Landmarks > 0 && round < maxRefits {
			found.pairs = withGapsFilled(found.pairs)
		}
		result, mapped, err := r.fit(found.pairs)
		if err != nil || round == maxRefits {
			return result, err
		}
		fine.x = product(r.targetScale.apply(mapped), basis)
		next, err := s.alternate(ctx, fine, found.pairs, fine.around(found.pairs))
		if err != nil || slices.Equal(next.pairs, found.pairs) || len(next.pairs) < minRows/2 {
			return result, err
		}
		found = next
	}
}

// withGapsFilled adds the rows between two pairs wherever both recordings skip equally
// many. An affine map skips the far ends of a bend, which a kernel has to see
// before it can pair them.
func withGapsFilled(pairs []align.Step) []align.Step {
	out := []align.Step{pairs[0]}
	for k, next := range pairs[1:] {
		if last := pairs[k]; next.Source-last.Source == next.Target-last.Target {
			for step := 1; last.Source+step < next.Source; step++ {
				out = append(out, align.Step{Source: last.Source + step, Target: last.Target + step})
			}
		}
		out = append(out, next)
	}
	return out
}
