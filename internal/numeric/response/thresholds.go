package response

// Features and responses are in the target's deviations, and costs in nats.

// The target.
const (
	// MinRows of a target leave two to each period, and as many must have a response.
	MinRows = 2 * periods
	// periods are six weeks each of a year: short enough to show its seasons, and long enough to average out days.
	periods = 8
	// Devices stand in for periods if minDevices of them have minGroupRows, which give a mean to 0.2 deviations.
	minDevices   = 4
	minGroupRows = 32
	// maxAxes bound the cost of a wide target. The variance across them counts as the floor.
	maxAxes = 256
	// floor is the least variance along any direction. Relations that are tighter than 0.14 deviations do not last from year to year.
	floor = 0.02
	// stuckVariance is that under which a feature shows no gain: it varies a thirtieth as much as it should.
	stuckVariance = 1e-3
	// farthest bounds a feature, so that its squared distances fit a float32.
	farthest = 1e9
	// The rehearsal asks for caution unless it takes leastGain off the squared error, if the groups' means vary
	// overSampling times as much as sampling makes them. With one feature, chance gives that once in 1,000 times.
	leastGain    = 0.05
	overSampling = 3
)

// The frozen models.
const (
	// linearRidge, per row, keeps the linear model off relations that only rounding breaks.
	linearRidge = 1e-3
	// Each prediction is the mean of neighbourCount among maxAnchors rows, which bound its cost.
	neighbourCount = 8
	maxAnchors     = 1024
	// trees are enough for a forest that only compares two versions of the same rows.
	trees = 32
	// minNoise is the least variance of an error, for a response that the features give exactly.
	minNoise = 1e-4
	// minExplained is the least share of the response's variance that a direction is scaled by. Where the
	// linear model explains less, a step that removed the whole error would take rows off the target.
	minExplained = 0.2
)

// The diagnosis.
const (
	// worldFreedom is the degrees of freedom of the world's Student's t: a later year may be stranger than any period of the first.
	worldFreedom = 3
	// Rows come in runs if more than runRows are worth one, which sampling does not give. The mean of such
	// rows has at least leastSeason of a row's variance, as the periods of real weather and machines do.
	runRows     = 4
	leastSeason = 0.15
	// movedWorld is the factor on the usual variance from which the world counts as having moved.
	movedWorld = 8
	// driftCost and faultCost are odds of 55 and of 20 to 1 against, since a stream is diagnosed again and again.
	driftCost = 4
	faultCost = 3
	// faultOffset and faultLogGain are the usual sizes of a fault.
	faultOffset  = 2
	faultLogGain = 0.5
	// The other features must show where a faulty one should be, so there is at most one in featuresPerFault. More than maxFaults are drift.
	featuresPerFault = 2
	maxFaults        = 3
	// minGainRows are the fewest whose deviations mean anything.
	minGainRows = 32
	// spellRows are half of a key's window, as the target may be a thinned sample.
	spellRows = 128
	// freeAmplification, a factor of 1.3, is too little to throw a row off the target.
	freeAmplification = 0.26
)

// drifts are the variances of drift that are tried: none, and from 0.03 deviations to a change of units.
var drifts = []float64{0, 1e-3, 4e-3, 0.016, 0.06, 0.25, 1, 4, 16, 256, 1e4, 1e6, 1e9}

// The steering.
const (
	// priorError is the variance of a sensor's bias and of its gain before any response is seen: each is off by about a quarter.
	priorError = 0.06
	// maxDense is the most features that get more than an offset, since the rest needs a matrix.
	maxDense = 64
	// partners is the number of anchors that a row is coupled with: 3% of them.
	partners = 32
	// From minValidatedRows, each of the folds has four rows.
	minValidatedRows = 16
	folds            = 4
	// significantZ is the usual 5% level, in standard errors.
	significantZ = 2
	// vetoZ is lower, since harm to a forest needs less proof than a gain does.
	vetoZ = 1
	// decisiveZ is for a test that is made of every feature.
	decisiveZ = 3
	// leastStay, in rows, is how long a single response counts as current: about the rows that a window holds.
	leastStay = 256
	// A source response is an error code if codeRepeats rows have it, and it is codeMargin beyond all the target's.
	codeRepeats = 3
	codeMargin  = 1
	// maxLoss is an error of 5 deviations. A larger one counts no more, as its response may be wrong.
	maxLoss = 25
	// outlierReach, in median residuals, is 2.7 deviations of a Gaussian. Each of robustPasses draws in those beyond it.
	outlierReach = 4
	robustPasses = 2
)
