package minibatch

import "math"

var (
	noTransport = math.Inf(1)
	// identityRecipe is the recipe of the identity map.
	identityRecipe = recipe{prior: priorIdentity, pull: noTransport}
)

// candidate is a map under review.
type candidate struct {
	recipe         recipe
	why            reason
	prior, mapping *mapping
	*evidence
	mmd *float64
}

func (c *candidate) discrepancy(t *target) float64 {
	if c.mmd == nil {
		c.mmd = new(t.discrepancy(c.z))
	}
	return *c.mmd
}

// priorAlone returns a prior of the given kind, for the target's groups in the given mix or, if nil, their own.
func (r *refitter) priorAlone(kind string, mix []float64) *candidate {
	want := r.t.momentsAt(mix)
	if kind != priorIdentity {
		want = r.t.clippedAlike(want, r.soundPool())
	}
	m := newPrior(kind, r.s.Bias, r.g.moments, want, r.t.unit, r.report.Stuck)
	return &candidate{recipe: recipe{prior: kind, pull: noTransport, reweighted: mix != nil}, prior: m, mapping: m}
}

// mixUnder returns the mix of groups that the pool lands in under m.
func (r *refitter) mixUnder(m *mapping) []float64 {
	groups, _ := r.t.locate(r.t.standardise(m.apply(matrix(r.soundPool()))))
	return r.t.mixOf(groups)
}

// review chooses a recipe and makes its map from the samples alone. It starts from
// the simplest map and moves on only on evidence. incumbent is the model in service, or nil.
func (r *refitter) review(incumbent *candidate) (*candidate, error) {
	set := r.newValidationSet(shuffled(r.soundPool(), r.rng), r.g.labelled)
	base, alone := r.choosePrior(set)
	if incumbent != nil && incumbent.recipe.transports() {
		incumbent.evidence = set.evaluateWithMisfits(incumbent.mapping)
	} else {
		incumbent = nil
	}
	if r.s.Pull != 0 {
		return r.withSetPull(set, alone, incumbent)
	}
	if base == nil {
		return alone, nil
	}
	best, err := r.chooseTransport(set, base, incumbent)
	if err != nil {
		return nil, err
	}
	if best == base || r.fitsWorse(best, alone) {
		best = alone
	}
	return r.chooseSupervised(set, base, best)
}

// fitsWorse reports whether c has more misfit than other, and a discrepancy too.
func (r *refitter) fitsWorse(c, other *candidate) bool {
	return pairedZ(c.misfits, other.misfits) > 0 && c.discrepancy(r.t) > negligibleDiscrepancy
}

// choosePrior returns the prior to start transport from and the best prior to
// serve alone. The first is nil when the evidence leaves nothing to improve.
func (r *refitter) choosePrior(set *validationSet) (base, best *candidate) {
	evaluated := func(kind string, code reasonCode) *candidate {
		c := r.priorAlone(kind, nil)
		c.evidence, c.why = set.evaluateWithMisfits(c.mapping), because(code)
		return c
	}
	if r.s.Prior != auto {
		base = evaluated(r.s.Prior, reasonPriorSet)
		return base, base
	}
	t := r.t
	asIs := evaluated(priorIdentity, reasonNoDrift)
	base = evaluated(priorFeature, reasonMomentsDrifted)
	// Less is asked of labels that only confirm a correction, or it would come and go with their sample.
	needed := float64(decisiveZ)
	if r.g.model != nil && !r.g.servesIdentity() {
		needed = significantZ
	}
	contradicted := asIs.contradicted(t) || r.labelledDriftZ(r.g.labelled, asIs.mapping) > needed
	// Autocorrelated rows wander off the target by chance, and are too few to validate a map on.
	unproven := !r.s.unordered && mean(asIs.gaps)-mean(base.gaps) < scalingGain && !contradicted
	if unproven && autocorrelated(r.soundPool()) && !r.drifted(nil) {
		return nil, asIs
	}
	tooFewToTell := len(set.rows) < minTestRows && mean(asIs.gaps) < untestedGap
	onTarget := asIs.matchesTarget() || mean(asIs.gaps) < negligibleGap || tooFewToTell
	plausible := onTarget && !contradicted
	if plausible && !r.drifted(nil) {
		if asIs.discrepancy(t) < hiddenDriftZ {
			return nil, asIs
		}
		asIs.why = because(reasonMomentsUnchanged)
		return asIs, asIs
	}
	if plausible && !r.s.unordered && t.shiftOf(asIs.z).movedTogether(false) {
		asIs.why = because(reasonClassMix)
		return nil, asIs
	}
	mixExplains := plausible && !r.drifted(t.mixOf(asIs.groups))
	if asIs.why = because(reasonClassMix); mixExplains && t.labelled {
		return nil, asIs
	}
	if t.sharedUnit && !base.matchesTarget() {
		shared := evaluated(priorShared, reasonSharedUnit)
		if pairedZ(shared.agreement, base.agreement) > significantZ && mean(shared.gaps) < mean(base.gaps)+negligibleGap {
			base = shared
		}
	}
	// Clusters can stand in for classes, but in few features they can explain a small
	// drift too. So without labels the identity stays only where scaling is no exact cure.
	scalingHarms := pairedZ(base.misfits, asIs.misfits) > significantZ
	onlyMixExplains := mixExplains && !scalingHarms && base.discrepancy(t) > driftZ
	if onlyMixExplains {
		return base, asIs
	}
	if !scalingHarms || pairedZ(base.correct, asIs.correct) > suggestiveZ {
		return base, base
	}
	if asIs.why = because(reasonScalingHarms); plausible {
		return nil, asIs
	}
	return base, asIs
}

// withSetPull returns the map for a pull that is set.
func (r *refitter) withSetPull(set *validationSet, base, incumbent *candidate) (*candidate, error) {
	if math.IsInf(r.s.Pull, 1) {
		base.why = because(reasonPriorAloneSet)
		return base, nil
	}
	samePrior := incumbent != nil && incumbent.recipe.prior == base.recipe.prior
	if samePrior && !r.report.Abrupt {
		return incumbent, nil
	}
	path := r.newPullPath(base, base.mapping)
	for _, pull := range filter(pulls, func(pull float64) bool { return pull > r.s.Pull }) {
		if _, err := path.run(pull, splitsPerPull/2); err != nil {
			return nil, err
		}
	}
	c, err := path.run(r.s.Pull, 4*splitsPerPull)
	if err != nil {
		return nil, err
	}
	c.why, c.evidence = because(reasonPullSet), set.evaluateWithMisfits(c.mapping)
	if incumbent != nil && pairedZ(incumbent.misfits, c.misfits) < significantZ {
		return incumbent, nil
	}
	return c, nil
}

// chooseTransport tries transport from the prior, first with the target's class mix and then with an estimated one.
func (r *refitter) chooseTransport(set *validationSet, base, incumbent *candidate) (*candidate, error) {
	best := base
	if !r.enoughForTransport(set) || r.t.fairAnchors < minTransportAnchors {
		return best, nil
	}
	start := r.transportStart(base)
	best, err := r.searchPulls(set, r.newPullPath(start, start.mapping), base, best)
	if err != nil {
		return nil, err
	}
	misfitRemains := !best.matchesTarget() && best.misfitRemoved(base) < ampleMisfitRemoved
	if misfitRemains && base.recipe.prior != priorIdentity {
		reweighted := base
		for range 4 {
			reweighted = r.priorAlone(base.recipe.prior, r.mixUnder(reweighted.mapping))
		}
		reweighted.evidence = set.evaluateWithMisfits(reweighted.mapping)
		best = r.prefer(reweighted, best, base)
		if !best.matchesTarget() {
			if best, err = r.searchPulls(set, r.newPullPath(reweighted, reweighted.mapping), base, best); err != nil {
				return nil, err
			}
		}
	}
	if incumbent != nil && r.stays(incumbent, best, base) {
		return incumbent, nil
	}
	return best, nil
}

func (r *refitter) enoughForTransport(set *validationSet) bool {
	inputs := r.g.features
	if r.s.wide(inputs) && r.s.Map == mapLinear {
		inputs = subspaceAxes
	}
	return len(set.rows) >= max(minTransportRows, inputs)
}

// stays reports whether the model in service is kept. It has seen far more rows
// than best has, so it is kept unless it is beaten or has lost its evidence.
func (r *refitter) stays(incumbent, best, base *candidate) bool {
	if best != base && r.advantage(best, incumbent, base).code != noReason {
		return false
	}
	if r.advantage(incumbent, base, base).code != noReason {
		return true
	}
	if r.report.Abrupt || base.matchesTarget() {
		return false
	}
	return incumbent.misfitRemoved(base) > promisingMisfitRemoved && pairedZ(incumbent.agreement, base.agreement) > -significantZ
}
