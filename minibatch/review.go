package minibatch

import (
	"math"
)

var (
	noTransport = math.Inf(1)
	// unmoved is the recipe of the identity map.
	unmoved = recipe{prior: priorIdentity, pull: noTransport}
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
	m := newPrior(kind, r.s.Bias, r.g.moments, r.t.momentsAt(mix), r.t.unit, r.report.Stuck)
	return &candidate{recipe: recipe{prior: kind, pull: noTransport, reweighted: mix != nil}, prior: m, mapping: m}
}

// mixUnder returns the mix of groups that the pool lands in under m.
func (r *refitter) mixUnder(m *mapping) []float64 {
	groups, _ := r.t.locate(r.t.standardise(m.apply(matrix(r.g.fence.inside(r.g.pool)))))
	return r.t.mixOf(groups)
}

// review chooses a recipe and makes its map from the samples alone. It starts from
// the simplest map and moves on only on evidence. incumbent is the model in service, or nil.
func (r *refitter) review(incumbent *candidate) (*candidate, error) {
	set := r.newValidationSet(shuffled(r.g.fence.inside(r.g.pool), r.rng), r.g.labelled)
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
	if best == base || pairedZ(best.misfits, alone.misfits) > 0 && best.discrepancy(r.t) > 1 {
		best = alone
	}
	return r.chooseSupervised(set, base, best)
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
	plausible := (asIs.matchesTarget() || mean(asIs.gaps) < 0.1 || len(set.rows) < 8 && mean(asIs.gaps) < 1) && !asIs.contradicted(t)
	if plausible && !r.drifted(nil) {
		if asIs.discrepancy(t) < 2*certain {
			return nil, asIs
		}
		asIs.why = because(reasonMomentsUnchanged)
		return asIs, asIs
	}
	reweighted := plausible && !r.drifted(t.mixOf(asIs.groups))
	if asIs.why = because(reasonClassMix); reweighted && t.labelled {
		return nil, asIs
	}
	base = evaluated(priorFeature, reasonMomentsDrifted)
	if t.sharedUnit && !base.matchesTarget() {
		shared := evaluated(priorShared, reasonSharedUnit)
		if pairedZ(shared.agreement, base.agreement) > 2 {
			base = shared
		}
	}
	// Clusters can stand in for classes, but in few features they can explain a small
	// drift too. So without labels the identity stays only where scaling is no exact cure.
	worse := pairedZ(base.misfits, asIs.misfits) > 2
	if reweighted && !worse && base.discrepancy(t) > certain {
		return base, asIs
	}
	if !worse || pairedZ(base.correct, asIs.correct) > 1 {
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
	if incumbent != nil && incumbent.recipe.prior == base.recipe.prior && !r.report.Abrupt {
		return incumbent, nil
	}
	d := r.newPullPath(base, base.mapping)
	for _, pull := range filter(pulls, func(pull float64) bool { return pull > r.s.Pull }) {
		if _, err := d.run(pull, splitsPerPull/2); err != nil {
			return nil, err
		}
	}
	c, err := d.run(r.s.Pull, 4*splitsPerPull)
	if err != nil {
		return nil, err
	}
	c.why, c.evidence = because(reasonPullSet), set.evaluateWithMisfits(c.mapping)
	if incumbent != nil && pairedZ(incumbent.misfits, c.misfits) < 2 {
		return incumbent, nil
	}
	return c, nil
}

// chooseTransport tries transport from the prior, first with the target's class mix and then with an estimated one.
func (r *refitter) chooseTransport(set *validationSet, base, incumbent *candidate) (*candidate, error) {
	best := base
	if len(set.rows) < max(64, r.g.features) || r.t.fairAnchors < 32 {
		return best, nil
	}
	best, err := r.searchPulls(set, r.newPullPath(base, base.mapping), base, best)
	if err != nil {
		return nil, err
	}
	if !best.matchesTarget() && best.misfitRemoved(base) < 0.8 && base.recipe.prior != priorIdentity {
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
	// The model in service has seen far more rows, so it stays unless it has lost its case or is beaten.
	if incumbent == nil || best != base && r.advantage(best, incumbent, base).code != noReason {
		return best, nil
	}
	if r.advantage(incumbent, base, base).code != noReason || !r.report.Abrupt && !base.matchesTarget() && incumbent.misfitRemoved(base) > promising && pairedZ(incumbent.agreement, base.agreement) > -2 {
		return incumbent, nil
	}
	return best, nil
}
