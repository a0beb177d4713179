package minibatch

// This file has the thresholds that the learner decides by. docs/defaults.md
// defines gap, misfit, agreement and discrepancy. Gaps and misfits are natural
// logarithms of a ratio of distances, so 0.1 is about 10% further.

// Two maps are compared on the same rows by pairedZ. In standard errors:
const (
	// suggestiveZ settles a choice in which either side is safe.
	suggestiveZ = 1
	// significantZ is the usual 5% level, for a comparison that is made once.
	significantZ = 2
	// decisiveZ is for a comparison that is repeated at each pull or each refit.
	decisiveZ = 3
	// supervisedZ lets labels replace a map that has explained little. It is low
	// because labelled rows are few, and that map has no evidence of its own.
	supervisedZ = 0.5
)

// Whether the source differs from the target.
const (
	// driftZ, in standard errors, is high because a stream is tested again and again, on every feature.
	driftZ = 5
	// identityDriftFactor multiplies driftZ while the identity serves, as it is then tested without end.
	identityDriftFactor = 1.3
	// hiddenDriftZ, in standard errors, is the discrepancy at which transport is tried
	// although no feature's moments differ. It is higher, as that is the only evidence.
	hiddenDriftZ = 10
	// clipMargin, in standard space, widens the clipping range so that a constant feature can show a shift.
	clipMargin = 0.1

	// negligibleMisfit is a misfit too small to be worth removing. It also floors
	// any misfit that is divided by, and caps the standard error allowed for.
	negligibleMisfit = 0.1
	// negligibleGap is a mean gap, or a rise in one, that is too small to act on.
	negligibleGap = 0.1
	// minTestRows is the fewest rows whose standard error means anything.
	minTestRows = 8
	// untestedGap is the mean gap up to which the identity stays with fewer rows than that.
	untestedGap = 1
	// accuracySlack is the share of labelled rows that a right map may lose beyond sampling error.
	accuracySlack = 0.05
)

// Whether transport beats the prior. Transport lowers any distance, right or wrong,
// and only a right map removes most of it. The shares come from experiment.
const (
	// minMisfitRemoved is the share of the prior's misfit that counts as most.
	minMisfitRemoved = 0.67
	// minMisfitRemovedReweighted is higher, as an estimated class mix is more freedom to fit with.
	minMisfitRemovedReweighted = 0.75
	// promisingMisfitRemoved is the share that is enough to try a weaker pull, or to stay in service.
	promisingMisfitRemoved = 0.55
	// ampleMisfitRemoved is the share past which an estimated class mix has too little left to explain.
	ampleMisfitRemoved = 0.8
	// minMisfitProgress is the further share that each strong pull must remove, or the search has stalled.
	minMisfitProgress = 0.04
	// minRemovableMisfit is the share of a misfit that is never put down to repeated source rows.
	minRemovableMisfit = 0.75
	// maxMisfitError caps the standard error of a misfit, so that few rows cannot excuse a large one.
	maxMisfitError = 0.05

	// overlapGap is the gap, 1.65 times the target's own spacing, within which a row's partner is likely to be of its class.
	overlapGap = 0.5
	// strongPull, per row, is the least at which a map stays too near its prior to do much harm.
	strongPull = 1
	// noisyPull, per row, is that under which noise can rotate the rows, unless there are many for each feature.
	noisyPull = 0.03

	// minDiscrepancyRemoved is the share of the prior's discrepancy that counts as most.
	minDiscrepancyRemoved = 0.75
	// minDiscrepancyGain, in standard errors, keeps a weaker pull from winning on noise.
	minDiscrepancyGain = 0.3
	// negligibleDiscrepancy, in standard errors, is what two samples of one distribution show.
	negligibleDiscrepancy = 1

	// minTransportRows and minTransportAnchors are the fewest source and target rows
	// that leave enough, once some are held out, to validate a map.
	minTransportRows    = 64
	minTransportAnchors = 32
	// minSupervisedRows is the fewest labelled rows that can be cross-validated.
	minSupervisedRows = 8
)

// When a review is due.
const (
	// minReviewInterval and maxReviewInterval, in rows, bound a schedule that doubles:
	// one row is no news, and a slow drift must not wait for ever.
	minReviewInterval = 8
	maxReviewInterval = 1 << 16
	// targetGrowth is the factor by which the target must grow to tell much more than it did.
	targetGrowth = 2
	// New labelled rows may change the choice if there are at least minNewLabels of
	// them, and they are one in newLabelsOneIn of the labelled sample.
	minNewLabels   = 4
	newLabelsOneIn = 3
	// worseningZ, in standard errors, is the rise in the mean gap that shows a worse fit. It is tested at every refit.
	worseningZ = 4
	// maxRefusals in a row bring a review whose choice is published, so that the model cannot freeze.
	maxRefusals = 4
)

// Whether the source has changed abruptly. A false alarm discards all that was learned.
const (
	// minChangeRows is the fewest rows, old and new, that can show a change. Half as many must follow it.
	minChangeRows = 32
	// stepZ, in standard errors, is high because every starting row is tried.
	stepZ = 6
	// maxStepExcess is the most that one gap counts, in deviations, so that outliers make no step.
	maxStepExcess = 3
	// minGapDeviation floors the deviation of gaps, which is near 0 when rows repeat.
	minGapDeviation = 0.02
	// residualGrowth is the factor by which the error in the moments must grow, as the pool's own is not 0.
	residualGrowth = 2
	// minRunExcess is the Cohen's kappa between consecutive rows' groups past which they are no random sample.
	minRunExcess = 0.15
	// grossStep is the rise in the gap, e times the distance, that no run of one class explains.
	grossStep = 1
)

// Whether a map, a row or a feature is unfit for use.
const (
	// maxStretch is how many times more than its prior a map may amplify a feature. More is an ill-conditioned fit.
	maxStretch = 1000
	// collapsedWidth, per feature in standard space, is the extent under which mapped rows are one point.
	collapsedWidth = 1e-3

	// fenceRadius is a multiple of the distance from the median that holds 90% of a
	// feature's values. It is 13 standard deviations of a Gaussian, so rare classes stay inside.
	fenceRadius = 8
	// fenceTailFactor multiplies the excess that 90% of rows stay within, to widen the fence for heavy tails.
	fenceTailFactor = 3

	// minStuckRows is the fewest rows in which a low variance is no accident.
	minStuckRows = 32
	// deadGain is how many times the others' gain a feature may need. Ageing gives less.
	deadGain = 20
	// minPartnerCorrelation is the least correlation in the target that can vouch for a faint feature.
	minPartnerCorrelation = 0.4
	// minCorrelationKept is the share of it that remains if only the feature's unit has changed.
	minCorrelationKept = 0.5

	// landmarkSlack is a multiple of the median squared distance between neighbouring landmarks.
	// A row further than that from all of them is outside the region that they cover.
	landmarkSlack = 1.5
	// landmarkCoverage is the share of the newest rows that must be inside it.
	landmarkCoverage = 0.9
)

// Whether features share a unit, as pixels do. Ratios are to the median amplitude.
const (
	// At least sharedUnitShare of the features must be within sharedUnitRatio of it, which allows for a dark border.
	sharedUnitShare = 0.75
	sharedUnitRatio = 2
	// maxAmplitudeRatio is the ratio at which one feature would dominate all distances.
	maxAmplitudeRatio = 8
	// A feature ownUnitRatio times smaller would vanish from them, so it gets its own unit.
	ownUnitRatio = 4
	// sparseKurtosis is the kurtosis from which a small feature is taken to be seldom lit instead.
	sparseKurtosis = 16
)
