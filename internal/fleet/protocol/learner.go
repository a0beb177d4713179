package protocol

import (
	"cmp"

	"github.com/otstream/otstream/internal/fleet/state"
)

// A Learner decides for the learner of one source partition: which rows it
// admits, and when it writes its summary.
type Learner struct {
	settings       Settings
	id, partitions int

	active      bool
	targetEpoch int64
	// header describes the rows admitted so far.
	header  state.Summary
	written timer
	// unreported counts the rows since the last summary. reported counts those in
	// summaries since the refit whose sequence number is lastRefit.
	unreported, reported int
	lastRefit            int64
	late                 lateLabels
}

// NewLearner returns the machine of a partition's learner, which starts at the first Follow.
func NewLearner(s Settings, source Topic, id int) *Learner {
	return &Learner{settings: s, id: id, partitions: source.Partitions}
}

// Follow must be called with a view no older than the rows that are offered next.
// It reports whether the learner is to start afresh from the view's summary, as
// it does when the fleet gets its features, and after a reset.
func (l *Learner) Follow(now Millis, view *state.View) (restart bool) {
	if sequence := view.Guide().Body.Sequence; sequence != l.lastRefit {
		l.lastRefit, l.reported = sequence, 0
	}
	reset := view.Reset()
	upToDate := l.active && l.header.Epoch == reset.Epoch && l.targetEpoch == reset.TargetEpoch
	if l.active = PhaseOf(view) != ChoosingFeatures; upToDate || !l.active {
		return false
	}
	l.header, l.written, l.unreported, l.late = view.Summary(l.id).Body, startedAt(now), 0, lateLabels{}
	l.header.Epoch, l.targetEpoch = reset.Epoch, reset.TargetEpoch
	return true
}

// Active reports whether there is a learner. There is none until the fleet has features.
func (l *Learner) Active() bool { return l.active }

// Admit reports whether the rows of a message, which ends before offset next, are new to the learner.
func (l *Learner) Admit(of Lineage, next int64) bool {
	if !l.active || of.Epoch != l.header.Epoch || of.TargetEpoch != l.targetEpoch {
		return false
	}
	if cmp.Or(cmp.Compare(of.Rewinds, l.header.Rewinds), cmp.Compare(next, l.header.Next)) <= 0 {
		return false
	}
	l.header.Rewinds, l.header.Next, l.header.TopicID = of.Rewinds, next, of.TopicID
	return true
}

// Count notes rows that the learner has taken or skipped, and that its next summary will tell of.
func (l *Learner) Count(rows int) { l.unreported += rows }

// SummaryDue reports whether to write a summary now. It is urgent after a Flush,
// and when the partition is given up.
func (l *Learner) SummaryDue(now Millis, view *state.View, urgent bool) bool {
	if l.active && l.late.unreported && (urgent || l.written.reached(LabelGap, now)) {
		return true
	}
	if !l.active || l.unreported == 0 {
		return false
	}
	// Once this partition alone has sent the rows for a refit, further
	// summaries would only load the state topic.
	// The interval still holds then, since a refit that failed waits for further rows.
	sentEnough := PhaseOf(view) == Tracking && l.reported >= l.settings.RefitRows
	hasShare := l.unreported*l.partitions >= l.settings.RefitRows
	return urgent || l.written.reached(l.settings.RefitInterval, now) || hasShare && !sentEnough
}

// Summarised returns the header to write with a summary that has these counts.
func (l *Learner) Summarised(now Millis, admitted, learned, skipped, labels int64) state.Summary {
	l.header.Admitted, l.header.Learned, l.header.Skipped = admitted, learned, skipped
	l.header.Labels, l.late.unreported = labels, false
	l.written, l.reported, l.unreported = startedAt(now), l.reported+l.unreported, 0
	return l.header
}
