package recording

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/align"
)

const (
	// The search sees at most maxAxes directions of each recording, and has
	// rowsPerAxis rows for each, so that a regression cannot fit a wrong path.
	maxAxes     = 16
	rowsPerAxis = 16

	// coarsestNodes is the size at which every alignment can be considered.
	coarsestNodes = 1 << 19
	// radius is how far, in rows, a path may stray from the coarser one.
	radius = 24
)

// search finds an alignment from coarse to fine, as Salvador and Chan (2007) do
// for time warping. An affine map commutes with averaging, so it is the same at
// every level.
type search struct {
	band, axes int
	solver     align.Solver
}

// level is the two recordings at one resolution.
type level struct {
	x, y *mat.Dense
	band int
}

func (l level) corridor() []align.Span { return align.Band(nil, rows(l.x), rows(l.y), l.band) }

// find aligns two standardised recordings.
func (s *search) find(ctx context.Context, x, y *mat.Dense) (alignment, error) {
	l := level{x, y, s.band}
	reduced := level{product(x, mainAxes(x, s.axes)), product(y, mainAxes(y, s.axes)), s.band}
	return s.coarseToFine(ctx, l, reduced)
}

// coarseToFine takes a level with all its features, and as reduced to the main axes.
func (s *search) coarseToFine(ctx context.Context, whole, l level) (alignment, error) {
	if align.Nodes(l.corridor()) <= coarsestNodes || min(rows(l.x), rows(l.y)) < 2*minRows {
		return s.tryStarts(ctx, whole, l)
	}
	half := func(l level) level { return level{halved(l.x), halved(l.y), l.band - l.band/2} }
	coarse, err := s.coarseToFine(ctx, half(whole), half(l))
	if err != nil || len(coarse.pairs) == 0 {
		return coarse, err
	}
	var pairs []align.Step
	for _, p := range coarse.pairs {
		pairs = append(pairs, align.Step{Source: 2 * p.Source, Target: 2 * p.Target})
		if 2*p.Source+1 < rows(l.x) && 2*p.Target+1 < rows(l.y) {
			pairs = append(pairs, align.Step{Source: 2*p.Source + 1, Target: 2*p.Target + 1})
		}
	}
	return s.alternate(ctx, l, pairs, l.around(pairs))
}

// tryStarts alternates from each first guess, and keeps the best supported result.
func (s *search) tryStarts(ctx context.Context, whole, l level) (alignment, error) {
	corridor := l.corridor()
	starts := straightLines(rows(l.x), rows(l.y))
	for _, signature := range signatures {
		pairs, err := s.bySignature(ctx, signature(whole.x, l.x), signature(whole.y, l.y), corridor)
		if err != nil {
			return alignment{}, err
		}
		starts = append(starts, pairs)
	}
	best := alignment{evidence: math.Inf(-1)}
	for _, pairs := range starts {
		found, err := s.alternate(ctx, l, pairs, corridor)
		if err != nil {
			return alignment{}, err
		}
		if found.evidence > best.evidence {
			best = found
		}
	}
	return best, nil
}

// around returns the part of the band that is near some pairs. Between two pairs
// it follows the straight line, as it does out to the corners.
func (l level) around(pairs []align.Step) []align.Span {
	n, m := rows(l.x), rows(l.y)
	line, from := make([]int, n+1), align.Step{}
	for _, to := range append(pairs[:len(pairs):len(pairs)], align.Step{Source: n, Target: m}) {
		for i := from.Source + 1; i <= to.Source; i++ {
			line[i] = from.Target + (to.Target-from.Target)*(i-from.Source)/(to.Source-from.Source)
		}
		from = to
	}
	corridor := l.corridor()
	for i, band := range corridor {
		lo, hi := line[max(i-radius, 0)]-radius, line[min(i+radius, n)]+radius
		corridor[i] = align.Span{Lo: min(max(lo, band.Lo), band.Hi), Hi: min(max(hi, band.Lo), band.Hi)}
		if i > 0 {
			corridor[i-1].Hi = max(corridor[i-1].Hi, corridor[i].Lo)
		}
	}
	return corridor
}
