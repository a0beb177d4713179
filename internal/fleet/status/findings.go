package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// mostEvents is a screenful.
const mostEvents = 20

var findingsKey = state.ReportKey("findings")

// Findings are what the last refit found in the source, and what has happened up to it. A copy never changes.
type Findings struct {
	Epoch int64     `json:"epoch"`
	Time  time.Time `json:"time,omitzero"`
	// Sensors has the first few of each kind, and Count counts them all.
	Sensors   []Finding `json:"sensors,omitempty"`
	Count     int       `json:"count,omitempty"`
	Held      bool      `json:"held,omitempty"`
	Ambiguous bool      `json:"ambiguous,omitempty"`
	SetAside  bool      `json:"set_aside,omitempty"`
	// Turns says that the keys sent in long runs at the time, which the workers' reports forget at a restart.
	Turns bool `json:"turns,omitempty"`
	// Refusal says why the gate refused the refit.
	Refusal string `json:"refusal,omitempty"`
	// Events are the newest first.
	Events []Event `json:"events,omitempty"`
}

// A Finding is of one feature. Its Kind is "moved", by Value deviations; "marker", which is Value; or "stuck".
type Finding struct {
	Kind    string  `json:"kind"`
	Feature string  `json:"feature"`
	Value   float64 `json:"value,omitempty"`
}

func (f Finding) String() string {
	switch f.Kind {
	case "moved":
		return fmt.Sprintf("%s has moved by %+.1f standard deviations", f.Feature, f.Value)
	case "marker":
		return fmt.Sprintf("%s repeats the far-off value %v", f.Feature, f.Value)
	}
	return f.Feature + " has stopped varying"
}

// An Event is the start or the end of a finding. Its Kind is "step", "ramp", "marker", "stuck", "hold", "fallback" or "change".
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Text string    `json:"text"`
}

// FindingsOf returns the newer of the stored findings and some that may not have landed yet. A reset voids all but their events.
func FindingsOf(view *state.View, unwritten Findings) Findings {
	f, _ := load[Findings](state.Get(view, findingsKey))
	if unwritten.Time.After(f.Time) {
		f = unwritten
	}
	if epoch := view.Reset().Epoch; f.Epoch != epoch {
		return Findings{Epoch: epoch, Events: f.Events}
	}
	return f
}

// Record returns the findings' stored form.
func (f Findings) Record() state.Record { return store(findingsKey, f) }

// After returns the findings once a refit of a view has reported on the features with the given names.
func (f Findings) After(now time.Time, view *state.View, report minibatch.Report, names []string) Findings {
	next := Findings{
		Epoch: f.Epoch, Time: now.UTC().Truncate(time.Millisecond), Count: len(report.Shifts) + len(report.Markers) + len(report.Stuck),
		Held: report.Held, Ambiguous: report.Ambiguous, SetAside: report.FellBack, Refusal: clip(report.Refusal),
		Turns: (report.Held || report.Ambiguous) && keysTakeTurns(reports(view)),
	}
	happened := func(did bool, kind, text string) {
		// A rare marker comes and goes, and would push all else out.
		repeated := kind == "marker" && slices.ContainsFunc(f.Events, func(e Event) bool { return e.Text == text })
		if did && !repeated {
			next.Events = append(next.Events, Event{next.Time.Truncate(time.Second), kind, text})
		}
	}
	found := func(finding Finding, event string) {
		known := slices.ContainsFunc(f.Sensors, func(old Finding) bool { return old.Kind == finding.Kind && old.Feature == finding.Feature })
		next.Sensors = append(next.Sensors, finding)
		happened(!known || event == "step", event, finding.String())
	}
	for _, s := range first(report.Shifts, Listed) {
		found(Finding{"moved", clip(names[s.Feature]), round(s.Size)}, either(s.Sudden, "step", "ramp"))
	}
	for _, m := range first(report.Markers, Listed) {
		found(Finding{"marker", clip(names[m.Feature]), m.Value}, "marker")
	}
	for _, j := range first(report.Stuck, Listed) {
		found(Finding{"stuck", clip(names[j]), 0}, "stuck")
	}
	happened(report.Abrupt, "change", "the source changed abruptly")
	happened(next.Held != f.Held, "hold", either(next.Held, "the map is held", "the map is no longer held"))
	happened(next.SetAside != f.SetAside, "fallback", either(next.SetAside, "the shared map is set aside", "the shared map is back in service"))
	next.Events = first(append(next.Events, f.Events...), mostEvents)
	return next
}

func either[T any](holds bool, yes, no T) T {
	if holds {
		return yes
	}
	return no
}
