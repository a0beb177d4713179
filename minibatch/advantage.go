package minibatch

import (
	"gonum.org/v1/gonum/floats"
)

// Transport lowers any distance, right or wrong; only a right map removes most of
// it. These are the shares of the prior's misfit that count as most.
const (
	closing        = 0.67
	closingRemixed = 0.75 // an estimated class mix is more freedom to fit with
	promising      = 0.55 // enough to keep trying, or to stay in service
)

// overlap is the gap, 1.65 times the target's own spacing, within which a row's partner is likely to be of its kind.
const overlap = 0.5

// misfitRemoved returns the share of base's misfit that c has removed. Source rows that
// nearly repeat raise both misfits alike but not the gap, so the gap bounds what
// there was to remove. A reweighted map, which fits too easily, gets no such allowance.
func (c *candidate) misfitRemoved(base *candidate) float64 {
	before := mean(base.misfits)
	removable := before
	if !c.recipe.reweighted {
		removable = max(min(before, mean(base.gaps)), 0.75*before)
	}
	return (before - mean(c.misfits)) / max(removable, 0.1)
}

// prefer returns the challenger if it has an advantage, and otherwise the best so far.
func (r *refitter) prefer(challenger, best, base *candidate) *candidate {
	if challenger.why = r.advantage(challenger, best, base); challenger.why.code == noReason {
		return best
	}
	return challenger
}

// advantage returns the evidence that c is better than best, or no reason. base is the prior alone.
func (r *refitter) advantage(c, best, base *candidate) reason {
	t := r.t
	if c.mapping.flaw(t, c.prior, c.z) != "" || pairedZ(best.correct, c.correct) > 2 {
		return reason{}
	}
	if pairedZ(c.correct, best.correct) > 3 {
		return because(reasonLabelsAgree, 100*mean(c.correct), 100*mean(base.correct))
	}
	closer, agreement := pairedZ(best.misfits, c.misfits), pairedZ(c.agreement, base.agreement)
	threshold := closing
	if c.recipe.reweighted {
		threshold = closingRemixed
	}
	// Unless agreement backs it, the share removed must pass the threshold by its standard error.
	doubt := 0.0
	if agreement <= 0 {
		doubt = standardError(floats.SubTo(make([]float64, len(c.misfits)), base.misfits, c.misfits)) / max(mean(base.misfits), 0.1)
	}
	closed := c.misfitRemoved(base)-doubt > threshold || c.matchesTarget() && mean(c.misfits) < (1-threshold)*max(mean(base.misfits), 0.1)+2*min(standardError(c.misfits), 0.05)
	// An estimated class mix raises agreement by its nature, so it has more to prove.
	together := agreement > -2 && !c.recipe.reweighted || agreement > 2 && (best == base || best.recipe.reweighted)
	switch {
	case closer < -3 || agreement < -3 && !c.matchesTarget():
		return reason{}
	case closer > 3 && closed && !base.matchesTarget() && (best == base || mean(c.gaps) < mean(best.gaps) || c.matchesTarget()):
		return because(reasonMisfitRemoved, mean(base.misfits), mean(c.misfits))
	case closer > 3 && len(c.agreement) > 0 && together && c.recipe.pull >= 1 && mean(c.gaps) < overlap && !base.matchesTarget():
		return because(reasonOverlap, mean(base.misfits), mean(c.misfits))
	case c.matchesTarget() && (closed || agreement > 2) && r.removesDiscrepancy(c, best, base):
		return because(reasonDiscrepancyRemoved, base.discrepancy(t))
	}
	return reason{}
}

// removesDiscrepancy reports whether c removes a discrepancy that nearest neighbours are
// blind to. Nothing but the pull then stops noise from turning the rows about
// their mean, so the weakest is only for sources with many rows per feature.
func (r *refitter) removesDiscrepancy(c, best, base *candidate) bool {
	t := r.t
	if c.recipe.reweighted || c.recipe.pull < min(0.03, float64(r.g.features)/float64(len(r.g.pool))) {
		return false
	}
	return base.discrepancy(t) > certain && c.discrepancy(t) < min((1-closingRemixed)*base.discrepancy(t), best.discrepancy(t)-0.3)
}
