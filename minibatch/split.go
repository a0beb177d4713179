package minibatch

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

// split is the source side of one transport problem.
type split struct {
	sample             // the rows to learn from come first
	filling  int       // rows at the end that only carry mass, and need no goals
	masses   []float64 // nil when equal
	controls sample    // other source rows, a control variate for debiasing
}

// newSplit gives own rows the stated share of the mass, and fills the split up
// from the pool. A few labelled rows go with the pool's, to match classes rightly.
func newSplit(s Settings, own []row, share float64, pool *mappedPool, labelled []row, rng *rand.Rand) split {
	taken := make(map[uint64]bool, len(own))
	for _, id := range idsOf(own) {
		taken[id] = true
	}
	others := first(slices.DeleteFunc(rng.Perm(len(pool.rows)), func(i int) bool { return taken[pool.ids[i]] }), 2*s.SplitRows)
	fill := min(int(float64(s.SplitRows)*(1-share)), len(others)/2)
	sp := split{sample: sample{rows: own}, controls: pool.sample(nil, first(others[fill:], s.SplitRows))}
	if fill == 0 {
		return sp
	}
	withLabels := first(shuffled(filter(labelled, func(r row) bool { return !r.heldOut && !taken[r.id()] }), rng), fill/16)
	sp.sample = pool.sample(slices.Concat(own, withLabels), others[len(withLabels):fill])
	sp.filling = fill
	sp.masses = slices.Concat(
		slices.Repeat([]float64{share / float64(len(own))}, len(own)),
		slices.Repeat([]float64{(1 - share) / float64(fill)}, fill))
	return sp
}

// coupler solves splits, and keeps its memory between them.
type coupler struct {
	exact ot.ExactSolver
}

// goals returns where transport sends each row to learn from, in raw target
// units and in a borrowed matrix.
//
// A row's partner in a small sample is a noisy neighbour, nearer the middle
// than the row, so a regression on partners shrinks the data. Matching the
// mapped rows p to other mapped source rows has the same bias and nothing else:
// the goal is p + B − B′, with B and B′ the barycentres among target rows and controls.
func (c *coupler) goals(ctx context.Context, s Settings, t *target, r recipe, prior, current *mapping, sp split, rng *rand.Rand) (*mat.Dense, error) {
	p := problem{mapped: sp.images(t, current), own: len(sp.rows) - sp.filling, masses: sp.masses, classes: make([]int, len(sp.rows))}
	defer giveBack(p.mapped)
	numbers := map[string]int{}
	for i, source := range sp.rows {
		if t.numeric {
			source.label = ""
		}
		if _, ok := numbers[source.label]; !ok {
			numbers[source.label] = len(numbers)
		}
		p.classes[i], p.labels = t.classOf(source), append(p.labels, numbers[source.label])
	}
	if s.LambdaGamma > 0 || s.Steps > 0 {
		p.origin = t.standardise(prior.apply(matrix(sp.rows)))
	}
	debias := s.Debias && len(sp.controls.rows) > 0
	count := s.SplitRows
	if debias {
		count = min(len(sp.controls.rows), len(t.fair))
	}
	if sp.masses == nil && len(t.fair) > s.SplitRows {
		count = min(count, len(sp.rows))
	}
	var controls *mat.Dense
	if len(sp.controls.rows) > 0 {
		controls = sp.controls.images(t, current)
		defer giveBack(controls)
	}
	var mix []float64
	if r.reweighted && controls != nil {
		groups, _ := t.locate(controls)
		mix = t.mixOf(groups)
	}
	drawn := t.draw(count, mix, rng)
	known := outcomes{groups: make([]int, len(drawn))}
	for k, j := range drawn {
		if known.groups[k] = t.group[j]; t.response != nil {
			known.responses = append(known.responses, t.responses[j])
		}
	}
	if t.response != nil {
		p.responses = t.standardResponses(sp.rows)
	}
	y := pickTo(borrow(len(drawn), len(t.unit)), t.y, drawn)
	defer giveBack(y)
	goals, err := c.barycentres(ctx, s, p, y, known)
	if err != nil {
		return nil, err
	}
	if debias {
		if s.Steps == 0 {
			// The cost of moving is meant to act on the map, so the controls must not cancel it.
			s.LambdaGamma = 0
		}
		biased, err := c.barycentres(ctx, s, p, head(controls, count), outcomes{})
		if err != nil {
			return nil, err
		}
		simd.AddScaled(goals.RawMatrix().Data, -1, biased.RawMatrix().Data)
		simd.AddScaled(goals.RawMatrix().Data, 1, p.mapped.RawMatrix().Data[:p.own*len(t.unit)])
		giveBack(biased)
	}
	return t.restore(goals), nil
}

// classOf returns the group of a source row's label, or −1 if the target has no such class.
func (t *target) classOf(r row) int {
	if g, ok := t.groupOf[r.label]; ok {
		return g
	}
	return -1
}

// draw returns n rows of y with the groups in the given mix, or at most n in
// the target's own. Fixing each group's count takes that noise out of a split.
func (t *target) draw(n int, mix []float64, rng *rand.Rand) []int {
	if mix == nil {
		if n >= len(t.fair) {
			return t.fair
		}
		mix = t.shares
	}
	drawn := make([]int, 0, n)
	due := rng.Float64()
	for g, share := range mix {
		due += share * float64(n)
		if count := min(int(due), n) - len(drawn); count > 0 {
			members := shuffled(t.members[g], rng)
			for k := range count {
				drawn = append(drawn, members[k%len(members)])
			}
		}
	}
	return drawn
}

// problem is a split's source rows in standard space.
type problem struct {
	mapped    *mat.Dense // by the current map
	origin    *mat.Dense // by the prior, when the settings need them
	own       int        // how many rows, from the first, need barycentres
	masses    []float64
	classes   []int     // among the target's groups, or −1
	labels    []int     // the source's own labels, numbered
	responses []float64 // nil, or in standard units with NaN for none
}

// outcomes are the groups and the responses of the rows on a split's other side. Either may be nil.
type outcomes struct {
	groups    []int
	responses []float64
}

// barycentres couples p to the rows y, of which nothing need be known, and returns the
// barycentres of p's own rows in a borrowed matrix.
func (c *coupler) barycentres(ctx context.Context, s Settings, p problem, y *mat.Dense, known outcomes) (*mat.Dense, error) {
	coupling, err := c.solve(ctx, s, p, y, known)
	if err != nil {
		return nil, fmt.Errorf("couple a split: %w", err)
	}
	sources, _ := coupling.Dims()
	out := borrow(sources, y.RawMatrix().Cols)
	out.Copy(p.mapped)
	coupling.BarycentresTo(out, y)
	if s.Coupling == couplingPartial || s.Coupling == couplingUnbalanced {
		// Mass that is not moved stays where the current map puts it.
		moved, _ := coupling.Marginals()
		for i, mass := range moved {
			if mass *= float64(len(moved)); p.masses != nil {
				mass = moved[i] / p.masses[i]
			}
			floats.Scale(min(mass, 1), out.RawRowView(i))
			simd.AddScaled(out.RawRowView(i), 1-min(mass, 1), p.mapped.RawRowView(i))
		}
	}
	return mat.NewDense(p.own, y.RawMatrix().Cols, out.RawMatrix().Data[:p.own*y.RawMatrix().Cols]), nil
}

func (c *coupler) solve(ctx context.Context, s Settings, p problem, y *mat.Dense, known outcomes) (*ot.Coupling, error) {
	if s.Steps > 0 {
		joint := ot.Joint{LambdaGamma: max(s.LambdaGamma, 1e-9), MaxIterations: s.Steps}
		solution, err := joint.Couple(ctx, ot.Samples{Source: p.origin, Target: y, SourceWeights: p.masses}, p.mapped)
		return solution.Coupling, err
	}
	if s.Coupling == couplingExact && p.distanceAlone(s, known) {
		return c.solveByDistance(ctx, p, y)
	}
	cost, usual := p.cost(s, y, known)
	defer giveBack(cost)
	var solution ot.Solution
	var err error
	// A split is one noisy draw among many, so a loose tolerance does no harm.
	const tolerance, passes = 1e-3, 1000
	epsilon := s.Epsilon * usual
	switch s.Coupling {
	case couplingEntropic:
		solution, err = ot.Entropic{Epsilon: epsilon, Tolerance: tolerance, MaxIterations: passes}.Solve(ctx, cost, p.masses, nil)
	case couplingClass:
		solution, err = ot.ClassRegularised{Epsilon: epsilon, Eta: epsilon, Labels: p.labels, Tolerance: tolerance, MaxIterations: passes}.Solve(ctx, cost, p.masses, nil)
	case couplingPartial:
		solution, err = ot.Partial{Mass: s.Mass}.Solve(ctx, cost, p.masses, nil)
	case couplingUnbalanced:
		solution, err = ot.Unbalanced{Epsilon: epsilon, Rho: usual / 2, Tolerance: tolerance, MaxIterations: passes}.Solve(ctx, cost, p.masses, nil)
	default:
		if p.masses != nil {
			return c.assign(ctx, p, y.RawMatrix().Rows, func(dst *mat.Dense, rows []int) { pickTo(dst, cost, rows) })
		}
		solution, err = c.exact.Solve(ctx, cost, nil, nil)
	}
	return solution.Coupling, err
}

// distanceAlone reports whether cost would add nothing to the squared distances.
func (p problem) distanceAlone(s Settings, known outcomes) bool {
	byClass := len(known.groups) > 0 && slices.Max(p.classes) >= 0
	byResponse := len(known.responses) > 0 && len(p.responses) > 0
	return s.LambdaGamma == 0 && !byClass && !byResponse
}

// solveByDistance is the exact coupling under squared distances. For unequal
// masses it works them out where they are used, and never holds them all.
func (c *coupler) solveByDistance(ctx context.Context, p problem, y *mat.Dense) (*ot.Coupling, error) {
	if p.masses == nil {
		cost := squaredDistances(p.mapped, y)
		defer giveBack(cost)
		solution, err := c.exact.Solve(ctx, cost, nil, nil)
		return solution.Coupling, err
	}
	points := borrowPoints(y)
	defer sparePoints.Put(points)
	return c.assign(ctx, p, points.Len(), func(dst *mat.Dense, rows []int) { points.SquaredDistancesOf(dst, p.mapped, rows) })
}

// assign stands in for the exact coupling of rows with unequal masses to m others, at a
// fraction of its cost. It solves an assignment for a draw of the rows by mass,
// and sends each other row where it would go if it had no mass at all: to the
// target row that is cheapest at the assignment's prices. The coupling has only
// p's own rows. costsTo writes the costs of some of p's rows.
func (c *coupler) assign(ctx context.Context, p problem, m int, costsTo func(dst *mat.Dense, rows []int)) (*ot.Coupling, error) {
	drawn, due := make([]int, 0, m), 0.5
	for i, mass := range p.masses {
		for due += mass * float64(m); len(drawn) < min(int(due), m); {
			drawn = append(drawn, i)
		}
	}
	square := borrow(len(drawn), m)
	defer giveBack(square)
	costsTo(square, drawn)
	solution, err := c.exact.Solve(ctx, square, nil, nil)
	if err != nil {
		return nil, err
	}
	entries, matched := make([]ot.Entry, 0, p.own+m), make([]bool, p.own)
	for e := range solution.Coupling.NonZeros() {
		if e.Source = drawn[e.Source]; e.Source < p.own {
			entries, matched[e.Source] = append(entries, e), true
		}
	}
	const batch = 48 // rows whose costs stay in the cache
	for rows := range slices.Chunk(vec.Where(p.own, func(i int) bool { return !matched[i] }), min(batch, len(drawn))) {
		costsTo(head(square, len(rows)), rows)
		for k, i := range rows {
			_, cheapest := simd.Least(square.RawRowView(k), solution.TargetDuals, math.Inf(1))
			entries = append(entries, ot.Entry{Source: i, Target: cheapest, Mass: 1})
		}
	}
	return ot.NewSparseCoupling(p.own, m, entries)
}

// cost returns ‖T(x) − y‖² + d·λγ·C / max C in a borrowed matrix, and its mean.
// A labelled row pays extra to leave its class, or in proportion to the squared difference of the responses.
func (p problem) cost(s Settings, y *mat.Dense, known outcomes) (cost *mat.Dense, usual float64) {
	m, d := y.Dims()
	cost = squaredDistances(p.mapped, y)
	values := cost.RawMatrix().Data
	if s.LambdaGamma > 0 {
		travel := squaredDistances(p.origin, y)
		defer giveBack(travel)
		_, most := simd.Bounds(travel.RawMatrix().Data)
		simd.AddScaled(values, float64(d)*s.LambdaGamma/math.Max(most, 1e-12), travel.RawMatrix().Data)
	}
	usual = max(mean(values), 1e-12)
	for i, class := range p.classes {
		if class < 0 {
			continue
		}
		for j, g := range known.groups {
			if g != class {
				values[i*m+j] += 4 * usual
			}
		}
	}
	for i, own := range p.responses {
		for j := 0; j < len(known.responses) && !math.IsNaN(own); j++ {
			// A partner with no response costs what one drawn at random would.
			extra := square(own - known.responses[j])
			if math.IsNaN(extra) {
				extra = 1 + own*own
			}
			values[i*m+j] += usual * min(extra, 4)
		}
	}
	return cost, usual
}
