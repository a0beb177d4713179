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
	// Accuracy is nil unless both sides have labels.
	Accuracy *Accuracy  `json:"accuracy,omitempty"`
	Distance Comparison `json:"distance"`
	// Features are in the model's order.
	Features []Feature `json:"features"`
	// Keys is nil unless the rows have keys.
	Keys     *Keys    `json:"keys,omitempty"`
	Warnings []string `json:"warnings"`

	picture picture
}

// A Side counts a file's rows: all of them, those that lack a feature, and
// those that the distances were measured on.
type Side struct {
	Name       string `json:"name"`
	Rows       int64  `json:"rows"`
	Incomplete int64  `json:"incomplete"`
	Used       int    `json:"used"`
}

// The three treatments of the source, as indices.
const (
	unadapted = iota
	zScored
	mapped
	treatments
)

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

// Accuracy is a frozen classifier's, from 0 to 1, on Rows labelled source rows.
type Accuracy struct {
	Comparison
	Rows int `json:"rows"`
	// OnTarget is its leave-one-out accuracy on its own training rows.
	OnTarget float64 `json:"on_target"`
}

// A Feature is one dimension's distances to the target, in the target's standard deviations.
type Feature struct {
	Name string `json:"name"`
	Scores
}
