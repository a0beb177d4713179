package minibatch

import (
	"fmt"

	"github.com/otstream/otstream/internal/numeric/moments"
)

// pulls are the rungs by which a review lets go of the prior. A strong pull frees
// only the directions of greatest variance, which then guide the match of the others.
var pulls = []float64{3, 1, 0.3, 0.03, 0.003}

// rungSplits is the number of splits on each rung.
const rungSplits = 6

// descent runs splits on the pool, as a whole fleet would on the stream.
type descent struct {
	r       *refitter
	from    *candidate
	current *mapping
	rows    []row
	sums    *moments.Moments
}

func (r *refitter) newDescent(from *candidate, start *mapping) *descent {
	d := &descent{r: r, from: from, current: start, rows: r.g.trainingRows()}
	if len(d.rows) == 0 {
		d.rows = r.g.pool
	}
	return d
}

// run solves splits under the given pull, refitting after each, and returns where they lead.
func (d *descent) run(pull float64, splits int) (*candidate, error) {
	r, s := d.r, d.r.s
	c := &candidate{recipe: d.from.recipe, prior: d.from.prior}
	c.recipe.pull, c.recipe.steering = pull, 0
	basis := d.current
	if d.sums == nil {
		basis = r.newBasis(c.prior)
		d.sums = moments.New(len(basis.centre), r.g.features)
	}
	size := min(s.SplitRows, len(d.rows))
	if s.Debias {
		size = min(size, max(1, len(d.rows)/2))
	}
	steering := filter(r.g.labelled, func(source row) bool { return !source.held && r.g.fence.admits(source) && r.t.classOf(source) >= 0 })
	for range splits {
		rows := shuffled(d.rows, r.rng)
		sp := split{sample: sample{rows: rows[:size]}, twins: sample{rows: first(rows[size:], size)}}
		memory := 0.0
		if size < len(d.rows) {
			copy(sp.rows, first(shuffled(steering, r.rng), size/16))
			memory = 0.7
		}
		goals, err := r.coupler.goals(r.ctx, s, r.t, c.recipe, c.prior, d.current, sp, r.rng)
		if err != nil {
			return nil, err
		}
		d.sums.Fade(memory)
		d.sums.Add(basis.inputs(matrix(sp.rows)), goals, nil)
		giveBack(goals)
		if d.current, err = c.prior.regress(s, r.t, d.sums, basis.kernel, pull); err != nil {
			return nil, fmt.Errorf("refit the map: %w", err)
		}
	}
	c.mapping = d.current
	return c, nil
}

// descend goes down the rungs for as long as that could lead to a better map than the best so far.
func (r *refitter) descend(p *panel, d *descent, base, best *candidate) (*candidate, error) {
	above := d.from
	rungs := pulls
	if d.from.recipe.remix {
		// Free of the target's mix and all but free of the prior, a map can fit anything.
		rungs = pulls[:len(pulls)-1]
	}
	for _, pull := range rungs {
		c, err := d.run(pull, rungSplits)
		if err != nil {
			return nil, err
		}
		c.evidence = p.examine(c.mapping)
		best = r.prefer(c, best, base)
		// A map that turns out right has removed most of the misfit by the time the pull is under 1.
		hopeless := c.closure(base) < promising && (pull < 1 || c.closure(base) < above.closure(base)+0.04)
		if best != c && !c.inPlace() && hopeless {
			break
		}
		above = c
	}
	return best, nil
}
