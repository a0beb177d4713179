package status

import (
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

func (d *diagnosis) someGroupLearns() bool {
	return someoneLearns(d.status.Workers) || slices.ContainsFunc(d.elsewhere, func(r Report) bool { return !r.MapOnly })
}

// learning says why a model in service is not renewed. A fleet that was given its model as a file may mean to keep it.
func (d *diagnosis) learning() {
	for _, r := range d.running {
		if r.NotLearning != "" {
			d.add("not_learning", Warning, "Mend that. The model in service goes on mapping.", "The fleet learns nothing: %s.", r.NotLearning)
			return
		}
	}
	given := state.Get(d.facts.View, state.CurrentKey).Body.FromFile || slices.ContainsFunc(d.running, func(r Report) bool { return r.ModelFile })
	if m := d.status.Model; m != nil && !m.Pinned && !given && !d.someGroupLearns() {
		save := d.command("model get current" + either(d.byKeys(), " --all-keys", "") + " --out FILE")
		d.add("not_learning", Warning, "Start a worker without `--map-only`. If the model is meant to stay, save it with "+save+", and give the workers `--model FILE`.",
			"No worker learns, so model %s does not follow drift.", m.Version)
	}
}

func (d *diagnosis) service() {
	s := d.status
	if m := s.Model; m != nil && m.Pinned {
		d.add("pinned", Warning, d.command("model unpin")+" returns to the newest model.",
			"The fleet is pinned to model %s%s, and does not follow drift.%s", m.Version, either(m.Since.IsZero(), "", " since "+When(m.Since, s.Time)),
			either(d.byKeys(), " The keys' own maps are off, unless that model's file holds them.", ""))
	}
	if score := s.Score; score != nil && score.Rows >= harmRows && either(score.IsAccuracy(), score.Before-score.After > harmAccuracy, score.After > harmError*score.Before) {
		d.add("harm", Fault, "Look for a forgotten pin or wrong labels.", "Labelled rows are predicted worse mapped than unmapped: %s.", score)
	}
	if s.Findings.SetAside {
		d.add("set_aside", Warning, "Check the labels, and if they are right, retrain.", "The shared map is set aside, since labelled rows show that it does harm.")
	}
}

func (d *diagnosis) hold() {
	reset := d.command("model reset --source") + either(d.byKeys(), ", which also forgets every key's map", "")
	switch f := d.status.Findings; {
	case f.SetAside || f.Turns || keysTakeTurns(d.running):
	case f.Ambiguous:
		keep := either(d.byKeys(), "Find out which.", "If it is an event, "+d.command("model pin current")+" keeps the map.") // a pin turns the keys' maps off
		d.add("ambiguous", Warning, keep+" If the sensors changed, run "+reset+".", "The source has changed in a way that fits both a real event and a drift of the sensors.")
	case f.Held:
		d.add("held", Warning, "If it was the sensors that changed, run "+reset+".",
			"The %s is held, since the newest rows differ as in a real event, or have bad values.", either(d.byKeys(), "shared map", "map"))
	}
}

func (d *diagnosis) sensors() {
	if f := d.status.Findings; len(f.Sensors) > 0 {
		next := either(f.Sensors[0].Kind == "marker", "If that is an error code, declare it with `--missing-value`.", "Check its sensor.")
		d.add("feature_"+f.Sensors[0].Kind, Warning, next, "Feature %s%s.", f.Sensors[0], either(f.Count > 1, ", among "+Count(int64(f.Count), "finding"), ""))
	}
}
