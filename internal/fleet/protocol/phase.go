package protocol

import "github.com/otstream/otstream/internal/fleet/state"

// A Phase is how far a fleet's learning has come since its last reset. Whether
// it maps is another matter: a model from a file, a pin or the time before a
// reset serves in any phase.
type Phase int

const (
	// ChoosingFeatures lasts until there is a reference. No row can be learned yet.
	ChoosingFeatures Phase = iota
	// WarmingUp lasts until the first refit.
	WarmingUp
	// Tracking is the steady state, in which each refit starts from the last.
	Tracking
)

// PhaseOf returns the fleet's phase.
func PhaseOf(view *state.View) Phase {
	switch {
	case !view.Reference().Found():
		return ChoosingFeatures
	case !view.Guide().Found():
		return WarmingUp
	default:
		return Tracking
	}
}

// HasModel reports whether the fleet has put a model in service.
func HasModel(view *state.View) bool { return view.InService().Version != "" }

// awaitsFirstModel reports whether a worker with these settings maps nothing yet.
func (s Settings) awaitsFirstModel(view *state.View) bool { return !HasModel(view) && !s.Passthrough }

// ResetSource returns the record that voids the summaries, the guide, and the late labels from before a Unix time.
func ResetSource(view *state.View, millis int64) state.Record {
	reset := view.Reset()
	reset.Epoch, reset.Millis = reset.Epoch+1, millis
	return state.ResetKey.Record(reset, nil)
}

// ResetTarget returns the record that also voids the reference and the features.
// The next reference starts at the given offsets of the target.
func ResetTarget(view *state.View, from map[int]int64, millis int64) state.Record {
	old := view.Reset()
	// A stored reference outranks every one of a lower epoch, so the new epoch must pass its too.
	targetEpoch := max(old.TargetEpoch, state.Get(view, state.ReferenceKey).Body.TargetEpoch) + 1
	return state.ResetKey.Record(state.Reset{Epoch: old.Epoch + 1, TargetEpoch: targetEpoch, TargetFrom: from, Millis: millis}, nil)
}
