package minibatch

import "gonum.org/v1/gonum/floats"

// misfitRemoved returns the share of base's misfit that c has removed. Source rows that
// nearly repeat raise both misfits alike but not the gap, so the gap bounds what
// there was to remove. A reweighted map, which fits too easily, gets no such allowance.
func (c *candidate) misfitRemoved(base *candidate) float64 {
	before := mean(base.misfits)
	removable := before
	if !c.recipe.reweighted {
		removable = max(min(before, mean(base.gaps)), minRemovableMisfit*before)
	}
	return (before - mean(c.misfits)) / max(removable, negligibleMisfit)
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
	if c.mapping.flaw(r.t, c.prior, c.z) != "" || pairedZ(best.correct, c.correct) > significantZ {
		return reason{}
	}
	if pairedZ(c.correct, best.correct) > decisiveZ {
		return because(reasonLabelsAgree, 100*mean(c.correct), 100*mean(base.correct))
	}
	misfitZ, agreementZ := pairedZ(best.misfits, c.misfits), pairedZ(c.agreement, base.agreement)
	splitsClusters := agreementZ < -decisiveZ && !c.matchesTarget() && mean(c.gaps) > negligibleGap
	if misfitZ < -decisiveZ || splitsClusters {
		return reason{}
	}
	lowersMisfit := misfitZ > decisiveZ && !base.matchesTarget()
	removesMost := c.removesMostMisfit(base, agreementZ)
	nearest := best == base || mean(c.gaps) < mean(best.gaps) || c.matchesTarget()
	explainsDrift := lowersMisfit && removesMost && nearest
	overlaps := c.recipe.pull >= strongPull && mean(c.gaps) < overlapGap || !c.recipe.reweighted && mean(c.gaps) < negligibleGap
	helpsSafely := lowersMisfit && overlaps && c.keepsNeighbours(best, base, agreementZ)
	corroborated := removesMost || agreementZ > significantZ
	switch {
	case explainsDrift:
		return because(reasonMisfitRemoved, mean(base.misfits), mean(c.misfits))
	case helpsSafely:
		return because(reasonOverlap, mean(base.misfits), mean(c.misfits))
	case corroborated && r.removesDiscrepancy(c, best, base):
		return because(reasonDiscrepancyRemoved, base.discrepancy(r.t))
	}
	return reason{}
}

// removesMostMisfit reports whether c removes most of base's misfit, or leaves too little to tell from that.
func (c *candidate) removesMostMisfit(base *candidate, agreementZ float64) bool {
	share, before := minMisfitRemoved, max(mean(base.misfits), negligibleMisfit)
	if c.recipe.reweighted {
		share = minMisfitRemovedReweighted
	}
	// Unless agreement backs it, the share must be passed by its standard error.
	margin := 0.0
	if agreementZ <= 0 {
		margin = standardError(floats.SubTo(make([]float64, len(c.misfits)), base.misfits, c.misfits)) / before
	}
	if c.misfitRemoved(base)-margin > share {
		return true
	}
	return c.matchesTarget() && mean(c.misfits) < (1-share)*before+significantZ*min(standardError(c.misfits), maxMisfitError)
}

// keepsNeighbours reports whether source neighbours stay in one class under c. An
// estimated class mix raises agreement by its nature, so it has more to prove.
func (c *candidate) keepsNeighbours(best, base *candidate, agreementZ float64) bool {
	switch {
	case len(c.agreement) == 0:
		return false
	case !c.recipe.reweighted:
		return agreementZ > -significantZ
	}
	noPlainRival := best == base || best.recipe.reweighted
	return agreementZ > significantZ && noPlainRival
}

// removesDiscrepancy reports whether c has no misfit, and removes a discrepancy that nearest
// neighbours are blind to. Nothing but the pull then stops noise from rotating the
// rows about their mean, so the weakest is only for sources with many rows per feature.
func (r *refitter) removesDiscrepancy(c, best, base *candidate) bool {
	t := r.t
	tooFree := c.recipe.reweighted || c.recipe.pull < min(noisyPull, float64(r.g.features)/float64(len(r.g.pool)))
	if tooFree || !c.matchesTarget() {
		return false
	}
	return base.discrepancy(t) > driftZ && c.discrepancy(t) < min((1-minDiscrepancyRemoved)*base.discrepancy(t), best.discrepancy(t)-minDiscrepancyGain)
}
