package steady

// The baseline.
const (
	// LeastRows show a feature's level to a sixteenth of its deviation.
	LeastRows = 256
	// frameRows give a feature's scale to about 15%, which only places the bounds.
	frameRows = 64
	// partnerBlock bounds the cost of finding partners in wide rows.
	partnerBlock = 128
	// Variances are taken from sums of batchRows, which is quicker than from single rows, and compared with those of runRows.
	batchRows = 4
	runRows   = 32
	// maxInflation is the most that longer runs may raise them. Rows that wander more are not steady.
	maxInflation = 4
	// resolution is the share of a constant feature's size that counts as a change, and is more than rounding gives.
	resolution = 1e-6
	// A watch remembers at most recentRows, as many as the learner does, and at most recentValues.
	recentRows   = 1024
	recentValues = 1 << 18
)

// The test. The largest of k Gaussian errors is about √(2 ln k) standard errors, and each margin is added to that.
const (
	// baselineMargin covers the baseline's own error, which is drawn once.
	baselineMargin = 1.2
	// windowMargin covers the later rows', which is drawn again and again.
	windowMargin = 2.8
	// rareEvents is how many rows at a statistic's bound it takes where the baseline has none, since rare values are far from Gaussian.
	rareEvents = 8
	// testedRows are the most between two tests.
	testedRows = 64
)

// halfLives, in rows, find a gross step within a few dozen rows, and one of a sixth of a deviation in the end.
var halfLives = [...]float64{32, 256, 4096}

// What follows the test.
const (
	// RelearnHalfLives is how long the learner then goes on: the earlier rows are left with a sixteenth of its weight.
	RelearnHalfLives = 4
	// MostRows may pass before it does so anyway, for a change that these statistics miss. At 16 features that costs a twentieth of the time.
	MostRows = 1 << 22
)
