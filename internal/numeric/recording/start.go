package recording

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/align"
)

// signatures describe each row before any map is known. Each is blind to more
// kinds of distortion than the one before, and tells rows apart less well. They
// take a recording with all its features, and reduced to its main axes.
var signatures = []func(whole, reduced *mat.Dense) *mat.Dense{
	// The readings survive gains and offsets.
	func(whole, _ *mat.Dense) *mat.Dense { return whole },

	// Their sizes, and those of their changes, survive reversed features too.
	func(whole, _ *mat.Dense) *mat.Dense {
		var both mat.Dense
		both.Augment(whole, changes(whole))
		both.Apply(func(_, _ int, v float64) float64 { return math.Sqrt(math.Abs(v)) }, &both)
		return &both
	},

	// Mahalanobis lengths survive any invertible affine map.
	func(_, reduced *mat.Dense) *mat.Dense {
		var white []*mat.Dense
		for _, view := range []*mat.Dense{reduced, changes(reduced)} {
			w, _ := whitening(secondMoment(view))
			white = append(white, product(view, w))
		}
		return build(rows(reduced), len(white), func(i int, row []float64) {
			for k, view := range white {
				row[k] = math.Sqrt(floats.Norm(view.RawRowView(i), 2))
			}
		})
	},
}

// bySignature aligns rows whose signatures are nearer than half of what two random ones are.
func (s *search) bySignature(ctx context.Context, x, y *mat.Dense, corridor []align.Span) ([]align.Step, error) {
	d := float64(features(x))
	return s.match(ctx, &align.Problem{
		Costs:      &distances{x: standardised(x), y: standardised(y)},
		SourceGaps: slices.Repeat([]float64{d / 2}, rows(x)), TargetGaps: slices.Repeat([]float64{d / 2}, rows(y)),
		Open: d, Corridor: corridor,
	})
}

// straightLines guesses that the recordings share their start and their end, or
// else one of the two and their clock.
func straightLines(n, m int) [][]align.Step {
	count, lines := min(n, m), make([][]align.Step, 3)
	for k := range count {
		lines[0] = append(lines[0], align.Step{Source: k * n / count, Target: k * m / count})
		lines[1] = append(lines[1], align.Step{Source: k, Target: k})
		lines[2] = append(lines[2], align.Step{Source: n - count + k, Target: m - count + k})
	}
	return slices.CompactFunc(lines, slices.Equal)
}
