package minibatch

// reviewDue reports whether the recipe should be chosen afresh. Reviews come each
// time the rows since the last abrupt change double, and on any sign that the last
// one is out of date. current is the evidence for the model in service.
func (r *refitter) reviewDue(ref *Reference, current *evidence) bool {
	g, s := r.g, r.s
	if r.incumbentVoid() {
		return true
	}
	if s.unordered || s.fixRecipe() {
		return false
	}
	elapsed := g.clock - g.reviewedAt
	scheduled := elapsed >= min(max(g.reviewedAt-g.changedAt, minReviewInterval), maxReviewInterval)
	targetRenewed := ref.seen >= targetGrowth*g.targetRows || ref.seen-g.targetRows >= int64(s.TargetHalfLife)
	moreEvidence := scheduled || targetRenewed || r.labelsArrived()
	// Until a half-life has passed, the pool is mostly the rows that the last review saw.
	if elapsed >= int64(s.HalfLife) && r.fitWorsened(current) {
		// The pool has only begun to fill with the new rows, so the schedule starts again.
		g.changedAt = max(g.changedAt, g.clock-int64(s.HalfLife))
		return true
	}
	return moreEvidence
}

// incumbentVoid reports whether the model in service must be replaced, however well it fits.
func (r *refitter) incumbentVoid() bool {
	return r.g.settings != r.s.fingerprint() || r.g.refusals >= maxRefusals || r.g.model != nil && r.g.model.diagnosed()
}

// labelsArrived reports whether the labelled sample has grown much since the last review, and is not yet full.
func (r *refitter) labelsArrived() bool {
	g := r.g
	many := g.newLabels >= minNewLabels && newLabelsOneIn*g.newLabels >= int64(len(g.labelled))
	return r.t.labelled && many && (r.labelsRenewed || len(g.labelled) < r.s.labelledRows(g.features))
}

// fitWorsened reports whether the evidence that the last review went by no longer holds.
func (r *refitter) fitWorsened(current *evidence) bool {
	if r.g.model.why.code == reasonNoDrift && r.drifted(nil) {
		return true
	}
	return mean(current.gaps)-r.g.baseline > max(negligibleGap, worseningZ*standardError(current.gaps))
}
