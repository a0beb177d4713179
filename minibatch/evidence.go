package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// neighbourCount is how many source neighbours a row is expected to share a class with.
const neighbourCount = 10

// panel is a set of source rows by which maps are judged.
type panel struct {
	t          *target
	rows       []row
	x          *mat.Dense
	neighbours [][]int // of each row, when there are enough
	labelled   []row   // of classes that the target has

	// These serve misfits, which need as many rows on one side as on the other.
	count   int
	held    []int
	spacing []float64
}

// evidence is what a panel sees of one map. Its slices have a value per row, so that two maps compare in pairs.
type evidence struct {
	z      *mat.Dense // the rows, mapped to standard space
	groups []int
	gaps   []float64
	// agreement averages to Cohen's kappa between the groups that a row and its
	// source neighbours land in. A wrong map cuts through clusters, and lowers it.
	agreement []float64
	// right is 1 for each labelled row that lands nearest its own class.
	right []float64
	// misfits is filled in by a review.
	misfits []float64
}

func (r *refitter) newPanel(rows, labelled []row) *panel {
	t := r.t
	p := &panel{t: t, rows: rows, x: matrix(rows), labelled: filter(labelled, func(r row) bool { return t.classOf(r) >= 0 })}
	k := min(neighbourCount, len(rows)/32)
	if len(t.names) < 2 || k == 0 {
		return p
	}
	kind := priorFeature
	if t.alike {
		kind = priorShared
	}
	z := t.standardise(newPrior(kind, true, r.g.spread, t.spread, t.unit, r.report.Stuck).apply(p.x))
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
		p.neighbours = append(p.neighbours, nearest)
	})
	return p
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

func (p *panel) judge(m *mapping) *evidence {
	e := &evidence{z: p.t.standardise(m.apply(p.x))}
	e.groups, e.gaps = p.t.gaps(e.z)
	mix := p.t.mixOf(e.groups)
	chance := floats.Dot(mix, mix)
	for i, neighbours := range p.neighbours {
		same := 0.0
		for _, j := range neighbours {
			if e.groups[j] == e.groups[i] {
				same += 1 / float64(len(neighbours))
			}
		}
		e.agreement = append(e.agreement, (same-chance)/max(1-chance, 0.01))
	}
	if len(p.labelled) > 0 {
		groups, _ := p.t.locate(p.t.standardise(m.apply(matrix(p.labelled))))
		e.right = p.t.marks(p.labelled, groups)
	}
	return e
}

// marks returns 1 for each labelled row whose guessed group is its class, and 0 for the others.
func (t *target) marks(labelled []row, guesses []int) []float64 {
	right := make([]float64, len(labelled))
	for i, r := range labelled {
		if guesses[i] == t.classOf(r) {
			right[i] = 1
		}
	}
	return right
}

// examine is judge with misfits, for a panel whose rows are in random order.
//
// A held-out row's misfit is log(st / √(ss·tt)), where st is its distance to the
// nearest target row, ss to the nearest other mapped row, and tt the spacing of
// target rows there. It averages 0 between two samples of one distribution,
// and unlike a distance it cannot be lowered by shrinking the rows.
func (p *panel) examine(m *mapping) *evidence {
	t, e := p.t, p.judge(m)
	if p.count == 0 {
		p.count = min(len(p.rows), t.fairAnchors)
		for i, r := range p.rows {
			if r.held {
				p.held = append(p.held, i)
			}
		}
		if len(p.held) < 16 {
			p.held = numbers(min(len(p.rows), 256))
		}
		squared := make([]float64, p.count)
		distanceRows(head(t.y, p.count), head(t.y, p.count), func(i int, to []float64) { squared[i] = t.nearestDistinct(to) })
		p.spacing = t.groupMeans(t.logDistances(squared))
	}
	held := pick(e.z, p.held)
	nearest, across := nearestRows(held, head(t.y, p.count), false)
	within := make([]float64, len(p.held))
	distanceRows(held, head(e.z, p.count), func(i int, squared []float64) {
		within[i] = t.nearestDistinct(squared)
	})
	e.misfits = t.logDistances(across)
	for i, v := range t.logDistances(within) {
		e.misfits[i] -= (v + p.spacing[t.group[nearest[i]]]) / 2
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

// inPlace reports whether the mapped rows lie among the target's about as its own rows do.
func (e *evidence) inPlace() bool { return mean(e.misfits) < 0.1+2*min(standardError(e.misfits), 0.1) }

// contradicted reports whether labelled rows land in their class clearly less often than target rows do.
func (e *evidence) contradicted(t *target) bool {
	n, expected := float64(len(e.right)), min(t.selfAgreement, 0.99)
	return n > 0 && mean(e.right) < expected-0.05-3*math.Sqrt(expected*(1-expected)/n)
}
