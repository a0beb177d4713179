// Package live shows a fleet's status as a page that keeps itself up to date.
package live

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/web/page"
)

// mostPartitions keeps the lag's table to the longest waits.
const mostPartitions = 8

var (
	//go:embed live.html
	liveHTML string
	//go:embed live.js
	script string

	livePage = page.New(liveHTML)
)

// Page returns the status with charts of the recent past, or of a day.
func Page(s status.Status, day bool) ([]byte, error) {
	return livePage.Render(view{s, day})
}

// A view is what the template sees.
type view struct {
	status.Status
	Day bool
}

func (view) Script() template.JS { return template.JS(script) }

// ScriptHash lets the page's policy allow that one script.
func (view) ScriptHash() string {
	hash := sha256.Sum256([]byte(script))
	return base64.StdEncoding.EncodeToString(hash[:])
}

func (v view) When(t time.Time) string        { return status.When(t, v.Time) }
func (view) Number(n int64) string            { return status.Number(n) }
func (view) Count(n int, thing string) string { return status.Count(int64(n), thing) }
func (view) Signed(v float64) string          { return status.Signed(v) }
func (view) Ranges(partitions []int) string   { return status.Ranges(partitions) }

// A step is some prose and the command after it, in words, so that no line ends within a flag.
type step struct {
	Prose string
	Code  []string
}

// Steps splits a next step into prose and commands, by turns.
func (view) Steps(c status.Condition) (parts []step) {
	for rest := c.Next; rest != ""; {
		var part step
		var code string
		part.Prose, rest, _ = strings.Cut(rest, "`")
		if code, rest, _ = strings.Cut(rest, "`"); code != "" {
			part.Code = strings.Split(code, " ")
		}
		parts = append(parts, part)
	}
	return parts
}

// Waiting returns the partitions with the longest waits.
func (v view) Waiting() (waiting []status.PartitionLag) {
	for _, p := range v.Lag.Partitions {
		if p.Messages > 0 && len(waiting) < mostPartitions {
			waiting = append(waiting, p)
		}
	}
	return waiting
}

func (v view) LagChart() chart {
	return v.chart(amounts, line{"after", v.Lag.History})
}

func (v view) DriftChart() chart {
	return v.chart(ratios, line{"before", v.Drift.BeforeHistory}, line{"after", v.Drift.AfterHistory})
}

func (v view) ScoreChart() chart {
	return v.chart(amounts, line{"before", v.Score.BeforeHistory}, line{"after", v.Score.AfterHistory})
}

func (v view) CorrectionChart(s status.Series) chart { return v.chart(deviations, line{"after", s}) }

func (v view) chart(s scale, lines ...line) chart {
	span := status.RecentHistory
	if v.Day {
		span = status.LongHistory
	}
	return newChart(v.Time, span, s, lines)
}

// Bars returns the outlines of a histogram's target, raw and mapped rows.
func (view) Bars(h status.Histogram) (outlines [3]page.Path) {
	all, top := [][]int{h.Target, h.Raw, h.Mapped}, 1
	for _, percentages := range all {
		for _, p := range percentages {
			top = max(top, p)
		}
	}
	up := page.Axis{From: float64(top), Length: plotSize}
	for k, percentages := range all {
		across := page.Axis{To: float64(len(percentages)), Length: plotSize}
		outlines[k].Line(0, plotSize)
		for i, p := range percentages {
			outlines[k].Line(across.At(float64(i)), up.At(float64(p)))
			outlines[k].Line(across.At(float64(i+1)), up.At(float64(p)))
		}
		outlines[k].Line(plotSize, plotSize)
	}
	return outlines
}

// A band is a mean with a deviation to each side, as percentages of a width.
type band struct{ From, Width float64 }

// Bands places the target's rows and a key's raw ones on one axis, and the mean of its mapped ones.
func (view) Bands(k status.Key) (b struct {
	Target, Raw band
	Mapped      float64
}) {
	reach := 1.1 * max(2, math.Abs(k.Mean)+k.Deviation, math.Abs(k.Mean+k.Correction))
	at := func(v float64) float64 {
		return math.Round(10*page.Axis{From: -reach, To: reach, Length: plotSize}.At(v)) / 10
	}
	around := func(mean, deviation float64) band {
		return band{at(mean - deviation), math.Round(at(mean+deviation) - at(mean-deviation))}
	}
	b.Target, b.Raw, b.Mapped = around(0, 1), around(k.Mean, k.Deviation), at(k.Mean+k.Correction)
	return b
}
