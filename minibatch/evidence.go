package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// neighbourCount is how many source neighbours a row is expected to share a class with.
const neighbourCount = 10

// validationSet is the source rows on which maps are compared.
type validationSet struct {
	t          *target
	rows       []row
	x          *mat.Dense
	neighbours [][]int  // of each row, when there are enough
	labelled   []row    // of classes that the target has
	known      *landing // nil, or of these very rows

	// These serve misfits, which need as many rows on one side as on the other.
	count   int
	heldOut []int
	spacing []float64
}

// evidence is the measurements of one map on a validation set. Its slices have a
// value per row, so that two maps compare in pairs.
type evidence struct {
	z      *mat.Dense // the rows, mapped to standard space
	groups []int
	gaps   []float64
	// agreement averages to Cohen's kappa between the groups that a row and its
	// source neighbours land in. A wrong map cuts through clusters, and lowers it.
	agreement []float64
	// correct is 1 for each labelled row that lands nearest its own class.
	correct []float64
	// misfits is filled in by a review.
	misfits []float64
}

func (r *refitter) newValidationSet(rows, labelled []row) *validationSet {
	t := r.t
	set := &validationSet{t: t, rows: rows, x: matrix(rows), labelled: filter(labelled, func(r row) bool { return t.classOf(r) >= 0 })}
	if r.checked != nil && slices.EqualFunc(r.checked.rows, rows, func(a, b row) bool { return &a.x[0] == &b.x[0] }) {
		set.known = r.checked
	}
	k := min(neighbourCount, len(rows)/32)
	if len(t.names) < 2 || k == 0 {
		return set
	}
	kind := priorFeature
	if t.sharedUnit {
		kind = priorShared
	}
	z := t.standardise(newPrior(kind, true, r.g.moments, t.moments, t.unit, r.report.Stuck).apply(set.x))
	distanceRows(z, z, func(i int, squared []float64) {
		squared[i] = math.Inf(1)
		nearest := make([]int, 0, k+1)
		for j, v := range squared {
			if len(nearest) == k && v >= squared[nearest[k-1]] {
				continue
			}
			at := len(nearest)
			for at > 0 && squared[nearest[at-1]] > v {
				at--
			}
			nearest = first(slices.Insert(nearest, at, j), k)
		}
		set.neighbours = append(set.neighbours, nearest)
	})
	return set
}

// gaps returns, for rows in standard space, the group that each lands in and the
// log ratio of its distance from the target to that group's own spacing.
func (t *target) gaps(z *mat.Dense) (groups []int, gaps []float64) {
	groups, gaps = t.locate(z)
	for i, g := range groups {
		gaps[i] -= t.spacing[g]
	}
	return groups, gaps
}

// A landing is where a map sends some rows, on the terms of gaps. It is immutable.
type landing struct {
	rows    []row
	mapping *mapping
	z       *mat.Dense
	groups  []int
	gaps    []float64
}

// land maps rows, whose values are x.
func (t *target) land(rows []row, x *mat.Dense, m *mapping) *landing {
	l := &landing{rows: rows, mapping: m, z: t.standardise(m.apply(x))}
	l.groups, l.gaps = t.gaps(l.z)
	return l
}

func (set *validationSet) evaluate(m *mapping) *evidence {
	l := set.known
	if l == nil || l.mapping != m {
		l = set.t.land(set.rows, set.x, m)
	}
	e := &evidence{z: l.z, groups: l.groups, gaps: l.gaps}
	mix := set.t.mixOf(e.groups)
	chance := floats.Dot(mix, mix)
	for i, neighbours := range set.neighbours {
		same := 0.0
		for _, j := range neighbours {
			if e.groups[j] == e.groups[i] {
				same += 1 / float64(len(neighbours))
			}
		}
		e.agreement = append(e.agreement, (same-chance)/max(1-chance, 0.01))
	}
	if len(set.labelled) > 0 {
		groups, _ := set.t.locate(set.t.standardise(m.apply(matrix(set.labelled))))
		e.correct = set.t.correctness(set.labelled, groups)
	}
	return e
}

// correctness returns 1 for each labelled row whose predicted group is its class, and 0 for the others.
func (t *target) correctness(labelled []row, predicted []int) []float64 {
	correct := make([]float64, len(labelled))
	for i, r := range labelled {
		if predicted[i] == t.classOf(r) {
			correct[i] = 1
		}
	}
	return correct
}

// evaluateWithMisfits adds misfits to evaluate, for a set whose rows are in random order.
//
// A held-out row's misfit is log(st / √(ss·tt)), where st is its distance to the
// nearest target row, ss to the nearest other mapped row, and tt the spacing of
// target rows there. It averages 0 between two samples of one distribution,
// and unlike a distance it cannot be lowered by shrinking the rows.
func (set *validationSet) evaluateWithMisfits(m *mapping) *evidence {
	t, e := set.t, set.evaluate(m)
	if set.count == 0 {
		set.count = min(len(set.rows), t.fairAnchors)
		for i, r := range set.rows {
			if r.heldOut {
				set.heldOut = append(set.heldOut, i)
			}
		}
		if len(set.heldOut) < 16 {
			set.heldOut = numbers(min(len(set.rows), 256))
		}
		squared := make([]float64, set.count)
		distanceRows(head(t.y, set.count), head(t.y, set.count), func(i int, to []float64) { squared[i] = t.nearestDistinct(to) })
		set.spacing = t.groupMeans(t.logDistances(squared))
	}
	heldOut := pick(e.z, set.heldOut)
	nearest, across := nearestRows(heldOut, head(t.y, set.count), false)
	within := make([]float64, len(set.heldOut))
	distanceRows(heldOut, head(e.z, set.count), func(i int, squared []float64) {
		within[i] = t.nearestDistinct(squared)
	})
	e.misfits = t.logDistances(across)
	for i, v := range t.logDistances(within) {
		e.misfits[i] -= (v + set.spacing[t.group[nearest[i]]]) / 2
	}
	return e
}

// nearestDistinct returns the least of a row's squared distances, leaving out the row itself and its repeats.
func (t *target) nearestDistinct(squared []float64) float64 {
	least := math.Inf(1)
	for _, v := range squared {
		if v < least && v > t.floor {
			least = v
		}
	}
	if math.IsInf(least, 1) {
		return 0
	}
	return least
}

func numbers(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// matchesTarget reports whether the mapped rows lie among the target's about as its own rows do.
func (e *evidence) matchesTarget() bool {
	return mean(e.misfits) < negligibleMisfit+significantZ*min(standardError(e.misfits), negligibleMisfit)
}

// contradicted reports whether labelled rows land in their class clearly less often than target rows do.
func (e *evidence) contradicted(t *target) bool {
	n, expected := float64(len(e.correct)), min(t.selfAgreement, 0.99)
	return n > 0 && mean(e.correct) < expected-accuracySlack-decisiveZ*math.Sqrt(expected*(1-expected)/n)
}

// fitsWithLabels reports whether the mapped rows match the target, and no labelled rows say otherwise.
func (e *evidence) fitsWithLabels(t *target) bool { return e.matchesTarget() && !e.contradicted(t) }

// labelledDriftZ returns by how many standard errors the images of some labelled rows land in their classes more often
// once they have the target's moments at their own class mix. A change of the mix alone gives no such gain.
func (r *refitter) labelledDriftZ(labelled []row, m *mapping) float64 {
	t, g := r.t, r.g
	labelled = filter(labelled, func(source row) bool { return t.classOf(source) >= 0 && g.fence.admits(source) })
	classes := make([]int, len(labelled))
	for i, source := range labelled {
		classes[i] = t.classOf(source)
	}
	mix := t.mixOf(classes)
	// One class alone can be moved onto its like whatever happened to it, as to a stronger leak.
	if len(labelled) == 0 || (1-slices.Max(mix))*float64(len(labelled)) < minTestRows {
		return 0
	}
	correct := func(images *mat.Dense) []float64 {
		landed, _ := t.locate(t.standardise(images))
		return t.correctness(labelled, landed)
	}
	images := m.apply(matrix(labelled))
	matched := newPrior(priorFeature, true, momentsOf(rowsOf(images)), t.momentsAt(mix), t.unit, nil).apply(images)
	return pairedZ(correct(matched), correct(images))
}
