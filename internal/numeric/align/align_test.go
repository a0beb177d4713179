package align

import (
	"math"
	"math/rand/v2"
	"testing"
)

type table [][]float64

func (t table) Matches(i, lo, hi int) []float64 { return t[i][lo:hi] }

// drawnProblem has whole costs, so ties are common, and a ragged corridor.
func drawnProblem(rng *rand.Rand) *Problem {
	draw := func(n int) []float64 {
		costs := make([]float64, n)
		for k := range costs {
			costs[k] = float64(rng.IntN(9) - 3)
		}
		return costs
	}
	n, m := rng.IntN(7), rng.IntN(7)
	matches, corridor := make(table, n), []Span{{0, rng.IntN(m + 1)}}
	for i := range n {
		last := corridor[i]
		matches[i] = draw(m)
		corridor = append(corridor, Span{min(last.Hi, last.Lo+rng.IntN(3)), min(m, last.Hi+rng.IntN(4))})
	}
	corridor[n].Hi = m
	return &Problem{Costs: matches, SourceGaps: draw(n), TargetGaps: draw(m), Open: float64(rng.IntN(4)), Corridor: corridor}
}

// cheapest tries every way to finish from node (i, j), or only the given path.
func cheapest(p *Problem, i, j int, opening float64, only []Step) float64 {
	least := math.Inf(1)
	if span := p.Corridor[i]; j < span.Lo || j > span.Hi {
		return least
	}
	more, moreTarget := i < len(p.SourceGaps), j < len(p.TargetGaps)
	if !more && !moreTarget && len(only) == 0 {
		return 0
	}
	allowed := func(step Step) bool { return only == nil || len(only) > 0 && only[0] == step }
	rest := only[min(1, len(only)):]
	if more && allowed(Step{i, Skipped}) {
		least = min(least, opening+p.SourceGaps[i]+cheapest(p, i+1, j, 0, rest))
	}
	if moreTarget && allowed(Step{Skipped, j}) {
		least = min(least, opening+p.TargetGaps[j]+cheapest(p, i, j+1, 0, rest))
	}
	if more && moreTarget && allowed(Step{i, j}) {
		least = min(least, p.Costs.Matches(i, j, j+1)[0]+cheapest(p, i+1, j+1, p.Open, rest))
	}
	return least
}

func TestSolveEqualsBruteForceInAnyCorridor(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var s Solver
	for range 5000 {
		p := drawnProblem(rng)
		value, path, err := s.Solve(t.Context(), p)
		if err != nil {
			t.Fatal(err)
		}
		if want, paid := cheapest(p, 0, 0, 0, nil), cheapest(p, 0, 0, 0, append([]Step{}, path...)); value != want || paid != want {
			t.Fatalf("%+v: the value is %v and the path %v costs %v, want %v", p, value, path, paid, want)
		}
	}
}
