package status

import (
	"fmt"
	"slices"
)

func (d *diagnosis) absence() {
	if slices.ContainsFunc(d.status.Workers, func(w Worker) bool { return !w.gone() }) {
		return
	}
	next := "Start a worker with the fleet's settings: " + d.command("run") + ", with the config file or flags that it ran with."
	if d.elsewhere != nil {
		next += fmt.Sprintf(" Some run in another consumer group, which `--set %s` shows.", shellWord("group="+d.elsewhere[0].Group))
	}
	d.failures(Fault, "No worker is running. ")
	d.add("no_workers", Fault, next, "No worker is running, and %s on %s.", d.waiting(), d.facts.Topics.Source)
}

func (d *diagnosis) failures(level Level, opening string) {
	if failed := d.in(Failed); len(failed) > 0 {
		last := slices.MaxFunc(failed, func(a, b Worker) int { return a.Heard.Compare(b.Heard) })
		d.add("worker_failed", level, "Mend that"+either(d.replaced(last), ".", ", and restart it."), "%sWorker %s stopped at %s with an error: %s.", opening, last.Name, When(last.Heard, d.facts.Time), last.Reason)
	}
}

// replaced reports whether a worker has started since one was last heard.
func (d *diagnosis) replaced(w Worker) bool {
	return slices.ContainsFunc(d.running, func(r Report) bool { return r.Started.After(w.Heard) })
}

// departures are the last of the warnings, since the other workers carry on.
func (d *diagnosis) departures() {
	d.failures(Warning, "")
	if lost := d.in(Lost); len(lost) > 0 {
		next := "See whether it has crashed or is frozen, and restart it. The others take its partitions."
		if !slices.ContainsFunc(lost, func(w Worker) bool { return !d.replaced(w) }) {
			next = "Another worker has joined since. See in its log why it went."
		}
		d.add("worker_lost", Warning, next, "%s been silent since %s, and dropped out of the group.", named(lost, "has", "have"), When(lost[0].Heard, d.facts.Time))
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
