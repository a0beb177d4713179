package status

import (
	"math"
	"slices"
	"strings"
)

const (
	// oddCorrection is the least correction of a feature, in deviations, for which its key is named. The learner names a feature at the same.
	oddCorrection = 1.5
	// longRun is the mean run of one key's rows from which a refit's 256 hold eight keys at most, which is no fair sample of a fleet.
	longRun = 32
	// mostlyKeyless is the share of rows without a key above which they are no exception.
	mostlyKeyless = 0.5
)

func (d *diagnosis) byKeys() bool { return d.status.Keys != nil || d.facts.View.Source().Body.By != "" }

// keysTakeTurns reports whether the shared map sees a few devices at a time, and so takes each turn for a change.
func keysTakeTurns(workers []Report) bool {
	r := rowsOf(workers, "").Recent
	return slices.ContainsFunc(workers, func(w Report) bool { return w.Keys != nil }) && r.Published >= longRun*max(1, r.KeyRuns)
}

func (d *diagnosis) oddKey() {
	keys := d.status.Keys
	if keys == nil {
		return
	}
	usual := keys.usualMove()
	for _, k := range keys.Leading {
		if math.Abs(k.Correction) < oddCorrection || k.Moved <= usual {
			continue
		}
		others := keys.Moves.over(max(usual, k.Moved/2)) - 1
		word := either(strings.Contains(k.Name, "`"), "KEY", shellWord(k.Name)) // a backtick would end the command
		d.add("key_moved", Warning, "Check that sensor. If it was replaced, run "+d.command("model reset --key "+word)+".",
			"Key %s stands out%s: its feature %s %s corrected by %+.1f standard deviations.", k.Name, either(others > 0, ", with "+Number(others)+" more", ""),
			k.Feature, either(keys.NotApplied, "would, without the pin, be", "is"), k.Correction)
		return
	}
}

// unkeyed says why rows get the shared map in place of their key's.
func (d *diagnosis) unkeyed() {
	if r := d.status.Rows.Recent; float64(r.Keyless) > mostlyKeyless*float64(r.Published) {
		d.add("no_keys", Warning, "Check `by`. For `_key`, have the producer set the record's key.",
			"The shared map has served %s of the last %s, since they had no key.", Number(r.Keyless), Count(r.Published, "row"))
	}
	if k := d.status.Keys; k != nil && d.facts.Time.Sub(k.Refused) <= recentSpan {
		d.add("keys_refused", Warning, "Raise `keys.max` or `keys.max_bytes`, add a worker, or check that `by` names a device.",
			"Some keys get the shared map, since they are too long or there is no room for them.")
	}
}

// heldKeys adds its condition at one level. Some device of a large fleet is always in an event, so it warns only if the shared map agrees.
func (d *diagnosis) heldKeys(level Level) {
	f, k := d.status.Findings, d.status.Keys
	if k != nil && k.Held > 0 && level == either(f.Held || f.Ambiguous, Warning, OK) {
		d.add("keys_held", level, d.command("model keys --limit 0")+" shows which. If a key's sensors changed, reset it.",
			"The map is held for %s, whose newest rows differ as in a real event, or have bad values.", Count(k.Held, "key"))
	}
}
