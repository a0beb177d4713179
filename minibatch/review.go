package minibatch

import (
	"math"
)

const whyNoDrift = "no difference between source and target is significant"

var (
	noTransport = math.Inf(1)
	// unmoved is the recipe of the identity map.
	unmoved = recipe{prior: priorIdentity, pull: noTransport}
)

// candidate is a map under review.
type candidate struct {
	recipe         recipe
	why            string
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
	m := newPrior(kind, r.s.Bias, r.g.spread, r.t.spreadAt(mix), r.t.unit, r.report.Stuck)
	return &candidate{recipe: recipe{prior: kind, pull: noTransport, remix: mix != nil}, prior: m, mapping: m}
}

// mixUnder returns the mix of groups that the pool lands in under m.
func (r *refitter) mixUnder(m *mapping) []float64 {
	groups, _ := r.t.locate(r.t.standardise(m.apply(matrix(r.g.fence.inside(r.g.pool)))))
	return r.t.mixOf(groups)
}

// review chooses a recipe and makes its map from the samples alone. It starts from
// the simplest map and moves on only on evidence. holder is the model in service, or nil.
func (r *refitter) review(holder *candidate) (*candidate, error) {
	p := r.newPanel(shuffled(r.g.fence.inside(r.g.pool), r.rng), r.g.labelled)
	base, alone := r.choosePrior(p)
	if holder != nil && holder.recipe.transports() {
		holder.evidence = p.examine(holder.mapping)
	} else {
		holder = nil
	}
	if r.s.Pull != 0 {
		return r.obey(p, alone, holder)
	}
	if base == nil {
		return alone, nil
	}
	best, err := r.chooseTransport(p, base, holder)
	if err != nil {
		return nil, err
	}
	if best == base || lead(best.misfits, alone.misfits) > 0 && best.discrepancy(r.t) > 1 {
		best = alone
	}
	return r.chooseSteering(p, base, best)
}

// choosePrior returns the prior to start transport from and the best prior to
// serve alone. The first is nil when the evidence leaves nothing to improve.
func (r *refitter) choosePrior(p *panel) (base, best *candidate) {
	examined := func(kind, why string) *candidate {
		c := r.priorAlone(kind, nil)
		c.evidence, c.why = p.examine(c.mapping), why
		return c
	}
	if r.s.Prior != auto {
		base = examined(r.s.Prior, "the prior is set, and transport showed no gain")
		return base, base
	}
	t := r.t
	still := examined(priorIdentity, whyNoDrift)
	plausible := (still.inPlace() || mean(still.gaps) < 0.1 || len(p.rows) < 8 && mean(still.gaps) < 1) && !still.contradicted(t)
	if plausible && !r.drifted(nil) {
		if still.discrepancy(t) < 2*certain {
			return nil, still
		}
		still.why = "the features' means and variances have not drifted, and transport showed no gain"
		return still, still
	}
	remixed := plausible && !r.drifted(t.mixOf(still.groups))
	if still.why = "a change of class mix explains the difference between source and target"; remixed && t.labelled {
		return nil, still
	}
	base = examined(priorFeature, "the features' means and variances have drifted, and transport showed no gain")
	if t.alike && !base.inPlace() {
		shared := examined(priorShared, "the features share a unit, and one gain for all keeps neighbours together best")
		if lead(shared.agreement, base.agreement) > 2 {
			base = shared
		}
	}
	// Clusters can stand in for classes, but in few features they can explain a small
	// drift too. So without labels the identity stays only where scaling is no exact cure.
	worse := lead(base.misfits, still.misfits) > 2
	if remixed && !worse && base.discrepancy(t) > certain {
		return base, still
	}
	if !worse || lead(base.right, still.right) > 1 {
		return base, base
	}
	if still.why = "scaling moves the source's rows away from the target's"; plausible {
		return nil, still
	}
	return base, still
}

// obey returns the map for a pull that is set.
func (r *refitter) obey(p *panel, base, holder *candidate) (*candidate, error) {
	if math.IsInf(r.s.Pull, 1) {
		base.why = "the settings ask for the prior alone"
		return base, nil
	}
	if holder != nil && holder.recipe.prior == base.recipe.prior && !r.report.Abrupt {
		return holder, nil
	}
	d := r.newDescent(base, base.mapping)
	for _, pull := range filter(pulls, func(pull float64) bool { return pull > r.s.Pull }) {
		if _, err := d.run(pull, rungSplits/2); err != nil {
			return nil, err
		}
	}
	c, err := d.run(r.s.Pull, 4*rungSplits)
	if err != nil {
		return nil, err
	}
	c.why, c.evidence = "the pull is set", p.examine(c.mapping)
	if holder != nil && lead(holder.misfits, c.misfits) < 2 {
		return holder, nil
	}
	return c, nil
}

// chooseTransport tries transport from the prior, first with the target's class mix and then with an estimated one.
func (r *refitter) chooseTransport(p *panel, base, holder *candidate) (*candidate, error) {
	best := base
	if len(p.rows) < max(64, r.g.features) || r.t.fairAnchors < 32 {
		return best, nil
	}
	best, err := r.descend(p, r.newDescent(base, base.mapping), base, best)
	if err != nil {
		return nil, err
	}
	if !best.inPlace() && best.closure(base) < 0.8 && base.recipe.prior != priorIdentity {
		remixed := base
		for range 4 {
			remixed = r.priorAlone(base.recipe.prior, r.mixUnder(remixed.mapping))
		}
		remixed.evidence = p.examine(remixed.mapping)
		best = r.prefer(remixed, best, base)
		if !best.inPlace() {
			if best, err = r.descend(p, r.newDescent(remixed, remixed.mapping), base, best); err != nil {
				return nil, err
			}
		}
	}
	// The model in service has seen far more rows, so it stays unless it has lost its case or is beaten.
	if holder == nil || best != base && r.advantage(best, holder, base) != "" {
		return best, nil
	}
	if r.advantage(holder, base, base) != "" || !r.report.Abrupt && !base.inPlace() && holder.closure(base) > promising && lead(holder.agreement, base.agreement) > -2 {
		return holder, nil
	}
	return best, nil
}
