// Package live remembers a little of a worker's past, in bounded memory, and
// shows it as a page.
package live

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/otstream/otstream/minibatch"
)

const (
	mostPoints = 400
	// mostEntries bounds each of the page's lists.
	mostEntries = 20
	// mostShifts is as many as fit across the page.
	mostShifts = 8
)

// A History is what one worker has seen since it started. The zero value is
// empty, and its methods are safe for concurrent use.
type History struct {
	mu sync.Mutex
	// points covers every measurement. Each stands for those in a span of one width,
	// which doubles whenever there are too many.
	points []point
	width  time.Duration
	last   *measurement
	refit  *refit
	models []modelRun
	dead   []DeadLetter
}

// A point has the worst figures of the measurements in its span.
type point struct {
	time                 time.Time
	before, after, moved float64
}

type measurement struct {
	minibatch.Figures
	Time time.Time
	// Largest holds the features that were corrected most, the furthest first.
	Largest []featureShift
}

type featureShift struct {
	Name  string
	Shift float64
}

type refit struct {
	minibatch.Report
	StuckList, ShiftList, MarkerList string
}

// A modelRun is consecutive models that were chosen in the same way. Version and Why are the last one's.
type modelRun struct {
	Since                time.Time
	Count                int
	Version, Choice, Why string
}

// A DeadLetter says why a message, or some of its rows, went to the dead topic.
type DeadLetter struct {
	Time          time.Time
	Origin, Cause string
	Rows          int
}

// Refitted records what a refit found in the features with the given names.
func (h *History) Refitted(report minibatch.Report, features []string) {
	r := &refit{
		Report:    report,
		StuckList: list(report.Stuck, func(j int) string { return features[j] }),
		ShiftList: list(report.Shifts, func(s minibatch.Shift) string { return fmt.Sprintf("%s by %+.1f", features[s.Feature], s.Size) }),
		MarkerList: list(report.Markers, func(m minibatch.Marker) string {
			return fmt.Sprintf("%s is %v in %.0f%% of rows", features[m.Feature], m.Value, 100*m.Share)
		}),
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refit = r
}

func list[T any](all []T, describe func(T) string) string {
	var parts []string
	for _, item := range all[:min(len(all), mostEntries)] {
		parts = append(parts, describe(item))
	}
	if len(all) > mostEntries {
		parts = append(parts, "...")
	}
	return strings.Join(parts, ", ")
}

// Measured records the figures of the rows that were published last.
func (h *History) Measured(now time.Time, figures minibatch.Figures, features []string) {
	shifts := make([]featureShift, len(figures.Shift))
	for j, shift := range figures.Shift {
		shifts[j] = featureShift{features[j], shift}
	}
	slices.SortStableFunc(shifts, func(a, b featureShift) int { return cmp.Compare(math.Abs(b.Shift), math.Abs(a.Shift)) })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last = &measurement{Figures: figures, Time: now, Largest: shifts[:min(len(shifts), mostShifts)]}
	h.points = h.add(h.points, point{now, figures.DriftBefore, figures.DriftAfter, figures.Moved})
	for len(h.points) > mostPoints {
		h.width = max(2*h.width, time.Millisecond)
		var merged []point
		for _, p := range h.points {
			merged = h.add(merged, p)
		}
		h.points = merged
	}
}

func (h *History) add(points []point, p point) []point {
	if len(points) == 0 || p.time.Sub(points[len(points)-1].time) >= h.width {
		return append(points, p)
	}
	last := &points[len(points)-1]
	last.before, last.after, last.moved = max(last.before, p.before), max(last.after, p.after), max(last.moved, p.moved)
	return points
}

// Serving records that a model, with the given notes, went into service.
func (h *History) Serving(now time.Time, version string, notes map[string]string) {
	choice := fmt.Sprintf("%.40s", cmp.Or(notes["method"], notes["fitted_by"]))
	if prior := notes["prior"]; prior != "" {
		choice += fmt.Sprintf(", %.20s prior", prior)
	}
	if pull := notes["pull"]; pull != "" && pull != "+Inf" {
		choice += fmt.Sprintf(", pull %.20s", pull)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.models) == 0 || h.models[0].Choice != choice {
		h.models = prepend(h.models, modelRun{Since: now, Choice: choice})
	}
	run := &h.models[0]
	run.Count, run.Version, run.Why = run.Count+1, version, fmt.Sprintf("%.400s", cmp.Or(notes["why"], notes["solver"]))
}

// AddDeadLetter records a dead letter.
func (h *History) AddDeadLetter(letter DeadLetter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dead = prepend(h.dead, letter)
}

func prepend[T any](newestFirst []T, entry T) []T {
	return slices.Insert(newestFirst[:min(len(newestFirst), mostEntries-1)], 0, entry)
}
