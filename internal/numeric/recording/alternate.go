package recording

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/otstream/otstream/internal/numeric/align"
	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	maxRounds = 30
	// minGain is the share by which a round must raise the evidence to earn another.
	minGain = 0.002
	// skipCost is what leaving out a row costs beyond its own unlikeliness, in nats.
	skipCost = 0.5
)

// alignment is pairs of rows, with the evidence for them.
type alignment struct {
	pairs []align.Step
	// evidence is the number of nats that knowing the pairs saves in describing
	// the target, less those that it takes to describe the pairs.
	evidence float64
	// unexplained is the residuals' share of the target's variance.
	unexplained float64
}

// alternate repeats the refit and the alignment from some pairs, for as long as
// the evidence grows. Too few pairs to fit give an empty alignment.
func (s *search) alternate(ctx context.Context, l level, pairs []align.Step, corridor []align.Span) (alignment, error) {
	best := alignment{evidence: math.Inf(-1)}
	for round := 0; round < maxRounds && len(pairs) > 2*(features(l.x)+features(l.y)); round++ {
		current, problem, err := l.model(pairs)
		if err != nil {
			return alignment{}, err
		}
		gain := current.evidence - best.evidence
		if round > 0 && gain > 0 { // the pairs given may lie outside the corridor
			best = current
		}
		if gain <= minGain*math.Abs(current.evidence) {
			break
		}
		problem.Corridor = corridor
		if pairs, err = s.match(ctx, problem); err != nil {
			return alignment{}, err
		}
	}
	return best, nil
}

// model fits an affine map to some pairs, and prices the next alignment by
// likelihood. A paired target row is Gaussian about its partner's image, with the
// residuals' covariance, and a skipped one is Gaussian as all target rows are.
// So a feature that the map gets wrong, such as a reversed one, has little weight.
func (l level) model(pairs []align.Step) (alignment, *align.Problem, error) {
	x, y := paired(l.x, l.y, pairs)
	sums := moments.New(features(x), features(y))
	sums.Add(x, y, nil)
	zero := moments.Affine{Centre: sums.MeanX, L: mat.NewDense(features(x), features(y), nil), Offset: sums.MeanB}
	t, err := sums.Ridge(zero, mat.NewDiagDense(features(x), slices.Repeat([]float64{noiseFloor * sums.Weight / 100}, features(x))), true)
	if err != nil {
		return alignment{}, nil, err
	}
	mapped := mat.NewDense(rows(l.x), features(y), nil)
	simd.NewAffine(t.Centre, t.L, t.Offset).Apply(mapped, l.x)
	residuals, _ := paired(mapped, l.y, pairs)
	residuals.Sub(residuals, y)
	noise, total := secondMoment(residuals), secondMoment(l.y)
	noiseWhitening, noiseVolume := whitening(noise)
	noiseWhitening.Scale(math.Sqrt2/2, noiseWhitening)
	totalWhitening, volume := whitening(total)

	// The volume saved by a match is charged to a skip instead, which moves every
	// path's cost alike.
	white, targetGaps := product(l.y, totalWhitening), make([]float64, rows(l.y))
	for j := range targetGaps {
		targetGaps[j] = floats.Dot(white.RawRowView(j), white.RawRowView(j))/2 + volume - noiseVolume + skipCost
	}
	_, ownVolume := whitening(secondMoment(scale{sums.MeanB, slices.Repeat([]float64{1}, features(y))}.apply(y)))
	count, runs := float64(len(pairs)), float64(breaks(pairs))
	described := combin.LogGeneralizedBinomial(count, runs) +
		combin.LogGeneralizedBinomial(float64(rows(l.x))-count+runs+1, runs+1) +
		combin.LogGeneralizedBinomial(float64(rows(l.y))-count+runs+1, runs+1)
	return alignment{pairs, count*(ownVolume-noiseVolume) - described, noise.Trace() / total.Trace()},
		&align.Problem{
			Costs:      &distances{x: product(mapped, noiseWhitening), y: product(l.y, noiseWhitening)},
			SourceGaps: slices.Repeat([]float64{skipCost}, rows(l.x)), TargetGaps: targetGaps,
			Open: min(max(math.Log((count-runs)/(runs+1)), 0), 4),
		}, nil
}

// breaks counts the places where rows are skipped between two pairs.
func breaks(pairs []align.Step) (count int) {
	for k, p := range pairs[1:] {
		if p.Source > pairs[k].Source+1 || p.Target > pairs[k].Target+1 {
			count++
		}
	}
	return count
}

func paired(x, y *mat.Dense, pairs []align.Step) (*mat.Dense, *mat.Dense) {
	return build(len(pairs), features(x), func(k int, row []float64) { copy(row, x.RawRowView(pairs[k].Source)) }),
		build(len(pairs), features(y), func(k int, row []float64) { copy(row, y.RawRowView(pairs[k].Target)) })
}

// match returns the pairs of the cheapest alignment.
func (s *search) match(ctx context.Context, p *align.Problem) ([]align.Step, error) {
	_, path, err := s.solver.Solve(ctx, p)
	return slices.DeleteFunc(slices.Clone(path), func(step align.Step) bool {
		return step.Source == align.Skipped || step.Target == align.Skipped
	}), err
}

// distances prices a match at the squared distance between its rows. It works
// out a tile of them at a time, since the solver asks for rows in order.
type distances struct {
	x, y   *mat.Dense
	tile   mat.Dense
	corner align.Step
}

const tileRows = 32

func (d *distances) Matches(i, lo, hi int) []float64 {
	if height, width := d.tile.Dims(); i >= d.corner.Source+height || hi > d.corner.Target+width {
		below, beyond := min(i+tileRows, rows(d.x)), min(hi+2*tileRows, rows(d.y))
		d.corner = align.Step{Source: i, Target: lo}
		d.tile.Reset()
		d.tile.ReuseAs(below-i, beyond-lo)
		simd.SquaredDistances(&d.tile, d.x.Slice(i, below, 0, features(d.x)).(*mat.Dense), d.y.Slice(lo, beyond, 0, features(d.y)).(*mat.Dense))
	}
	return d.tile.RawRowView(i - d.corner.Source)[lo-d.corner.Target : hi-d.corner.Target]
}
