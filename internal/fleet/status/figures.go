package status

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

const (
	// Listed is how many features, and how many keys, a report has: two rows of cards on a laptop.
	Listed = 6
	// bins leaves some tens of a window's rows in each.
	bins = 20
	// outlying is the share of rows at each end that a histogram leaves out, so that a spike cannot flatten it.
	outlying = 0.01
)

// Figures describe the rows that a worker published last.
type Figures struct {
	// Time is when they were measured, which they are only if the rows or the target have changed.
	Time     time.Time `json:"time"`
	Before   float64   `json:"before"`
	After    float64   `json:"after"`
	Moved    float64   `json:"moved"`
	Features []Feature `json:"features"`
}

// A Feature is one of those that are corrected most.
type Feature struct {
	Name string `json:"name"`
	// Correction is the mean of published minus raw, in the target's standard deviations.
	Correction float64   `json:"correction"`
	Histogram  Histogram `json:"histogram"`
	History    Series    `json:"history,omitempty"`
}

// A Histogram has the percentages of three sets of rows in equal bins, From one value To another.
type Histogram struct {
	From   float64 `json:"from"`
	To     float64 `json:"to"`
	Target []int   `json:"target"`
	Raw    []int   `json:"raw"`
	Mapped []int   `json:"mapped"`
}

// NewFigures keeps the features that are corrected most, behind those that the findings name.
// The matrices have a column for each name.
func NewFigures(now time.Time, measured minibatch.Figures, names []string, findings Findings, target, raw, mapped *mat.Dense) *Figures {
	all, columns := make([]Feature, len(names)), map[string]int{}
	for j, name := range names {
		all[j] = Feature{Name: clip(name), Correction: round(measured.Shift[j])}
		columns[all[j].Name] = j
	}
	f := &Figures{now.UTC().Truncate(time.Millisecond), round(measured.DriftBefore), round(measured.DriftAfter), round(measured.Moved), slices.Clone(leadingFeatures(all, findings))}
	for i, feature := range f.Features {
		j := columns[feature.Name]
		f.Features[i].Histogram = newHistogram(mat.Col(nil, j, target), mat.Col(nil, j, raw), mat.Col(nil, j, mapped))
	}
	return f
}

// leadingFeatures has each name once, with its largest correction. It reorders all.
func leadingFeatures(all []Feature, findings Findings) []Feature {
	rank := map[string]int{}
	for _, finding := range findings.Sensors {
		rank[finding.Feature] = 1
	}
	slices.SortStableFunc(all, func(a, b Feature) int {
		return cmp.Or(rank[b.Name]-rank[a.Name], cmp.Compare(math.Abs(b.Correction), math.Abs(a.Correction)))
	})
	return firstDistinct(all, func(f Feature) string { return f.Name })
}

func firstDistinct[T any](all []T, name func(T) string) []T {
	seen := map[string]bool{}
	return first(slices.DeleteFunc(all, func(item T) bool {
		repeated := seen[name(item)]
		seen[name(item)] = true
		return repeated
	}), Listed)
}

func newHistogram(target, raw, mapped []float64) Histogram {
	h := Histogram{From: math.MaxFloat64, To: -math.MaxFloat64}
	for _, values := range [][]float64{target, raw, mapped} {
		slices.Sort(values)
		cut := int(outlying * float64(len(values)))
		h.From, h.To = min(h.From, values[cut]), max(h.To, values[len(values)-1-cut])
	}
	percentages := func(values []float64) []int {
		counts := make([]int, bins)
		for _, v := range values {
			if h.From <= v && v <= h.To {
				place := round((v/2 - h.From/2) / (h.To/2 - h.From/2)) // halves cannot overflow
				counts[min(bins-1, int(bins*place))]++
			}
		}
		for i, count := range counts {
			counts[i] = (100*count + len(values)/2) / len(values)
		}
		return counts
	}
	h.Target, h.Raw, h.Mapped = percentages(target), percentages(raw), percentages(mapped)
	return h
}

// Drift is a typical row's distance to the nearest target row, where 1 is that between target rows.
type Drift struct {
	Time   time.Time `json:"time"`
	Before float64   `json:"before"`
	After  float64   `json:"after"`
	// Moved is how far rows were moved, in the target's standard deviations.
	Moved         float64 `json:"moved"`
	BeforeHistory Series  `json:"before_history,omitempty"`
	AfterHistory  Series  `json:"after_history,omitempty"`
}

// driftOf averages the workers that measured within recentSpan of the last. It returns nil if none has.
func driftOf(running []Report, findings Findings) (*Drift, []Feature) {
	var d Drift
	var features []Feature
	for _, r := range running {
		if r.Figures != nil {
			d.Time = later(d.Time, r.Figures.Time)
		}
	}
	n := 0.0
	for _, r := range running {
		if f := r.Figures; f != nil && d.Time.Sub(f.Time) < recentSpan {
			n, d.Before, d.After, d.Moved, features = n+1, d.Before+f.Before, d.After+f.After, d.Moved+f.Moved, append(features, f.Features...)
		}
	}
	if n == 0 {
		return nil, nil
	}
	d.Before, d.After, d.Moved = round(d.Before/n), round(d.After/n), round(d.Moved/n)
	return &d, leadingFeatures(features, findings)
}

// A Score is how a model that is frozen on the target does on the last labelled rows.
type Score struct {
	// Measure is "accuracy", from 0 to 1, or "rmse".
	Measure       string  `json:"measure"`
	Rows          int     `json:"rows"`
	Before        float64 `json:"before"`
	After         float64 `json:"after"`
	BeforeHistory Series  `json:"before_history,omitempty"`
	AfterHistory  Series  `json:"after_history,omitempty"`
}

// NewScore takes the mean losses on some rows: squared errors of a response, or else mistakes. It returns nil for no rows.
func NewScore(response bool, rows int, unmapped, mapped float64) *Score {
	switch {
	case rows == 0:
		return nil
	case response:
		return &Score{Measure: "rmse", Rows: rows, Before: round(math.Sqrt(unmapped)), After: round(math.Sqrt(mapped))}
	}
	return &Score{Measure: "accuracy", Rows: rows, Before: round(1 - unmapped), After: round(1 - mapped)}
}

// IsAccuracy is false for an error, of which less is better.
func (s *Score) IsAccuracy() bool { return s.Measure == "accuracy" }

func scoreOf(running []Report) *Score {
	var response bool
	var rows int
	var unmapped, mapped float64
	for _, r := range running {
		if s := r.Score; s != nil {
			before, after := 1-s.Before, 1-s.After
			if response = !s.IsAccuracy(); response {
				before, after = s.Before*s.Before, s.After*s.After
			}
			rows, unmapped, mapped = rows+s.Rows, unmapped+float64(s.Rows)*before, mapped+float64(s.Rows)*after
		}
	}
	return NewScore(response, rows, unmapped/float64(rows), mapped/float64(rows))
}
