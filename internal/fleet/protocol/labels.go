package protocol

import (
	"maps"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// LabelGap is the least time between two summaries, checkpoints or refits that late labels alone bring.
	// A burst then makes one of each, and a label still counts within about as many seconds.
	LabelGap = Second
	// joinCheckpointGap is the same for a checkpoint that tells of nothing but further rows. It only shortens a replay.
	joinCheckpointGap = 10 * Second
)

// Progress says which of a partition's messages have been committed in its lineage.
type Progress struct {
	Lineage Lineage
	// From is where the lineage, or the generation, began.
	From, Next int64
}

// Progress returns how far the partition has come, once the last step's actions are carried out.
func (p *Partition) Progress() Progress {
	next := p.committed
	if p.mapping {
		next = min(next, p.queue.position()) // the commit may be of a log that has since been cut
	}
	return Progress{p.lineage, p.lineageFrom, next}
}

// TakesLabels reports whether late labels may be handed on before the next step. They
// wait for a step that has seen the last reset, for the model that scores them, and for any keys to be restored.
func (p *Partition) TakesLabels(in Input) bool {
	keysReady := !p.settings.Keyed || p.keys.stage == upToDate
	return in.View.Reset().Epoch == p.lineage.Epoch && !in.loading() && keysReady
}

// Continues reports whether a checkpoint of the join is of the same lineage.
func (p Progress) Continues(j state.Join) bool {
	return j.Epoch == p.Lineage.Epoch && j.Rewinds == p.Lineage.Rewinds && !differ(j.SourceID, p.Lineage.TopicID)
}

// NewJoin returns the first checkpoint of the lineage, in which no earlier row can be found. The labels and the counts stay the stored one's.
func (p Progress) NewJoin(stored state.Join) state.Join {
	l := p.Lineage
	stored.Epoch, stored.Rewinds, stored.SourceID, stored.Rows = l.Epoch, l.Rewinds, l.TopicID, state.Range{From: p.From, Next: p.From}
	return stored
}

// lateLabels is what a learner has yet to tell of them.
type lateLabels struct {
	unreported bool
	// waiting is the join's latest checkpoint, unless that is written.
	waiting *state.Join
	written state.Join
	wrote   timer
}

// AdmitJoin reports whether labels that were joined in a lineage are still of use. It takes in the join's checkpoint after them, which may be nil.
func (l *Learner) AdmitJoin(of Lineage, after *state.Join) bool {
	if !l.active || of.Epoch != l.header.Epoch || of.TargetEpoch != l.targetEpoch {
		return false
	}
	if after != nil {
		l.late.waiting = after
	}
	return true
}

// CountLabel notes a late label that the learner has taken, and that its next summary will tell of.
func (l *Learner) CountLabel() { l.late.unreported = true }

// AwaitsLabelGap reports whether a summary or a checkpoint will come due with no further input.
func (l *Learner) AwaitsLabelGap() bool { return l.late.unreported || l.late.waiting != nil }

// JoinDue returns the join's checkpoint if it is to be written now, or nil. It never comes before the summary that has its labels.
func (l *Learner) JoinDue(now Millis, urgent bool) *state.Join {
	late := &l.late
	if late.waiting == nil || late.unreported {
		return nil
	}
	due, gap := late.waiting, LabelGap
	if due.Joined == late.written.Joined && maps.Equal(due.Labels, late.written.Labels) {
		gap = joinCheckpointGap
	}
	if !urgent && late.wrote.within(gap, now) {
		return nil
	}
	late.waiting, late.written, late.wrote = nil, *due, startedAt(now)
	return due
}
