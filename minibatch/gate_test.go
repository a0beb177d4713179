package minibatch

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// corners draws four classes at the corners of a square, sheared by the given amount.
func corners(n int, shear float64, seed uint64) Rows {
	rng := newRand(seed)
	rows := Rows{X: mat.NewDense(n, 2, nil), Labels: make([]string, n)}
	for i := range n {
		class := rng.IntN(4)
		x, y := float64(class/2*10-5)+rng.NormFloat64(), float64(class%2*10-5)+rng.NormFloat64()
		rows.X.SetRow(i, []float64{x + shear*y, y})
		rows.Labels[i] = strconv.Itoa(class)
	}
	return rows
}

func TestTheGateRefusesABadRefitButNotForEver(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(xb *mat.Dense){
		"no finite solution":  func(xb *mat.Dense) { xb.Set(0, 0, math.NaN()) },
		"amplifies feature 0": func(xb *mat.Dense) { xb.Scale(1e6, xb) },
		"neighbour agreement": func(xb *mat.Dense) { xb.SetCol(0, []float64{0, 0}) },
		// Half a turn puts each corner on another, which only labels can tell.
		"labelled rows": func(xb *mat.Dense) { xb.Scale(-3, xb) },
	} {
		s := Defaults()
		s.Prior, s.Pull, s.SplitRows, s.HalfLife = priorShared, 0.01, 32, 64
		ref, learner := NewReference(s, 2), NewLearner(s, 2, 0, nil)
		ref.Add(corners(200, 0, 1))
		var guide *Guide
		for round := range 2 + maxRefusals {
			rows := corners(128, 0.5, uint64(round))
			if want != "labelled rows" {
				rows.Labels = nil
			}
			learner.Admit(rows)
			for solved := true; solved; {
				solved, _ = learner.Learn(t.Context(), ref, guide, true)
			}
			summary := learner.Summary()
			if round > 0 {
				summary.sums = summary.sums.Clone()
				spoil(summary.sums.XB)
			}
			next, report, err := Refit(t.Context(), s, ref, map[int]*Summary{0: summary}, guide)
			if err != nil {
				t.Fatal(err)
			}
			switch round {
			case 0:
			case 1 + maxRefusals:
				if !report.Published || !report.Reviewed {
					t.Errorf("%s: the model is frozen: %+v", want, report)
				}
			default:
				if report.Published || next.Model() != guide.Model() || !strings.Contains(report.Refusal, want) {
					t.Errorf("%s, round %d: %+v", want, round, report)
				}
			}
			guide = next
		}
	}
}
