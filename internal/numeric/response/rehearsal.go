package response

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

// A Rehearsal is what came of giving each of the target's own devices or periods the mean and deviations of the whole.
type Rehearsal struct {
	// Cautious is set if they differ by more than sampling, and that did not lower the error: they then differ as the world does.
	Cautious bool
	groups   string
	// These are mean squared errors of the linear model.
	asIs, matched float64
}

// Rehearsal returns the target's.
func (t *Target) Rehearsal() Rehearsal { return t.rehearsal }

func (r Rehearsal) String() string {
	if math.IsNaN(r.asIs) {
		return "the target has too few responses to rehearse on"
	}
	return fmt.Sprintf("matching the moments of the target's own %s takes a linear model's RMSE from %.3g to %.3g", r.groups, math.Sqrt(r.asIs), math.Sqrt(r.matched))
}

func (t *Target) rehearse(z *mat.Dense, y []float64, groups [][]int, kind string) Rehearsal {
	var asIs, matched []float64
	bySampling := 0.0
	for _, rows := range groups {
		if bySampling += 1 / float64(len(rows)*len(groups)); !t.HasResponses() {
			continue
		}
		group := vec.PickRows(z, rows)
		level, scale := t.profile(group)
		before, after := t.linear(group), t.linear(diagonal(level, scale, make([]float64, len(level))).apply(group))
		for i, response := range vec.Pick(y, rows) {
			if !math.IsNaN(response) {
				asIs, matched = append(asIs, square((response-before[i])*t.span)), append(matched, square((response-after[i])*t.span))
			}
		}
	}
	r := Rehearsal{groups: fmt.Sprint(len(groups), " ", kind), asIs: stat.Mean(asIs, nil), matched: stat.Mean(matched, nil)}
	helps := r.matched < (1-leastGain)*r.asIs
	r.Cautious = !helps && t.levels.usual > overSampling*bySampling*t.levels.resolved()
	return r
}
