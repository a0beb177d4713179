package keyed

// Distances are in standard space, where the target's features have a deviation of about 1. A row's
// gap is the logarithm of its squared distance to the nearest anchor, over what is usual at that anchor.

// The target.
const (
	// maxAnchors resolve the concentrations of six gases, which 32 do not. Each stands for at least anchorRows.
	maxAnchors = 128
	anchorRows = 8
	// maxRegions leave 8 of a window's rows to each.
	maxRegions = 32
	// maxDense is the most features whose covariance a window can show, at four rows to each.
	maxDense = windowRows / rowsPerFeature
	// noiseFloor is a variance, that of 0.05 deviations, below which no direction counts as resolved.
	noiseFloor = 0.003
	// minVariance is what rounding leaves in a feature that is constant.
	minVariance = 1e-20
)

// When a key is refitted.
const (
	// windowRows give a key's mean to 0.06 deviations. It is refitted as they double from firstRows, and then twice a window.
	windowRows = 256
	firstRows  = 4
	// rowsPerFeature are the fewest that transport is tried on.
	rowsPerFeature = 4
	// judgedRows are the fewest that can be seen to be unfair, and so the fewest that change a map that has been confirmed.
	judgedRows = 32
	// confirmingRows are the fewest that confirm a map, and that the population learns from.
	confirmingRows = 128
	// maxLabelled rows are kept beside the window, each for labelledLife of the key's rows.
	maxLabelled  = 128
	labelledLife = 4096
	// A key is also refitted when one in newLabelsOneIn of its responses is new, since the first few tell the most.
	newLabelsOneIn = 4
	// A key keeps only every second row from then on, down to one in maxStride, if its window is worth
	// under one row in strideInflation or, where it is no fair sample, one in runInflation.
	runInflation    = 3.0
	strideInflation = 16
	maxStride       = 16
	// driftZ is how many standard errors a settled key's moments must move for it to keep rows again.
	// At a check every judgedRows, a false alarm then costs less than the checks do.
	driftZ = 5
	// reviewRows is how long a key stays settled at most, as moments do not show every change.
	reviewRows = 16384
)

// Which map a key gets.
const (
	// grossImbalance, a squared Hellinger distance, is less than one class alone gives, and more than a fitted map leaves.
	grossImbalance = 0.12
	// soundImbalance is the most under a map that is confirmed, or that replaces one.
	soundImbalance = 0.06
	// landedGap is the most by which a new map may leave the median gap above the confirmed one's.
	// A new class that is moved onto known ones keeps more, as its shape differs.
	landedGap = 0.2
	// supportGap, twice the usual squared distance, is the most that offsets alone may leave rows off the target.
	supportGap = 0.7
	// unmovedShare is the least share of rows by which it is seen that some have left the target and others not.
	unmovedShare = 0.15
	// Rows are one cluster if they have under oneClusterShare of the target's variance, and of its correlation.
	oneClusterShare = 0.5
	// maxMixCost, in nats a row, decides where any mix explains any shift, as in one or two features. It is far less than one class of six costs.
	maxMixCost = 0.3
	// parameterCost is twice Akaike's, in nats over all rows, since the anchors are a rough model of the target.
	parameterCost = 2
	// onTargetGap is a median gap that leaves transport nothing to gain.
	onTargetGap = 0.1
	// maxTrackedStep is the most that rows which are no fair sample are moved back in one refit,
	// as a root mean square over all features but one. A larger step could be a new class.
	maxTrackedStep = 0.25
	// farOff is a distance at which a value that never changes is a fault, and one among very few rows a spike.
	farOff = 10
	// fallbackZ, in standard errors, is high because the key's map is compared with the identity at every refit.
	fallbackZ = 3
	// suggestiveZ is enough for a key's labels to decide between its own map and a supervised shared one, as neither is the default.
	suggestiveZ = 1
	// supervisedGap is how much further from the target such a map may leave the rows than the key's own, which was fitted to them.
	supervisedGap = 0.4
	// sharedCost, in nats, is odds of 7 to 1 against a key's having the fault that the shared map corrects.
	sharedCost = 2
	// transportPull draws the matrix toward the gains, in units of the rows' variance about their anchors, on a full
	// window. Eight times as much keeps half of the cross-talk between gas sensors.
	transportPull = 0.25
	// relaxation is the power of a Sinkhorn step. At 1 it would force a window's class mix onto the target's.
	relaxation = 0.9
)

// The population.
const (
	// priorSpread is the variance of keys' offsets before any have been seen, and priorGainSpread that
	// of their log gains. Each counts as priorKeys keys.
	priorSpread     = 0.25
	priorGainSpread = 0.09
	priorKeys       = 1
	// populationKeys is about how many keys it remembers. One key is entered at most once in populationRows of its rows.
	populationKeys = 256
	populationRows = 4096
	// outlyingKey is the most that a key counts as lying from the others, in their deviations.
	outlyingKey = 3
)

// The barycentric map.
const (
	// priorClassRows is how many rows the target's covariance within classes counts as, beside a key's own.
	priorClassRows = 512
	// diagonalShare of a covariance between devices goes to its diagonal, as there are fewer devices than features.
	diagonalShare = 0.2
	// minSeparation is the least share of the target's variance between classes that a key's
	// classes may have. One class that has been cut into several has less.
	minSeparation = 0.25
	// nearShare of the target's rows are near a class, and the reach is reachFactor times their squared distance.
	nearShare   = 0.99
	reachFactor = 1.5
	// mixedShare is the least share of rows far from every class, and of rows near one, that show a new class.
	mixedShare = 0.2
)

// The rehearsal.
const (
	// A device is held out if it has minDeviceRows labelled rows, and it streams at most rehearsalRows.
	minDeviceRows = 64
	rehearsalRows = 512
	// minDevices are the fewest that can show a difference, and maxDevices bound the cost.
	minDevices = 4
	maxDevices = 24
	// periods stand in for devices where the target has too few.
	periods = 8
	folds   = 4
	// significantZ is the mean gain, in standard errors, that is taken for real.
	significantZ = 2
)
