package protocol

import "github.com/otstream/otstream/internal/fleet/state"

const (
	// targetPoll is how often the target topic is read. A reference is written
	// after a poll that found nothing new, so that a target that is being published
	// class by class is not used half-way.
	targetPoll = Second / 2
	// choiceBackoff is how many times warmup_timeout passes before features are
	// sought again, since a search reads much of both topics.
	choiceBackoff = 3
)

// TargetStatus is the result of a ReadTarget.
type TargetStatus struct {
	// HasColumns is set once the target has had a message with rows.
	HasColumns bool
	// Chosen is set once the features are, and HasRows once a row with them is in the sample.
	Chosen, HasRows bool
	// Grew says that this poll found messages, and ChoiceFailed that it found no features.
	Grew, ChoiceFailed bool
}

// targetProgress is how far the refitter has come with the target since its last reset.
type targetProgress struct {
	TargetStatus
	started bool
	// epoch and sequence are those of the last reference.
	epoch, sequence int64

	polled, choiceFailed timer
	// unwritten runs while the sample differs from the stored one.
	unwritten timer
}

// outOfDate reports whether a reset or another refitter has overtaken the sample.
func (t *targetProgress) outOfDate(view *state.View) bool {
	return !t.started || t.epoch != view.Reset().TargetEpoch || view.Reference().Body.Sequence > t.sequence
}

func restartedTarget(view *state.View) targetProgress {
	stored := view.Reference()
	return targetProgress{
		TargetStatus: TargetStatus{HasColumns: stored.Found(), Chosen: stored.Found(), HasRows: stored.Found()},
		started:      true, epoch: view.Reset().TargetEpoch, sequence: stored.Body.Sequence,
	}
}

// stepTarget returns what is to be done about the target, or nil.
func (r *Refitter) stepTarget(in Input) Action {
	s, t := r.settings, &r.target
	settled := !t.Grew || t.unwritten.reached(s.RefitInterval, in.Now)
	if t.unwritten.running && t.HasRows && settled {
		t.sequence, t.unwritten = t.sequence+1, timer{}
		return WriteReference{TargetEpoch: t.epoch, Sequence: t.sequence}
	}
	if t.polled.within(targetPoll, in.Now) {
		return nil
	}
	if t.Chosen || t.choiceFailed.within(choiceBackoff*s.WarmupTimeout, in.Now) {
		return ReadTarget{}
	}
	// Enough of the source must have been seen that one odd message cannot decide the features.
	if SurveyedRows(in.View, r.partitions) < s.WarmupRows && !r.warming.reached(s.WarmupTimeout, in.Now) {
		return ReadTarget{}
	}
	return ReadTarget{Choose: true, Source: surveyedColumns(in.View, r.partitions), Essential: !HasModel(in.View)}
}

// TargetRead takes in the result of a ReadTarget.
func (r *Refitter) TargetRead(now Millis, status TargetStatus) {
	t := &r.target
	t.TargetStatus, t.polled = status, startedAt(now)
	if status.Grew {
		t.unwritten.runWhile(true, now)
	}
	if status.ChoiceFailed {
		t.choiceFailed = startedAt(now)
	}
}

// referenceImminent reports whether a fleet without a reference is about to have one.
func (r *Refitter) referenceImminent(view *state.View) bool {
	t := &r.target
	if t.Chosen {
		return t.HasRows
	}
	return t.HasColumns && !t.choiceFailed.running && SurveyedRows(view, r.partitions) >= r.settings.WarmupRows
}
