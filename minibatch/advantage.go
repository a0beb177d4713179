package minibatch

// misfitRemoved returns the share of base's misfit that c has removed.
func (c *candidate) misfitRemoved(base *candidate) float64 {
	before := mean(base.misfits)
	return (before - mean(c.misfits)) / max(before, negligibleMisfit)
}

// lands reports whether c puts rows as near the target as its own are, which base does not. An
// estimated class mix would do so by crowding them onto a few classes.
func (c *candidate) lands(base *candidate) bool {
	return !c.recipe.reweighted && mean(c.gaps) < negligibleGap && mean(base.gaps) > mean(c.gaps)+scalingGain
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
	splitsClusters := agreementZ < -decisiveZ && !c.matchesTarget() && !c.lands(base)
	if misfitZ < -decisiveZ || splitsClusters {
		return reason{}
	}
	// An estimated class mix lowers the misfit and raises agreement by its nature, so it has more to prove.
	most, agreementNeeded := minMisfitRemoved, float64(-significantZ)
	if c.recipe.reweighted {
		most, agreementNeeded = minMisfitRemovedReweighted, significantZ
	}
	lowersMisfit := misfitZ > decisiveZ && !base.matchesTarget()
	// A weaker pull always lowers the misfit, so it must also bring the rows nearer.
	nearest := best == base || mean(c.gaps) < mean(best.gaps) || c.matchesTarget()
	explains := nearest && (c.misfitRemoved(base) > most || c.lands(base))
	plainRival := c.recipe.reweighted && best != base && !best.recipe.reweighted
	overlaps := c.recipe.pull >= strongPull && mean(c.gaps) < overlapGap && !plainRival
	switch {
	case lowersMisfit && explains:
		return because(reasonMisfitRemoved, mean(base.misfits), mean(c.misfits))
	case lowersMisfit && overlaps && len(c.agreement) > 0 && agreementZ > agreementNeeded:
		return because(reasonOverlap, mean(base.misfits), mean(c.misfits))
	case r.removesDiscrepancy(c, best, base):
		return because(reasonDiscrepancyRemoved, base.discrepancy(r.t))
	}
	return reason{}
}

// removesDiscrepancy reports whether c has no misfit, and removes a discrepancy that nearest
// neighbours are blind to. Nothing but the pull then stops noise from rotating the
// rows about their mean, so the weakest is only for sources with many rows per feature.
func (r *refitter) removesDiscrepancy(c, best, base *candidate) bool {
	if c.recipe.reweighted || !c.matchesTarget() {
		return false
	}
	t := r.t
	if c.recipe.pull < min(noisyPull, float64(r.g.features)/float64(len(r.g.pool))) {
		return false
	}
	return base.discrepancy(t) > driftZ && c.discrepancy(t) < min((1-minDiscrepancyRemoved)*base.discrepancy(t), best.discrepancy(t)-minDiscrepancyGain)
}
