package minibatch

// This file has the thresholds that the learner decides by. docs/development.md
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
	// highInflation is the number of rows to an independent one at which a window holds too few to test: 32 or less.
	highInflation = 16
	// scalingGain is the fall in the mean gap that scaling does not give such rows by chance.
	scalingGain = 0.2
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

// scoreHalfLife, in labelled rows, remembers enough to show a loss of 5 points of accuracy, and forgets it within a few refits.
const scoreHalfLife = 256

// settlingHalfLives after a new recipe or a hold, the model rests mostly on later rows, and may be steady.
const settlingHalfLives = 2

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

// Whether the world has changed, or the sensors. An imbalance is a squared Hellinger distance, from 0 to 1.
const (
	// minWindowRows show a surge of one class in six to half of the rows. More than maxWindowRows cost time and add little.
	minWindowRows = 256
	maxWindowRows = 512
	// maxRegions leave 8 of a window's rows to each, and minRegionRows are the fewest target rows to a region.
	maxRegions    = 32
	minRegionRows = 16

	// A window is unfair if its imbalance is imbalanceGrowth times the usual one, which varies
	// from window to window, and imbalanceZ deviations more, as every window is tested.
	imbalanceGrowth = 1.5
	imbalanceZ      = 4
	// soundImbalance is what a source may have that is the target under another affine map.
	soundImbalance = 0.03
	// grossImbalance is less than one class alone gives, and more than a smooth bend does.
	grossImbalance = 0.12

	// supportGap, twice the usual distance, is that within which a row is on the support.
	supportGap = 0.7
	// minSupportedShare of the rows on it shows that the sensors are as they were. The others may be of a new class.
	minSupportedShare = 0.25
	// unmovedShare of the rows are still on the near side of the usual gap when a new class makes up two thirds.
	unmovedShare = 0.1
	// narrowRatio, of the usual variance and correlation, is more than one class has where classes lie apart.
	narrowRatio = 0.6
	// unchangedGap is the rise in the median gap that a surge of a rare, and so sparse, class can give.
	unchangedGap = 0.15

	// togetherRatio is under 1 by three times its sampling error.
	togetherRatio = 0.9
	// notableShift, in the target's deviations, is the least that is reported as ambiguous.
	notableShift = 0.25
	// A covariance is taken of at most maxRelatedFeatures, for its cost, and from at least minRowsPerFeature.
	maxRelatedFeatures = 256
	minRowsPerFeature  = 4

	// driftGap is the rise in the median gap, several times its sampling error, from which drift during an event is looked for.
	driftGap = 0.07
	// landedGap is the most that may remain of it. A new class that is moved onto a known one keeps more, as its shape differs.
	landedGap = 0.35
	// The map is tracking while trackedShare of the rows lie on the support.
	trackedShare = 0.9
	// maxTrackedStep, in the target's deviations, is more than drift moves most features before
	// the gap shows it. maxUntrackedStep is less than the nearest classes of real sensors differ.
	maxTrackedStep   = 0.35
	maxUntrackedStep = 0.12
	// maxTrackedWindows bounds the work of one refit.
	maxTrackedWindows = 8
	// tightCorrelation is that between rows and their partners from which they show a gain.
	tightCorrelation = 0.9
	// narrowVariance, in standard space, is that under which a feature shows little of its gain.
	narrowVariance = 0.05
	// maxTrialHalfLives bounds the wait for cross-talk that sets in during a long hold to be found.
	maxTrialHalfLives = 8

	// namedShift, in the target's deviations, is more than a change of class mix moves a learned level.
	namedShift = 1.5
	// namedHalfLives is how long a feature stays named: several times what a map takes to settle.
	namedHalfLives = 16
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

	// minFenceRows is the fewest rows that show what is far off, and minDistinct the fewest distinct values that give a scale.
	minFenceRows = 16
	minDistinct  = 16
	// A value repeats if at least minRepeats rows have it, and one in repeatsOneIn.
	minRepeats   = 3
	repeatsOneIn = 100
	// markerRadius is the multiple of the fence's distance, 5 deviations of a Gaussian, past which a repeated value may be a code.
	markerRadius = 3

	// maxSaturatedShare of a feature's values at its rails leaves enough between them to show its gain.
	maxSaturatedShare = 0.75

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
