package evaluate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/predict"
	"github.com/otstream/otstream/internal/numeric/response"
)

const (
	// episodeValues is how many distinct values make an episode. A quantity varies, and a device has few error codes.
	episodeValues = 5
	// episodeReach is how far beyond those a value may lie, as a ratio of distances from the median.
	// It allows for the episode's own tail, and for drift.
	episodeReach = 2
)

// A span is the range of values that are like those of a column. The zero value has none.
type span struct{ low, high float64 }

func (s span) has(v float64) bool { return s.low < v && v < s.high }

// spanOf takes in a column's episodes, and not its error codes. NaN is no value.
func spanOf(column []float64) span {
	values := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(column, math.IsNaN))))
	if len(values) < 2*episodeValues {
		return span{}
	}
	median := values[len(values)/2]
	reach := func(i int) float64 { return median + episodeReach*(values[i]-median) }
	return span{reach(episodeValues - 1), reach(len(values) - episodeValues)}
}

// setAside marks the rows that an RMSE leaves out, since a few would decide it: those with a feature or a response that is
// far from their own side's, and unlike the other side's too. It returns the responses among those values.
func (s *sample) setAside(other sample) (codes []string) {
	spans := map[int]span{}
	strangers := findOutliers(s.Rows, func(f int, v float64) bool {
		if _, found := spans[f]; !found {
			spans[f] = spanOf(mat.Col(nil, f, other.X))
		}
		return spans[f].has(v)
	})
	s.aside = make([]bool, len(strangers))
	for i, f := range strangers {
		s.aside[i] = f != usual && s.outliers[i] != usual
	}
	y, others := response.Numbers(s.Labels), spanOf(response.Numbers(other.Labels))
	low, high := predict.Plausible(y)
	for i, v := range y {
		if (v < low || v > high) && !others.has(v) && isResponse(s.Labels[i]) {
			codes, s.aside[i] = append(codes, s.Labels[i]), true
		}
	}
	return codes
}

func (r *Report) warnOfCodes(side Side, codes []string) {
	if codes != nil {
		r.warn("%d rows of %s have a response as far off as an error code, such as %s, and are left out of the RMSE.", len(codes), side.Name, codes[0])
	}
}

// addOutliers gives the models their RMSE with the rows that were set aside, which are a share of all. p is of a draw of those.
func (t *task) addOutliers(models []Model, p predictions, share float64) {
	if len(p.truth) == 0 {
		return
	}
	for m, a := range p.models {
		model := &models[m]
		all := [...]float64{unadapted: model.Unadapted, zScored: model.ZScore, mapped: model.Mapped}
		for k, said := range a.said {
			theirs := t.figure(t.losses(p.truth, said))
			if !(theirs < mostResponse) { // or it has overflowed
				theirs = mostResponse
			}
			all[k] = math.Sqrt((1-share)*all[k]*all[k] + share*theirs*theirs)
		}
		model.WithOutliers = new(scores(all))
		model.Outcome = decide(t.measure, models[m:m+1])
	}
}

// reversed reports whether the map does harm once the outliers count. No margin applies, as a few rows would never pass one.
func (m Model) reversed() bool {
	return m.WithOutliers != nil && m.WithOutliers.Mapped > (1+leastRMSE)*m.WithOutliers.Unadapted
}
