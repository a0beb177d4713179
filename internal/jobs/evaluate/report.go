// Package evaluate judges a model on two files, always beside doing nothing and
// a z-score. docs/files.md says how to read the result.
//
// # Figures
//
//   - z-scored: Each source feature is given the target's mean and standard deviation. The source's own are measured on
//     this very file, which favours the z-score
//   - accuracy, RMSE: Of each model, trained on the target's labelled rows, with features scaled by their standard
//     deviations there. Gains in RMSE are in the response's unit. on_target is the neighbours' leave-one-out figure, and
//     if that is poor they say little
//   - neighbours: The class of the nearest row, or the mean response of the nearest five
//   - linear: Logistic or ridge regression, with scikit-learn's default penalty
//   - forest: 200 trees on bootstrap samples, seeded by --seed. A split tries √d features for classes and d/3 for
//     responses, and at most 32
//   - a guess: For a response, the target's mean. For classes, the model's own answers in random order, as in Cohen's
//     kappa; if under 10 rows lie outside one class, any class alike
//   - distance: The energy distance between the rows, in the same scale, over the mean distance between target rows. Two
//     samples of one distribution give about 0. Unlike a transport distance between samples, it gives nothing for
//     shrinking rows toward the centre
//   - a feature's distance: The mean gap between the two sides' quantiles (Wasserstein-1), in the target's standard
//     deviations. It cannot see correlations
//
// # Outliers
//
// A value is an outlier if it is among the outer 5% at one end of its feature, beyond a gap of three times the range of
// the values within. With keys, each is taken on its own. Rows that have one are counted, and left out of the distances,
// the pictures and the z-score's moments. Classifiers are still trained and scored on them, since they may be a rare
// class. If over a fifth of the rows have one, none is left out.
//
// A few far rows would decide an RMSE, whether they are error codes or real episodes. A response is far if it lies beyond
// the middle 90% of the distinct responses by five times their range.
//
//   - The other file has such values too: each is under twice as far from that file's median as its fifth most extreme
//     distinct value: It is an episode, and is trained on and scored. Error codes have too few distinct values for this
//   - Otherwise: It is left out of the figures, with a warning. The source's are scored apart, as with_outliers, and if
//     they reverse good news the outcome is reversed_by_outliers
//
// # Margins
//
// A margin is half of a 95% interval for the difference between two treatments of the same rows. Neighbouring rows of a
// stream are alike, so it takes the larger of two variances: that of independent rows, and that of the means of √n runs
// of √n rows. Dependence over longer runs makes it too narrow. It covers the sampling of rows, and not the luck of the
// fit or of the target's rows. The forest's margin also covers its seed: it adds the spread that a forest of 100 trees
// would have, as estimated from ten parts of 20.
//
// For accuracy, one imagined win and one loss keep a handful of rows from deciding. For RMSE, the margin is at least 1%
// of it. For distance, the margin also has 1/n + 1/m, which matching the moments of n source and m target rows can gain
// with no drift at all, and is at least 0.001.
//
// The keys' margins are widened for the number of keys and models (Bonferroni), since one key in forty would otherwise
// seem harmed by chance.
package evaluate

import "github.com/otstream/otstream/internal/jobs/holdout"

// A Report is what `otstream evaluate --json` prints.
type Report struct {
	Verdict string  `json:"verdict"`
	Outcome Outcome `json:"outcome"`
	// HeldOut says how the source rows that were used stand to the model's fit.
	HeldOut holdout.Status `json:"held_out"`
	Model   string         `json:"model"`
	Source  Side           `json:"source"`
	Target  Side           `json:"target"`
	// Column is the label's or the response's.
	Column string `json:"column,omitempty"`
	// Measure is that of the Models, of which there are none without labelled rows.
	Measure Measure `json:"measure,omitempty"`
	Models  []Model `json:"models,omitempty"`
	// Accuracy or RMSE is that of the first model.
	Accuracy *Score `json:"accuracy,omitempty"`
	RMSE     *Score `json:"rmse,omitempty"`
	// Classes has the worst first.
	Classes  []Class    `json:"classes,omitempty"`
	Distance Comparison `json:"distance"`
	// Features are in the model's order.
	Features []Feature `json:"features"`
	// Keys is nil unless the rows have keys.
	Keys     *Keys    `json:"keys,omitempty"`
	Warnings []string `json:"warnings"`
	Tone     Tone     `json:"tone"`

	picture picture
}

// A Side counts a file's rows: all of them, those that lack a feature, the outliers among
// those drawn, and those that the distances were measured on.
type Side struct {
	Name       string `json:"name"`
	Rows       int64  `json:"rows"`
	Incomplete int64  `json:"incomplete"`
	Used       int    `json:"used"`
	Outliers   int    `json:"outliers"`
}

// The three treatments of the source, as indices.
const (
	unadapted = iota
	zScored
	mapped
	treatments
)

var treatmentWords = [treatments]string{"unadapted", "z-scored", "mapped"}

// Scores holds one figure for each treatment of the source.
type Scores struct {
	Unadapted float64 `json:"unadapted"`
	ZScore    float64 `json:"z_score"`
	Mapped    float64 `json:"mapped"`
}

func scores(s [treatments]float64) Scores { return Scores{s[unadapted], s[zScored], s[mapped]} }

// A Comparison is some scores, and what mapping gains over the other two.
type Comparison struct {
	Scores
	OverUnadapted Gain `json:"over_unadapted"`
	OverZScore    Gain `json:"over_z_score"`
}

// A Gain is positive where mapping does better. Its Margin is what sampling
// noise could explain, at 95% confidence.
type Gain struct {
	Gain   float64 `json:"gain"`
	Margin float64 `json:"margin"`
}

func (g Gain) won() bool  { return g.Gain > g.Margin }
func (g Gain) lost() bool { return g.Gain < -g.Margin }

// A Measure is what models are scored by.
type Measure string

// Accuracy is for classes, from 0 to 1. RMSE is for responses, in their unit.
const (
	Accuracy Measure = "accuracy"
	RMSE     Measure = "rmse"
)

// A Model is the figures of one downstream model.
type Model struct {
	Name string `json:"name"`
	// Outcome is what the verdict would be on this model alone.
	Outcome Outcome `json:"outcome"`
	Comparison
	// Guess is the figure of a guess that does not look at the row.
	Guess float64 `json:"guess"`
	// WithOutliers is the RMSE with the rows that the other figures leave out, or nil if there are none.
	WithOutliers *Scores `json:"with_outliers,omitempty"`

	beatsGuess [treatments]bool
}

// A Score is a model's figures on Rows labelled source rows.
type Score struct {
	Comparison
	Rows int `json:"rows"`
	// OnTarget is its leave-one-out figure on its own training rows, or nil for the user's model.
	OnTarget *float64 `json:"on_target,omitempty"`
}

// A Feature is one dimension's distances to the target, in the target's standard deviations.
type Feature struct {
	Name string `json:"name"`
	Scores
}
