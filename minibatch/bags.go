package minibatch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot/loss"
)

// MaxBagRows is the most rows, and the most labels, that a Bag may have.
const MaxBagRows = 1024

const (
	// modelWeight is the weight of a row's cost under the model, where its cost by the other bags has 1.
	modelWeight = 0.3
	// bagShrinkage is added to the covariance within classes, in standard space.
	bagShrinkage = 0.3
	// Bags are matched in up to bagFolds groups, each by the classes of the others.
	bagFolds = 12
	// bagRounds bounds the passes over the groups, and the fits of a warm-up.
	bagRounds = 3
)

// Bag is source rows whose labels are known as a set, but not row by row.
type Bag struct {
	X *mat.Dense // at least one row
	// Labels come in any order. With fewer than there are rows, some rows stay
	// unlabelled. With more, some belong to rows that were lost.
	Labels []string
}

// MatchBags assigns each bag's labels to its rows, and returns the rows for
// Admit, bag by bag. The result does not depend on the order of a bag's labels.
// It does not change the learner. Since a learner keeps only a few hundred
// labelled rows, the bags past a draw of MaxBagRows rows come back unlabelled.
//
// A row is likely to get a label if the guide's model puts it near the target's
// rows of that class, and if it lies near the source rows that have the label
// already. Bags correct each other, so it pays to pass some earlier ones again.
// With no guide, as in the warm-up, MatchBags fits models of its own to
// the bags and the rows admitted so far, in turn with matching.
//
// It panics if the shapes disagree.
func (l *Learner) MatchBags(ctx context.Context, ref *Reference, g *Guide, bags []Bag) ([]Rows, error) {
	if ref == nil || ref.seen == 0 || !ref.target(l.settings).labelled {
		return nil, errors.New("bags need a target with labels of at least two classes")
	}
	m := &bagMatcher{t: ref.target(l.settings), assigned: make([]Rows, len(bags))}
	rows := 0
	for _, k := range newRand(uint64(l.settings.Seed), uint64(l.state.admitted)).Perm(len(bags)) {
		m.assigned[k] = Rows{X: bags[k].X}
		m.assigned[k].mustHave(l.state.features)
		size := max(m.assigned[k].count(), len(bags[k].Labels))
		if size > MaxBagRows {
			return nil, fmt.Errorf("a bag has %d rows, and the limit is %d", size, MaxBagRows)
		}
		if len(bags[k].Labels) > 0 && rows < MaxBagRows {
			rows += size
			m.open = append(m.open, &openBag{Rows: &m.assigned[k], labels: slices.Sorted(slices.Values(bags[k].Labels))})
		}
	}
	if len(m.open) == 0 {
		return m.assigned, nil
	}
	if g != nil {
		return m.assigned, m.match(ctx, g, slices.Concat(g.labelled, l.state.labelled.after(float64(g.seen[l.partition]))))
	}
	for range bagRounds {
		trial := NewLearner(l.settings, l.state.features, l.partition, l.Summary())
		for _, bag := range m.assigned {
			trial.Admit(bag)
		}
		g, _, err := Refit(ctx, l.settings, ref, map[int]*Summary{l.partition: trial.Summary()}, nil)
		if err != nil {
			return nil, err
		}
		before := slices.Clone(m.assigned)
		if err := m.match(ctx, g, l.state.labelled.after(0)); err != nil {
			return nil, err
		}
		if slices.EqualFunc(before, m.assigned, func(a, b Rows) bool { return slices.Equal(a.Labels, b.Labels) }) {
			break
		}
	}
	return m.assigned, nil
}

type bagMatcher struct {
	t        *target
	assigned []Rows
	open     []*openBag
	known    []row // under the prior, in standard space
	matching loss.Matching
}

// openBag is a bag that is being matched.
type openBag struct {
	*Rows
	labels []string
	z      *mat.Dense // the rows under the prior, in standard space
	byMap  *mat.Dense // the cost of each row and class, as the model has it
	cost   float64    // of the last assignment
}

// match makes two first guesses, by the model and by the bags' class shares. It lets
// the bags correct each other from each, and keeps the cheaper result. known is
// source rows whose labels are known.
func (m *bagMatcher) match(ctx context.Context, g *Guide, known []row) error {
	t, inBags := m.t, map[uint64]bool{}
	for _, bag := range m.open {
		bag.z, bag.byMap = t.standardise(g.prior.apply(bag.X)), t.classDistances(t.standardise(g.model.mapping.apply(bag.X)))
		for i := range bag.count() {
			inBags[row{x: bag.X.RawRowView(i)}.id()] = true
		}
	}
	m.known = nil
	for _, r := range filter(known, func(r row) bool { return !inBags[r.id()] }) {
		m.known = append(m.known, row{x: t.standardise(g.prior.apply(matrix([]row{r}))).RawRowView(0), label: r.label})
	}
	byMap, err := m.iterate(ctx, func(bag *openBag) *mat.Dense { return bag.byMap })
	means := m.meansByShares()
	if err != nil || len(m.open) == 1 || means == nil {
		return err
	}
	kept := slices.Clone(m.assigned)
	byShares, err := m.iterate(ctx, func(bag *openBag) *mat.Dense {
		costs := mat.NewDense(bag.count(), len(t.names), nil)
		simd.SquaredDistances(costs, bag.z, means)
		t.logDistances(costs.RawMatrix().Data)
		return costs
	})
	if byMap <= byShares {
		copy(m.assigned, kept)
	}
	return err
}

// iterate assigns labels by a first guess at each row's cost in each class, corrects, and returns the total cost.
func (m *bagMatcher) iterate(ctx context.Context, initial func(*openBag) *mat.Dense) (total float64, err error) {
	for _, bag := range m.open {
		if _, err := m.assign(ctx, bag, initial(bag)); err != nil {
			return 0, err
		}
	}
	for round, changed := 0, true; changed && round < bagRounds; round++ {
		changed = false
		for fold := range min(bagFolds, len(m.open)) {
			moved, err := m.reassign(ctx, fold)
			if err != nil {
				return 0, err
			}
			changed = changed || moved
		}
	}
	for _, bag := range m.open {
		total += bag.cost
	}
	return total, nil
}

// correct matches one group of bags again, and reports whether a label moved.
// The group itself is left out, or it would only repeat its labels.
func (m *bagMatcher) reassign(ctx context.Context, fold int) (changed bool, err error) {
	var asked []row
	given := slices.Clone(m.known)
	for k, bag := range m.open {
		for i := range bag.count() {
			if r := (row{x: bag.z.RawRowView(i), label: bag.label(i)}); k%bagFolds == fold {
				asked = append(asked, r)
			} else {
				given = append(given, r)
			}
		}
	}
	given = filter(given, func(r row) bool { return m.t.classOf(r) >= 0 && inlier(r.x) })
	if len(given) == 0 {
		return false, nil
	}
	byOthers, next := m.t.meanDistances(thin(given, 256), matrix(asked)), 0
	for k := fold; byOthers != nil && k < len(m.open); k += bagFolds {
		bag, costs := m.open[k], new(mat.Dense)
		costs.Scale(modelWeight, bag.byMap)
		costs.Add(costs, byOthers.Slice(next, next+bag.count(), 0, len(m.t.names)))
		moved, err := m.assign(ctx, bag, costs)
		if err != nil {
			return false, err
		}
		changed, next = changed || moved, next+bag.count()
	}
	return changed, nil
}

// assign gives a bag's rows the labels of least total cost, from a cost for each
// row and class. Lost rows, missing labels and classes that the target lacks cost
// the same with any partner, so they take what is left.
func (m *bagMatcher) assign(ctx context.Context, bag *openBag, byClass *mat.Dense) (changed bool, err error) {
	size := max(bag.count(), len(bag.labels))
	labels, costs := Rows{Labels: make([]string, size)}, mat.NewDense(1, size*size, nil)
	copy(labels.Labels, bag.labels)
	for j := range size {
		if class := m.t.classOf(row{label: labels.label(j)}); class >= 0 {
			for i := range bag.count() {
				costs.Set(0, i*size+j, byClass.At(i, class))
			}
		}
	}
	var cost [1]float64
	if err := m.matching.Solve(ctx, cost[:], nil, costs); err != nil {
		return false, err
	}
	before := bag.Labels
	bag.Labels, bag.cost = make([]string, bag.count()), cost[0]
	for i := range bag.Labels {
		bag.Labels[i] = labels.Labels[m.matching.Columns(0)[i]]
	}
	return !slices.Equal(before, bag.Labels), nil
}
