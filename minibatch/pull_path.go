package minibatch

import (
	"fmt"

	"github.com/otstream/otstream/internal/numeric/moments"
)

// pulls are the ridge strengths that a review tries in turn. A strong pull frees
// only the directions of greatest variance, which then guide the match of the others.
var pulls = []float64{3, 1, 0.3, 0.03, 0.003}

// splitsPerPull is the number of splits at each of the pulls.
const splitsPerPull = 6

// pullPath is a regularisation path: each pull starts from the last one's map. It
// runs splits on the pool, as a whole fleet would on the stream.
type pullPath struct {
	r       *refitter
	from    *candidate
	current *mapping
	rows    []row
	basis   *mapping // whose inputs the sums are over
	sums    *moments.Moments
}

func (r *refitter) newPullPath(from *candidate, start *mapping) *pullPath {
	return &pullPath{r: r, from: from, current: start, rows: r.g.rowsToFit()}
}

// run solves splits under the given pull, refitting after each, and returns where they lead.
func (path *pullPath) run(pull float64, splits int) (*candidate, error) {
	r, s := path.r, path.r.s
	c := &candidate{recipe: path.from.recipe, prior: path.from.prior}
	c.recipe.pull, c.recipe.shrinkage = pull, 0
	if path.sums == nil {
		path.basis = r.newBasis(c.prior)
		path.sums = moments.New(path.basis.inputCount(), r.g.features)
	}
	size := min(s.SplitRows, len(path.rows))
	if s.Debias {
		size = min(size, max(1, len(path.rows)/2))
	}
	withLabels := filter(r.usableLabelled(), func(source row) bool { return !source.heldOut })
	for range splits {
		rows := shuffled(path.rows, r.rng)
		sp := split{sample: sample{rows: rows[:size]}, controls: sample{rows: first(rows[size:], size)}}
		memory := 0.0
		if size < len(path.rows) {
			copy(sp.rows, first(shuffled(withLabels, r.rng), size/16))
			memory = 0.7
		}
		goals, err := r.coupler.goals(r.ctx, s, r.t, c.recipe, c.prior, path.current, sp, r.rng)
		if err != nil {
			return nil, err
		}
		path.sums.Fade(memory)
		path.basis.addPairs(path.sums, c.prior, matrix(sp.rows), goals, nil)
		giveBack(goals)
		if path.current, err = c.prior.regress(s, r.t, path.sums, path.basis, pull); err != nil {
			return nil, fmt.Errorf("refit the map: %w", err)
		}
	}
	c.mapping = path.current
	return c, nil
}

// searchPulls weakens the pull for as long as that could lead to a better map than the best so far.
func (r *refitter) searchPulls(set *validationSet, path *pullPath, base, best *candidate) (*candidate, error) {
	stronger := path.from
	tried := pulls
	if path.from.recipe.reweighted {
		// Free of the target's mix and all but free of the prior, a map can fit anything.
		tried = pulls[:len(pulls)-1]
	}
	for _, pull := range tried {
		c, err := path.run(pull, splitsPerPull)
		if err != nil {
			return nil, err
		}
		c.evidence = set.evaluateWithMisfits(c.mapping)
		best = r.prefer(c, best, base)
		// A map that turns out right has removed most of the misfit by the time the pull is no longer strong.
		removed := c.misfitRemoved(base)
		stalled := pull < strongPull || removed < stronger.misfitRemoved(base)+minMisfitProgress
		hopeless := removed < promisingMisfitRemoved && stalled && !c.matchesTarget() && !c.lands(base)
		if best != c && hopeless {
			break
		}
		stronger = c
	}
	return best, nil
}
