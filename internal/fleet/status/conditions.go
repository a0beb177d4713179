package status

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/otstream/otstream/internal/fleet/protocol"
)

const (
	// notableRejections is the share of rejected rows above which they are more than the odd glitch, and grossRejections that of a broken stream.
	notableRejections, grossRejections = 0.01, 0.5
	// A fleet is behind if its lag is above backlogMessages and has not shrunk over backlogSpan, which is the rule of OtstreamFallingBehind in examples/alerts.yml.
	backlogMessages, backlogSpan = 1000, 10 * time.Minute
	// These say when the map does harm, as in examples/alerts.yml: on so many rows, accuracy falls by so much, or the error grows by such a factor.
	harmRows, harmAccuracy, harmError = 100, 0.05, 1.2
	// A key stands out if a feature is corrected by oddCorrection deviations, at which the learner names one too,
	// and it has moved oddFactor times as far as the last key listed.
	oddCorrection, oddFactor = 1.5, 3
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
	if f.SilentSince.IsZero() {
		return Condition{"unknown", Fault, "The fleet's state is unknown: " + f.Fault + ".", "If that lasts, run `otstream check` with the workers' settings."}
	}
	return Condition{
		"brokers_silent", Fault, "The brokers have not answered since " + When(f.SilentSince, f.Time) + ".",
		"Check the brokers, and the network to them. Workers carry on by themselves once they answer.",
	}
}

// A diagnosis finds the conditions of a status.
type diagnosis struct {
	facts       Facts
	status      Status
	running     []Report
	otherGroups []string
	found       []Condition
}

// conditions returns at least one, the most pressing first.
func (d *diagnosis) conditions() []Condition {
	d.absence()
	manned := d.found == nil
	if manned {
		d.warmUp()
		d.workers()
		d.rejections()
		d.unmapped()
		d.backlog()
	}
	d.service()
	if d.sensors(); manned {
		d.departures()
	}
	if d.found == nil {
		d.health()
	}
	levels := []Level{Fault, Warning, OK}
	slices.SortStableFunc(d.found, func(a, b Condition) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	return d.found
}

func (d *diagnosis) add(code string, level Level, next, sentence string, args ...any) {
	d.found = append(d.found, Condition{code, level, fmt.Sprintf(sentence, args...), next})
}

func (d *diagnosis) command(words string) string {
	return fmt.Sprintf("`otstream %s --name %s%s`", words, shellWord(d.facts.Fleet), d.brokers())
}

func (d *diagnosis) brokers() string {
	return either(len(d.facts.Brokers) == 0, "", " --brokers "+shellWord(strings.Join(d.facts.Brokers, ",")))
}

func (d *diagnosis) in(state WorkerState) []Worker {
	return slices.DeleteFunc(slices.Clone(d.status.Workers), func(w Worker) bool { return w.State != state })
}

func (d *diagnosis) waiting() string {
	n := d.status.Lag.Messages
	return Count(n, "message") + either(n == 1, " waits", " wait")
}

func (d *diagnosis) absence() {
	if slices.ContainsFunc(d.status.Workers, func(w Worker) bool { return !w.gone() }) {
		return
	}
	next := "Start a worker with the fleet's settings: " + d.command("run") + ", with the config file or flags that it ran with."
	if d.otherGroups != nil {
		next += fmt.Sprintf(" Some run in another consumer group, which `--set %s` shows.", shellWord("group="+d.otherGroups[0]))
	}
	d.add("no_workers", Fault, next, "No worker is running, and %s on %s.", d.waiting(), d.facts.Topics.Source)
	d.failures(Fault)
}

func (d *diagnosis) failures(level Level) {
	if failed := d.in(Failed); len(failed) > 0 {
		last := slices.MaxFunc(failed, func(a, b Worker) int { return a.Heard.Compare(b.Heard) })
		d.add("worker_failed", level, "Mend that"+either(d.replaced(last), ".", ", and restart it."), "Worker %s stopped at %s with an error: %s.", last.Name, When(last.Heard, d.facts.Time), last.Reason)
	}
}

// replaced reports whether a worker has started since one was last heard.
func (d *diagnosis) replaced(w Worker) bool {
	return slices.ContainsFunc(d.running, func(r Report) bool { return r.Started.After(w.Heard) })
}

// departures are the last of the warnings, since the other workers carry on.
func (d *diagnosis) departures() {
	d.failures(Warning)
	if lost := d.in(Lost); len(lost) > 0 {
		next := "See whether it has crashed or is frozen, and restart it. The others take its partitions."
		if !slices.ContainsFunc(lost, func(w Worker) bool { return !d.replaced(w) }) {
			next = "Another worker has joined since. See in its log why it went."
		}
		d.add("worker_lost", Warning, next, "%s been silent since %s, and dropped out of the group.", named(lost, "has", "have"), When(lost[0].Heard, d.facts.Time))
	}
}

// unreadable returns a topic that has messages but has given no rows, and a worker's error.
func (d *diagnosis) unreadable() (topic, why string) {
	f := d.facts
	noSourceRows := protocol.SurveyedRows(f.View, f.Partitions) == 0 && d.status.Lag.Messages > 0
	for _, r := range d.running {
		if r.UnreadableTarget != "" {
			return f.Topics.Target, r.UnreadableTarget
		}
		if r.UnreadableSource != "" && noSourceRows {
			topic, why = f.Topics.Source, r.UnreadableSource
		}
	}
	return topic, why
}

func (d *diagnosis) warmUp() {
	f, model := d.facts, d.status.Model
	learns := slices.ContainsFunc(d.status.Workers, func(w Worker) bool { return !w.MapOnly && !w.gone() })
	choosing := protocol.PhaseOf(f.View) == protocol.ChoosingFeatures
	topic, why := d.unreadable()
	needsTarget := f.TargetEmpty && choosing
	needsSource := d.status.Lag.Complete && d.status.Lag.Messages == 0 && d.status.Rows.In == 0
	publishTarget := fmt.Sprintf("Publish the training data with `otstream produce --topic %s%s FILE`.", shellWord(f.Topics.Target), d.brokers())
	switch {
	case choosing && why != "":
		d.add("unreadable", Fault, "Restart the workers with the `messages.format` that its producer sends, or mend the producer.", "The fleet can read no rows from %s: %s.", topic, why)
	case model != nil && learns && needsTarget:
		d.add("no_target", Warning, publishTarget, "The fleet maps with model %s and learns nothing, since %s has no rows for it.", model.Version, f.Topics.Target)
	case model != nil:
	case !learns:
		d.add("no_model", Fault, "Give the workers `--model`, or start one without `--map-only`.", "The fleet has no model, and its map-only workers learn none.")
	case needsTarget && needsSource:
		d.add("no_rows", Warning, publishTarget+" Then send live rows to "+f.Topics.Source+".", "The fleet waits for rows on both %s and %s.", f.Topics.Source, f.Topics.Target)
	case needsTarget:
		d.add("no_target", Warning, publishTarget, "The fleet has no model, since %s has no rows, and %s on %s.", f.Topics.Target, d.waiting(), f.Topics.Source)
	case needsSource:
		d.add("no_source", Warning, "Send live rows to "+f.Topics.Source+".", "The fleet has its target, and waits for rows on %s.", f.Topics.Source)
	default:
		d.add("warming_up", Warning, "If that outlasts `warmup_timeout`, read the workers' logs.", "The fleet is %s, and %s.", either(choosing, "looking for features in its source and target", "fitting its first model"), d.waiting())
	}
}

// named is the subject of a sentence about some workers, with its verb.
func named(workers []Worker, singular, plural string) string {
	if len(workers) == 1 {
		return fmt.Sprintf("Worker %s %s", workers[0].Name, singular)
	}
	return fmt.Sprintf("Worker %s and %d more %s", workers[0].Name, len(workers)-1, plural)
}

func (d *diagnosis) workers() {
	now := d.facts.Time
	if silent := d.in(Silent); len(silent) > 0 {
		d.add("worker_silent", Fault, "See whether it is frozen or cut off, and restart it. Its partitions move after `session_timeout`.",
			"%s been silent since %s, with %s waiting in its partitions.", named(silent, "has", "have"), When(silent[0].Heard, now), Count(silent[0].Lag, "message"))
	}
	if unready := slices.DeleteFunc(d.in(NotReady), func(w Worker) bool { return w.warmingUp }); len(unready) > 0 {
		d.add("worker_not_ready", either(len(unready) == len(d.running), Fault, Warning), "If that lasts, read its log.",
			"%s not ready: %s.", named(unready, "is", "are"), unready[0].Reason)
	}
	var stalled []int
	for _, r := range d.running {
		stalled = append(stalled, r.Stalled...)
	}
	if stalled = slices.Compact(slices.Sorted(slices.Values(stalled))); d.status.Lag.of(stalled) > 0 {
		d.add("stalled", Fault, "Read the log of the worker that owns them, and look for a quota.", "No worker maps the messages in %s %s.",
			either(len(stalled) == 1, "partition", "partitions"), Ranges(stalled))
	}
	if !d.status.Lag.Complete {
		d.add("leader_silent", Fault, "Check the brokers.", "The brokers do not answer for %d of the source's %d partitions.", d.facts.Partitions-len(d.facts.Source), d.facts.Partitions)
	}
	if d.facts.Rebalancing {
		d.add("rebalancing", Warning, "If that outlasts `session_timeout`, look for a worker that keeps restarting.", "The workers are sharing out the partitions, and %s.", d.waiting())
	}
}

func (d *diagnosis) rejections() {
	byTopic := rowsByTopic(d.running, d.facts.Topics.Source)
	for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
		d.rejectionsOf(topic, byTopic[topic])
	}
}

func (d *diagnosis) unmapped() {
	r := d.status.Rows.Recent
	if share := float64(r.Unmapped) / float64(max(1, r.Published)); share > notableRejections {
		d.add("unmapped", Warning, "Mend the sensor or the producer, or map such rows with `--missing impute`.",
			"The fleet has published %s of the last %s (%.0f%%) unmapped, since they lack a value.", Number(r.Unmapped), Count(r.Published, "row"), 100*share)
	}
}

func (d *diagnosis) rejectionsOf(topic string, rows Rows) {
	r := rows.Recent
	share := float64(r.Rejected+r.Unreadable) / float64(max(1, r.Published+r.Rejected+r.Unreadable))
	if share <= notableRejections || len(rows.Rejections) == 0 {
		return
	}
	var parts []string
	if r.Rejected > 0 {
		parts = append(parts, fmt.Sprintf("%s of the last %s", Number(r.Rejected), Count(r.Rejected+r.Published, "row")))
	}
	if r.Unreadable > 0 {
		parts = append(parts, Count(r.Unreadable, "unreadable message"))
	}
	d.add("rejecting", either(share >= grossRejections, Fault, Warning), fmt.Sprintf("Mend the producer. What was rejected is in %s.", d.facts.Topics.Dead),
		"The fleet has rejected %s on %s: %s.", strings.Join(parts, ", and "), topic, rows.Rejections[0].Text)
}

func (d *diagnosis) backlog() {
	if lag := d.status.Lag; d.status.Model != nil && lag.Messages > backlogMessages && lag.Earlier != nil && !lag.shrinks(d.facts.Time) {
		d.add("falling_behind", Warning, "If that lasts, add workers, up to one for each partition, or raise `max_staleness`.",
			"The fleet is falling behind: %s, and %s.", d.waiting(), either(lag.PerMinute > 0, Number(lag.PerMinute)+" more each minute", "the backlog has not shrunk over the last minutes"))
	}
}

func (d *diagnosis) service() {
	s := d.status
	if m := s.Model; m != nil && m.Pinned {
		d.add("pinned", Warning, d.command("model unpin")+" returns to the newest model.",
			"The fleet is pinned to model %s%s, and does not follow drift.%s", m.Version, either(m.Since.IsZero(), "", " since "+When(m.Since, s.Time)),
			either(s.Keys != nil || d.facts.View.Source().Body.By != "", " The keys' own maps are off, unless that model's file holds them.", ""))
	}
	if score := s.Score; score != nil && score.Rows >= harmRows && either(score.IsAccuracy(), score.Before-score.After > harmAccuracy, score.After > harmError*score.Before) {
		d.add("harm", Fault, "Look for a forgotten pin or wrong labels.", "Labelled rows are predicted worse mapped than unmapped: %s.", score)
	}
	switch f := s.Findings; {
	case f.SetAside:
		d.add("set_aside", Warning, "Check the labels, and if they are right, retrain.", "The shared map is set aside, since labelled rows show that it does harm.")
	case f.Ambiguous:
		d.add("ambiguous", Warning, "If it is an event, "+d.command("model pin current")+" keeps the map. If the sensors changed, run "+d.command("model reset --source")+".",
			"The source has changed in a way that fits both a real event and a drift of the sensors.")
	case f.Held:
		d.add("held", Warning, "If it was the sensors that changed, run "+d.command("model reset --source")+".",
			"The map is held, since the newest rows differ as in a real event, or have bad values.")
	}
}

func (d *diagnosis) sensors() {
	if keys := d.status.Keys; keys != nil && len(keys.Leading) == Listed {
		if k := keys.Leading[0]; math.Abs(k.Correction) >= oddCorrection && k.Moved >= oddFactor*keys.Leading[Listed-1].Moved {
			d.add("key_moved", Warning, "Check that sensor. If it was replaced, run "+d.command("model reset --key KEY")+".",
				"Key %s stands out: its feature %s %s corrected by %+.1f standard deviations.", k.Name, k.Feature, either(keys.NotApplied, "would, without the pin, be", "is"), k.Correction)
		}
	}
	if f := d.status.Findings; len(f.Sensors) > 0 {
		next := either(f.Sensors[0].Kind == "marker", "If that is an error code, declare it with `--missing-value`.", "Check its sensor.")
		d.add("feature_"+f.Sensors[0].Kind, Warning, next, "Feature %s%s.", f.Sensors[0], either(f.Count > 1, ", among "+Count(int64(f.Count), "finding"), ""))
	}
}

func (d *diagnosis) health() {
	const nothing = "Nothing needs doing."
	s := d.status
	workers := Count(int64(len(s.Workers)), "worker")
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
