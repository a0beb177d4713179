package status

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// notableRejections is the share of rejected rows above which they are more than the odd glitch, and grossRejections that of a broken stream.
	notableRejections, grossRejections = 0.01, 0.5
	// A fleet is behind if its lag stays above backlogMessages and will not be gone within backlogSpan. The figures are those of OtstreamFallingBehind in examples/alerts.yml.
	backlogMessages, backlogSpan = 1000, 10 * time.Minute
	// These say when the map does harm, as in examples/alerts.yml: on so many rows, accuracy falls by so much, or the error grows by such a factor.
	harmRows, harmAccuracy, harmError = 100, 0.05, 1.2
	// lossSpan is how long OtstreamRecordsLost fires.
	lossSpan = 15 * time.Minute
)

// A Level says whether somebody must act.
type Level string

// The levels, from the worst.
const (
	Fault   Level = "fault"
	Warning Level = "warning"
	OK      Level = "ok"
)

// A Condition is something that holds of a fleet. Code is for programs, and docs/metrics.md lists them.
type Condition struct {
	Code     string `json:"code"`
	Level    Level  `json:"level"`
	Sentence string `json:"sentence"`
	Next     string `json:"next"`
}

func unknown(f Facts) Condition {
	if !f.Silent {
		return Condition{"unknown", Fault, "The fleet's state is unknown: " + f.Fault + ".", "If that lasts, run `otstream check` with the workers' settings."}
	}
	return Condition{
		"brokers_silent", Fault, "The brokers do not answer." + either(f.Heard.IsZero(), "", " This worker last heard them at "+When(f.Heard, f.Time)+"."),
		"Check the brokers, and the network to them. Workers that were running carry on once they answer.",
	}
}

// A diagnosis finds the conditions of a status.
type diagnosis struct {
	facts     Facts
	status    Status
	running   []Report
	elsewhere []Report
	found     []Condition
}

// conditions returns at least one, the most pressing first.
func (d *diagnosis) conditions() []Condition {
	d.absence()
	manned := d.found == nil
	if manned {
		d.warmUp()
		d.workers()
		d.losses()
		d.rejections()
		d.unmapped()
		d.backlog()
		d.learning()
	}
	d.service()
	d.oddKey()
	// With only map-only workers, no refit would ever withdraw a finding.
	if !manned || d.someGroupLearns() {
		d.hold()
		d.sensors()
	}
	d.unkeyed()
	if d.heldKeys(Warning); manned {
		d.departures()
	}
	if d.found == nil {
		d.health()
	}
	d.heldKeys(OK)
	levels := []Level{Fault, Warning, OK}
	slices.SortStableFunc(d.found, func(a, b Condition) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	return d.found
}

func (d *diagnosis) add(code string, level Level, next, sentence string, args ...any) {
	d.found = append(d.found, Condition{code, level, fmt.Sprintf(sentence, args...), next})
}

func (d *diagnosis) command(words string) string {
	return fmt.Sprintf("`otstream %s --name %s%s`", words, shellWord(d.facts.Fleet), d.connection())
}

// connection returns the flags by which a command reaches the fleet.
func (d *diagnosis) connection() string {
	return either(len(d.facts.Brokers) == 0, "", " --brokers "+shellWord(strings.Join(d.facts.Brokers, ","))) + either(d.facts.NeedsSettings, " --config SETTINGS", "")
}

func (d *diagnosis) in(state WorkerState) []Worker {
	return slices.DeleteFunc(slices.Clone(d.status.Workers), func(w Worker) bool { return w.State != state })
}

func (d *diagnosis) waiting() string {
	n := d.status.Lag.Messages
	return Count(n, "message") + either(n == 1, " waits", " wait")
}

func (d *diagnosis) health() {
	const nothing = "Nothing needs doing."
	s := d.status
	workers := Count(int64(len(s.Workers)), either(someoneLearns(s.Workers), "worker", "map-only worker"))
	idle := s.Lag.Messages == 0 && len(d.in(NoFigures)) == 0 && s.Time.Sub(s.Rows.Last) > recentSpan
	switch {
	case idle:
		since := either(s.Rows.Last.IsZero(), "the start", When(s.Rows.Last, s.Time))
		d.add("idle", OK, "If rows are expected, check what sends to "+s.Topics.Source+".", "The fleet is ready with %s, and no row has come since %s.", workers, since)
	case s.Model.Steady:
		d.add("steady", OK, nothing, "The fleet maps with %s, its source is steady and needs no refit, and %s.", workers, d.waiting())
	default:
		d.add("mapping", OK, nothing, "The fleet maps with %s, and %s.", workers, d.waiting())
	}
}
