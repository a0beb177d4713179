package minibatch

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// chooseSupervised returns a map fitted to the labelled rows if, on labelled rows
// that it was not given, their classifier beats the best map so far.
func (r *refitter) chooseSupervised(set *validationSet, base, best *candidate) (*candidate, error) {
	t := r.t
	if len(set.labelled) < minSupervisedRows || best.fitsWithLabels(t) {
		return best, nil
	}
	z := t.standardise(base.prior.apply(matrix(set.labelled)))
	var correct []float64
	var shrinkage float64
	// On a tie the least shrinkage wins, unless there are too few rows for the map to follow it.
	choices := []float64{0.003, 0.03, 0.3, 3}
	if len(set.rows) < r.g.features {
		slices.Reverse(choices)
	}
	for _, choice := range choices {
		if correctness := t.correctness(set.labelled, t.crossValidate(set.labelled, z, choice)); correct == nil || pairedZ(correctness, correct) > suggestiveZ {
			correct, shrinkage = correctness, choice
		}
	}
	// A map that has removed most of the misfit keeps more of the rows than their class, and is hard to beat.
	threshold := float64(supervisedZ)
	if best.misfitRemoved(base) > promisingMisfitRemoved {
		threshold = decisiveZ
	}
	if pairedZ(correct, best.correct) <= threshold {
		return best, nil
	}
	supervised, err := r.fitSupervised(base, best.mapping, shrinkage)
	if err != nil {
		return best, nil
	}
	supervised.evidence = set.evaluateWithMisfits(supervised.mapping)
	if supervised.mapping.flaw(t, supervised.prior, supervised.z) != "" {
		return best, nil
	}
	supervised.why = because(reasonCrossValidation, len(correct), 100*mean(correct), 100*mean(best.correct))

	// The labels may only have been needed to turn the rows the right way, and transport can then be exact.
	if !r.enoughForTransport(set) {
		return supervised, nil
	}
	refined, err := r.newPullPath(base, supervised.mapping).run(pulls[len(pulls)-1], 2*splitsPerPull)
	if err != nil {
		return nil, err
	}
	refined.evidence = set.evaluateWithMisfits(refined.mapping)
	if refined.fitsWithLabels(t) && refined.mapping.flaw(t, refined.prior, refined.z) == "" {
		refined.why = because(reasonStartedFromLabels)
		return refined, nil
	}
	return supervised, nil
}

// fitSupervised returns a map that takes each row of the pool to the nearest target row
// of its class, as a classifier of the labelled rows predicts it. The labelled rows
// have half of the weight. unsupervised is a map to ask about classes that have no labelled row.
func (r *refitter) fitSupervised(base *candidate, unsupervised *mapping, shrinkage float64) (*candidate, error) {
	t := r.t
	labelled := r.usableLabelled()
	if len(labelled) < minSupervisedRows {
		return nil, errors.New("too few labelled rows remain")
	}
	rows := slices.Concat(labelled, filter(r.soundPool(), func(source row) bool { return source.label == "" || t.classOf(source) >= 0 }))
	x := matrix(rows)
	z := t.standardise(base.prior.apply(x))
	weights := slices.Repeat([]float64{1}, len(rows))
	for i := range labelled {
		weights[i] = max(1, float64(len(rows)-len(labelled))/float64(len(labelled)))
	}
	classes := t.classify(head(z, len(labelled)), t.classesOf(labelled), nil, shrinkage, z)
	t.keepUnlabelledClasses(classes, labelled, t.standardise(unsupervised.apply(x)))
	known := func() {
		for i, source := range rows {
			if class := t.classOf(source); class >= 0 {
				classes[i] = class
			}
		}
	}
	known()
	classes = t.classify(z, classes, weights, shrinkage, z)
	known()

	c := &candidate{recipe: recipe{prior: base.recipe.prior, pull: shrinkage / 30, shrinkage: shrinkage}, why: base.why, prior: base.prior}
	basis := r.linearBasis(c.prior)
	for range 2 {
		sums := moments.New(basis.inputCount(), r.g.features)
		basis.addPairs(sums, c.prior, x, t.restore(t.nearestInClass(z, classes)), weights)
		var err error
		if c.mapping, err = c.prior.regress(r.s, t, sums, basis, c.recipe.pull); err != nil {
			return nil, err
		}
		z = t.standardise(c.mapping.apply(x))
	}
	return c, nil
}

// usableLabelled returns the labelled rows, less outliers and classes that the target lacks.
func (r *refitter) usableLabelled() []row {
	return filter(r.g.labelled, func(source row) bool { return r.t.classOf(source) >= 0 && r.g.fence.admits(source) })
}

func (t *target) classesOf(rows []row) []int {
	classes := make([]int, len(rows))
	for i, r := range rows {
		classes[i] = t.classOf(r)
	}
	return classes
}

// keepUnlabelledClasses guards against labels that cover only some classes. If
// rows land in the other classes far more often than the labelled rows do, which
// come first in z, those classes are really there, and the rows keep them.
func (t *target) keepUnlabelledClasses(classes []int, labelled []row, z *mat.Dense) {
	covered := t.mixOf(t.classesOf(labelled))
	if !slices.Contains(covered, 0) {
		return
	}
	landed, _ := t.locate(z)
	uncovered := func(groups []int) float64 {
		return float64(len(filter(groups, func(g int) bool { return covered[g] == 0 }))) / float64(max(1, len(groups)))
	}
	n := len(labelled)
	share := uncovered(landed[n:])
	if share-uncovered(landed[:n]) <= significantZ*math.Sqrt(share*(1-share)/float64(n)) {
		return
	}
	for i, g := range landed {
		if covered[g] == 0 {
			classes[i] = g
		}
	}
}

// nearestInClass returns for each row the nearest target row of its class, once the class's two means coincide.
func (t *target) nearestInClass(z *mat.Dense, classes []int) *mat.Dense {
	goals := mat.DenseCopyOf(z)
	for g, members := range t.members {
		index := filter(numbers(len(classes)), func(i int) bool { return classes[i] == g })
		if len(index) == 0 {
			continue
		}
		part, shift := pick(z, index), slices.Clone(t.groupMoments[g].mean)
		for k := range index {
			simd.AddScaled(shift, -1/float64(len(index)), part.RawRowView(k))
		}
		for k := range index {
			floats.Add(part.RawRowView(k), shift)
		}
		nearest, _ := nearestRows(part, pick(t.y, first(members, 256)), false)
		for k, i := range index {
			goals.SetRow(i, t.y.RawRowView(members[nearest[k]]))
		}
	}
	return goals
}
