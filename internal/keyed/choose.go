package keyed

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/response"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// choose gives the key the best map for the rows, and reports whether that is a new one.
func (f *fitter) choose() (changed bool) {
	k := f.k
	// What the labels put in its place is no map to learn on from.
	k.unreplace()
	if f.cautious() {
		changed = f.diagnose()
	} else {
		changed = f.match()
	}
	if m, found := f.replacement(); found {
		k.own, k.learned, k.replaced = m, k.own, true
	}
	k.newLabels = 0
	f.measureMove()
	return changed
}

func (k *Key) unreplace() {
	if k.replaced {
		k.own, k.learned, k.replaced = k.learned, nil, false
	}
}

// replacement returns the map that labelled rows ask for in place of the key's own, if any. It is nil for the shared map.
func (f *fitter) replacement() (steered *keymap.Map, found bool) {
	rows := vec.Where(count(f.x), func(i int) bool { return f.rows.class[i] >= 0 })
	if r := f.t.response; r != nil {
		y := response.Numbers(f.labels)
		steered, rows = f.steered(), vec.Where(len(y), func(i int) bool { return !math.IsNaN(r.Standard(y[i])) })
	}
	if found = steered != nil || f.followsSupervised(rows); len(rows) < judgedRows/2 {
		return steered, found
	}
	images := f.served()
	if found {
		images = f.images(steered)
	}
	// The map has seen these labels, which can only flatter it.
	if response.Worse(f.losses(images, rows), f.losses(f.rows.z, rows)) > fallbackZ {
		return f.t.identity, true
	}
	return steered, found
}

// losses returns those of a model that is frozen on the target, on some labelled rows among the images z.
func (f *fitter) losses(z *mat.Dense, rows []int) []float64 {
	if z = vec.PickRows(z, rows); f.t.response != nil {
		return f.t.response.Losses(f.t.raw(z), response.Numbers(vec.Pick(f.labels, rows)))
	}
	losses := make([]float64, len(rows))
	for i, class := range f.t.anchors.classesOf(z) {
		losses[i] = hit(class != f.rows.class[rows[i]])
	}
	return losses
}

// match gives the key the map that best takes its rows onto the target's, and reports whether that is a new one.
func (f *fitter) match() (changed bool) {
	k := f.k
	var best *candidate
	if f.t.rehearsal.recipe != keymap.Barycentric {
		best = f.chooseAffine()
	}
	done := false
	if best == nil || f.labelsFavourClasses(best) {
		changed, done = f.chooseBarycentric()
	}
	if !done {
		if best == nil {
			best = f.try(nil, 0)
		}
		changed = best.m != k.own && (best.m != nil || k.own.Recipe != keymap.Shared)
		f.adopt(best)
	}
	return changed
}

// served returns the rows as the key's map takes them, in standard space.
func (f *fitter) served() *mat.Dense {
	k := f.k
	mapped := f.images(k.own)
	if k.own != nil && k.own.Classes != nil {
		for i := range count(mapped) {
			k.own.Apply(mapped.RawRowView(i), f.x.RawRowView(i))
		}
		f.t.standardise(mapped)
	}
	return mapped
}

func (f *fitter) measureMove() {
	moves := f.served().RawMatrix().Data
	f.k.moved = floats.Distance(moves, f.rows.z.RawMatrix().Data, 2) / math.Sqrt(float64(len(moves)))
}

// chooseAffine returns the likeliest of the maps that may be trusted on these rows.
func (f *fitter) chooseAffine() *candidate {
	k := f.k
	incumbent := f.try(k.own, 0)
	if k.own != nil && k.own.Classes != nil {
		incumbent = f.try(f.t.stepped(k.own, make([]float64, len(k.own.Offset))), 0)
	}
	asIs := f.try(f.t.identity, 0)
	if f.leavesAlone(asIs) {
		return asIs
	}
	best := incumbent
	consider := func(c *candidate, trusted bool) {
		if trusted && c.score > best.score && (!k.confirmed || f.sparesUnmoved(c, incumbent)) {
			best = c
		}
	}
	// lands is what a confirmed key asks of a map that starts afresh.
	lands := func(c *candidate) bool { return !k.confirmed || f.fair(c) && c.gap < k.usualGap+landedGap }
	// A map that matches moments or marginals is right only if the rows are a fair sample.
	matched := func(c *candidate) { consider(c, f.fair(c) && lands(c)) }
	base := f.typical()
	if k.confirmed && incumbent.m != nil {
		base = incumbent.m
	}
	tracked, step := f.register(base)
	consider(tracked, tracked.gap < k.usualGap+supportGap && (!k.confirmed || step < maxTrackedStep && f.creptOff(incumbent)))
	if f.coversPart(incumbent) {
		return best
	}
	shared := incumbent
	if k.own != nil {
		shared = f.try(nil, 1)
		// It was not fitted to these rows, so they need not be a fair sample.
		following := k.own.Recipe == keymap.Shared && shared.gap < incumbent.gap
		consider(shared, !k.confirmed || shared.gap < k.usualGap+landedGap || following)
	}
	matched(f.matchMeans(base))
	n, d := f.x.Dims()
	if n >= judgedRows/2 && !f.oneCluster(incumbent) {
		scaled, gains := f.matchMoments()
		if matched(scaled); n >= 2*judgedRows && f.fair(scaled) {
			// A sensor that has got noisier never lands again, yet its rows keep the target's shape.
			consider(scaled, n >= confirmingRows && scaled.imbalance < soundImbalance/2 && scaled.gap < incumbent.gap-supportGap)
			c := f.matchAtMix(scaled)
			// A matrix is undetermined off the target, where a new class would lie, so it gives way to gains that suffice.
			if best.m != nil && best.m.Matrix != nil && c.gap < onTargetGap {
				c.score += parameterCost * matrixFreedom(d) / f.effective
			}
			matched(c)
		}
		determined := isDense(d) && n >= max(2*judgedRows, rowsPerFeature*d) && !f.stuck
		if onTarget := f.fair(best) && best.gap < onTargetGap; determined && !onTarget && !f.partlyLeft(incumbent) {
			matched(f.transport(incumbent, scaled, gains))
		}
	}
	// Where no map explains the rows, the shared one rests on more of them.
	unexplained := best.gap > supportGap && (!k.confirmed || k.usualGap > supportGap)
	if unexplained && shared.gap < best.gap+supportGap && !math.IsInf(shared.score, -1) {
		best = shared
	}
	// Rows are left alone unless a map clearly does better.
	if n >= judgedRows {
		asIs.score += float64(d) / f.effective
	}
	consider(asIs, best.m != f.t.identity && lands(asIs))
	return best
}

func (f *fitter) adopt(best *candidate) {
	k := f.k
	sound := count(f.x) >= confirmingRows && f.effective >= judgedRows/2 && best.imbalance < soundImbalance
	off := k.confirmed && best.gap > k.usualGap+landedGap
	afresh := best.m != k.own && !best.registered
	if sound && (!off || afresh) {
		if !k.confirmed || off || best.gap < k.usualGap {
			k.usualGap = max(0, best.gap)
		}
		f.confirm()
		off = false
	}
	k.own, k.held = best.m, off || !f.fair(best)
}

// confirm notes that the key's map makes its rows a fair sample, which then shows what such keys are like.
func (f *fitter) confirm() {
	k := f.k
	if k.confirmed = true; k.countedAt == 0 || k.rows-k.countedAt >= populationRows {
		f.population.add(f.t.profileOf(f.rows.z))
		k.countedAt = k.rows
	}
}
