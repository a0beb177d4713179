package status

import (
	"math"
	"strings"

	"github.com/otstream/otstream/internal/fleet/state"
)

// learning says why a model in service is not renewed. A fleet that was given its model as a file may mean to keep it.
func (d *diagnosis) learning() {
	for _, r := range d.running {
		if r.NotLearning != "" {
			d.add("not_learning", Warning, "Mend that. The model in service goes on mapping.", "The fleet learns nothing: %s.", r.NotLearning)
			return
		}
	}
	if m := d.status.Model; m != nil && !m.Pinned && !someoneLearns(d.status.Workers) && !state.Get(d.facts.View, state.CurrentKey).Body.FromFile {
		d.add("not_learning", Warning, "Start a worker without `--map-only`. If the model is meant to stay, run "+d.command("model pin current")+".",
			"No worker learns, so model %s does not follow drift.", m.Version)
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
	case d.keyed() && (f.Ambiguous || f.Held):
		if s.Keys.Held > 0 {
			d.add("held", Warning, d.command("model keys --limit 0")+" shows which. If a key's sensors changed, reset it.",
				"The map is held for %s, whose newest rows differ as in a real event.", Count(s.Keys.Held, "key"))
		}
	case f.Ambiguous:
		d.add("ambiguous", Warning, "If it is an event, "+d.command("model pin current")+" keeps the map. If the sensors changed, run "+d.command("model reset --source")+".",
			"The source has changed in a way that fits both a real event and a drift of the sensors.")
	case f.Held:
		d.add("held", Warning, "If it was the sensors that changed, run "+d.command("model reset --source")+".",
			"The map is held, since the newest rows differ as in a real event, or have bad values.")
	}
}

func (d *diagnosis) sensors() {
	if d.keyed() && len(d.status.Keys.Leading) > 0 {
		d.oddKey(d.status.Keys)
	}
	if f := d.status.Findings; len(f.Sensors) > 0 {
		next := either(f.Sensors[0].Kind == "marker", "If that is an error code, declare it with `--missing-value`.", "Check its sensor.")
		d.add("feature_"+f.Sensors[0].Kind, Warning, next, "Feature %s%s.", f.Sensors[0], either(f.Count > 1, ", among "+Count(int64(f.Count), "finding"), ""))
	}
}

func (d *diagnosis) keyed() bool { return d.status.Keys != nil && d.status.Keys.Awake > 0 }

func (d *diagnosis) oddKey(keys *Keys) {
	k, usual := keys.Leading[0], keys.Moves.usualLimit()
	if math.Abs(k.Correction) < oddCorrection || k.Moved <= usual {
		return
	}
	others := keys.Moves.over(max(usual, k.Moved/2)) - 1
	word := either(strings.Contains(k.Name, "`"), "KEY", shellWord(k.Name)) // a backtick would end the command
	d.add("key_moved", Warning, "Check that sensor. If it was replaced, run "+d.command("model reset --key "+word)+".",
		"Key %s stands out%s: its feature %s %s corrected by %+.1f standard deviations.", k.Name, either(others > 0, ", with "+Number(others)+" more", ""),
		k.Feature, either(keys.NotApplied, "would, without the pin, be", "is"), k.Correction)
}

// keys says why rows get the shared map in place of their key's.
func (d *diagnosis) keys() {
	switch k := d.status.Keys; {
	case k == nil:
	case k.AllNull && k.Awake+k.Asleep == 0:
		d.add("no_keys", Warning, "Check `by`. For `_key`, have the producer set the record's key.", "No row has had a key, so the shared map serves them all.")
	case d.facts.Time.Sub(k.Refused) <= recentSpan:
		d.add("keys_refused", Warning, "Raise `keys.max` or `keys.max_bytes`, add a worker, or check that `by` names a device.", "Some keys get the shared map, since they are too long or there is no room for them.")
	}
}

// sharedHold is no warning while no key is held: devices that send in turn change the mix of rows too.
func (d *diagnosis) sharedHold() {
	if f := d.status.Findings; d.keyed() && d.status.Keys.Held == 0 && (f.Held || f.Ambiguous) {
		d.add("shared_held", OK, "It serves only new keys, so nothing needs doing.", "The shared map finds that the mix of all keys' rows has changed, and no key's own map is held.")
	}
}
