package live

import (
	_ "embed"
	"math"
	"time"

	"github.com/otstream/otstream/internal/web/page"
)

// The size of a chart's plot, as live.html has it.
const chartWidth, chartHeight = 480, 150

//go:embed live.html
var liveHTML string

var livePage = page.New(liveHTML)

// A Status is a worker's present.
type Status struct {
	Time  time.Time
	Fleet string
	// NotReady says why the worker cannot map, or is empty.
	NotReady         string
	Refitter, Pinned bool
	// Measured is true while the worker has figures of the rows that it published.
	Measured        bool
	RowsIn, RowsOut int64
	DeadLetters     int64
	// Lag holds the messages that wait in each partition that the worker owns.
	Lag map[int]int64
	// LateLabels counts the fleet's, by what has become of them.
	LateLabels map[string]int64
	// Accuracy, in percent, or else RMSE is that of ScoredRows labelled rows, "before" and "after" mapping.
	Accuracy, RMSE map[string]float64
	ScoredRows     int64
}

// Page returns the history and a status as an HTML page that reloads itself.
func (h *History) Page(status Status) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	data := map[string]any{"Status": status, "Last": h.last, "Refit": h.refit, "Models": h.models, "Dead": h.dead}
	if h.last != nil {
		data["From"] = h.points[0].time
		data["Drift"] = h.chart(func(p point) float64 { return p.before }, func(p point) float64 { return p.after })
		data["Moved"] = h.chart(func(p point) float64 { return p.moved })
	}
	return livePage.Render(data)
}

type chart struct {
	Lines []page.Path
	Ticks []tick
}

type tick struct{ Value, Y float64 }

// chart draws some series over time. Its scale is linear near 0 and logarithmic
// further up, since drift can be a hundred times what mapping leaves.
func (h *History) chart(series ...func(point) float64) chart {
	const highest = 1e12
	height := func(v float64) float64 {
		if !(v < highest) {
			v = highest
		}
		return math.Log1p(v)
	}
	top := height(1)
	for _, p := range h.points {
		for _, value := range series {
			top = max(top, height(value(p)))
		}
	}
	up := page.Axis{From: 1.08 * top, Length: chartHeight}
	across := page.Axis{To: h.last.Time.Sub(h.points[0].time).Seconds(), Length: chartWidth}
	c := chart{Lines: make([]page.Path, len(series))}
	for k, value := range series {
		for _, p := range h.points {
			c.Lines[k].Line(across.At(p.time.Sub(h.points[0].time).Seconds()), up.At(height(value(p))))
		}
	}
	c.Ticks = []tick{{0, chartHeight}}
	for decade := 1.0; decade < highest; decade *= 10 {
		for _, v := range []float64{decade, 2 * decade, 5 * decade} {
			const leastGap = 14
			if y := up.At(height(v)); y >= 0 && c.Ticks[len(c.Ticks)-1].Y-y >= leastGap {
				c.Ticks = append(c.Ticks, tick{v, math.Round(y)})
			}
		}
	}
	return c
}
