package live

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/web/page"
)

const (
	// plotSize is the width and the height of a plot, which the page stretches. Its labels are HTML, and keep their size.
	plotSize = 100
	// leastSpan keeps a young fleet's few points from filling a chart.
	leastSpan = 2 * time.Minute
)

type line struct {
	class  string
	series status.Series
}

// A scale spreads values over a plot's height, from 0 to at least least.
type scale struct {
	least       float64
	logarithmic bool
}

var (
	amounts = scale{}
	// deviations keeps noise from looking like a step.
	deviations = scale{least: 1}
	// ratios is linear near 0 and logarithmic further up, since drift can be a hundred times what mapping leaves.
	ratios = scale{least: 2, logarithmic: true}
)

func (s scale) height(v float64) float64 {
	if s.logarithmic {
		return math.Log1p(v)
	}
	return v
}

// A chart has no Lines if it has no points.
type chart struct {
	Lines    []drawn
	Ticks    []tick
	From, To string
}

type drawn struct {
	Class string
	Path  page.Path
}

type tick struct {
	Label string
	Y     float64
}

func newChart(now time.Time, span time.Duration, s scale, lines []line) (c chart) {
	from, low, high, empty := now.Add(-leastSpan), 0.0, 0.0, true
	for i, l := range lines {
		lines[i].series = slices.DeleteFunc(slices.Clone(l.series), func(p status.Sample) bool { return now.Sub(p.Time) > span })
		for _, p := range lines[i].series {
			if low, high, empty = min(low, p.Value), max(high, p.Value), false; p.Time.Before(from) {
				from = p.Time
			}
		}
	}
	if empty {
		return c
	}
	if low < 0 {
		low = -roundUp(max(-low, s.least))
	}
	if high > 0 || low == 0 {
		high = roundUp(max(high, s.least))
	}
	across, up := page.Axis{To: now.Sub(from).Seconds(), Length: plotSize}, page.Axis{From: s.height(high), To: s.height(low), Length: plotSize}
	for _, l := range lines {
		d := drawn{Class: l.class}
		for _, p := range l.series {
			if x, y := min(plotSize, across.At(p.Time.Sub(from).Seconds())), up.At(s.height(p.Value)); p.AfterGap {
				d.Path.Dot(x, y)
			} else {
				d.Path.Line(x, y)
			}
		}
		c.Lines = append(c.Lines, d)
	}
	middle := 0.0
	if s.logarithmic {
		middle = 1
	}
	const leastGap = plotSize / 4 // a label's height in the smallest chart
	for _, v := range []float64{high, low, middle} {
		y := math.Round(up.At(s.height(v)))
		if !slices.ContainsFunc(c.Ticks, func(t tick) bool { return math.Abs(t.Y-y) < leastGap }) {
			c.Ticks = append(c.Ticks, tick{label(v), y})
		}
	}
	c.From, c.To = status.When(from, now), status.When(now, now)
	return c
}

// roundUp returns the next of 1, 2, 5, 10 and so on. For 0 it returns 1.
func roundUp(v float64) float64 {
	if v == 0 {
		return 1
	}
	decade := math.Pow10(int(math.Floor(math.Log10(v))))
	for _, factor := range []float64{1, 2, 5} {
		if v <= factor*decade {
			return factor * decade
		}
	}
	return 10 * decade
}

func label(v float64) string {
	const thousand, million = 1e3, 1e6
	switch size := math.Abs(v); {
	case size >= million && size < thousand*million:
		return label(v/million) + "M"
	case size >= thousand && size < million:
		return label(v/thousand) + "k"
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}
