// Package evaluate judges a model on two files, always beside doing nothing and
// a z-score. docs/evaluate.md gives the method.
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
