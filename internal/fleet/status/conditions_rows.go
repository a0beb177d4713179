package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/fleet/protocol"
)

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
	learns := someoneLearns(d.status.Workers)
	choosing := protocol.PhaseOf(f.View) == protocol.ChoosingFeatures
	topic, why := d.unreadable()
	needsTarget := f.TargetEmpty && choosing
	needsSource := d.status.Lag.Complete && d.status.Lag.Messages == 0 && d.status.Rows.In == 0
	publishTarget := fmt.Sprintf("Publish the training data with `otstream produce --topic %s%s FILE`.", shellWord(f.Topics.Target), d.connection())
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

func (d *diagnosis) rejections() {
	byTopic := rowsByTopic(d.running, d.facts.Topics.Source)
	for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
		// A source that ends in bad rows is still broken, but a target is published once.
		if rows := byTopic[topic]; topic == d.facts.Topics.Source || d.facts.Time.Sub(rows.Last) <= recentSpan {
			d.rejectionsOf(topic, rows)
		}
	}
}

func (d *diagnosis) losses() {
	if lost := d.status.Rows.Lost; lost.Messages > 0 && d.facts.Time.Sub(lost.Time) <= lossSpan {
		d.add("records_lost", Fault, "Raise the retention of "+d.facts.Topics.Source+", and send them again if you can.",
			"Retention has deleted %s that no worker had mapped, the last found at %s.", Count(lost.Messages, "message"), When(lost.Time, d.facts.Time))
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
	share := r.rejectedShare()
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
	d.add("rejecting", either(share >= grossRejections, Fault, Warning), fmt.Sprintf("Mend the producer. What was rejected is in %s.", d.status.Topics.Dead),
		"The fleet has rejected %s on %s: %s.", strings.Join(parts, ", and "), topic, rows.Rejections[0].Text)
}

func (d *diagnosis) backlog() {
	if lag := d.status.Lag; d.status.Model != nil && lag.isBehind(d.facts.Time) {
		d.add("falling_behind", Warning, "If that lasts, add workers, up to one for each partition, or raise `max_staleness`.",
			"The fleet is falling behind: %s, and %s.", d.waiting(), either(lag.PerMinute > 0, Number(lag.PerMinute)+" more each minute", "the backlog has not shrunk over the last minutes"))
	}
}
