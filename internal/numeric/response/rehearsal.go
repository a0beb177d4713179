package response

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A Rehearsal is what came of giving each of the target's own devices or periods the mean and deviations of the whole.
type Rehearsal struct {
	// Harmful is set if that raised the error, and by more than it does for groups drawn at random.
	Harmful bool
	groups  string
	// These are mean squared errors of the linear model.
	asIs, matched float64
}

// Rehearsal returns the target's.
func (t *Target) Rehearsal() Rehearsal { return t.rehearsal }

func (r Rehearsal) String() string {
	return fmt.Sprintf("matching the moments of the target's own %s takes a linear model's RMSE from %.3g to %.3g", r.groups, math.Sqrt(r.asIs), math.Sqrt(r.matched))
}

func (t *Target) rehearse(z *mat.Dense, y []float64, groups [][]int, kind string) Rehearsal {
	meanLoss := func(place []int, match bool) float64 {
		var losses []float64
		for _, rows := range groups {
			rows = pick(place, rows)
			group := pickRows(z, rows)
			if match {
				level, scale := t.profile(group)
				group = diagonal(level, scale, make([]float64, len(level))).apply(group)
			}
			for i, predicted := range t.linear(group) {
				if residual := y[rows[i]] - predicted; !math.IsNaN(residual) {
					losses = append(losses, square(residual*t.span))
				}
			}
		}
		return stat.Mean(losses, nil)
	}
	inOrder, rng := numbers(len(y)), rand.New(rand.NewPCG(1, 0))
	r := Rehearsal{groups: fmt.Sprint(len(groups), " ", kind), asIs: meanLoss(inOrder, false), matched: meanLoss(inOrder, true)}
	byChance := 0.0
	for range randomDraws {
		atRandom := rng.Perm(len(y))
		byChance += (meanLoss(atRandom, true) - meanLoss(atRandom, false)) / randomDraws
	}
	r.Harmful = r.matched-r.asIs > max(harmOverChance*byChance, negligibleHarm*r.asIs)
	return r
}
