package simulation

import (
	"slices"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// patience is the simulated time that a check of progress allows with no commit. It is
// several times the longest timeout of any setting.
const patience = 120 * second

// calmDown ends the faults, and does what only an operator can: it starts a worker
// that learns, publishes a target, and lifts a pin on a model that is gone.
func (f *fleet) calmDown() {
	f.faulty = false
	f.tracef("the faults stop")
	if !slices.ContainsFunc(f.running(), func(w *worker) bool { return !w.settings.MapOnly }) {
		f.startWorker()
	}
	view := f.state.view
	if f.targetEnd == view.Reset().TargetFrom[0] {
		f.targetEnd++
	}
	if view.Pinned() && f.archive.lost[view.InService()] {
		f.pin(state.Pointer{})
	}
	f.scheduler.runFor(longestDelay + 2*f.group.session)
}

// checkWaitingRows requires every partition to catch up, unless its owner has no way to a model.
func (f *fleet) checkWaitingRows() {
	f.await("the rows that waited are not mapped", func(id int, log *sourceLog) bool {
		view, owner := f.state.view, f.group.owner(id)
		if owner == nil {
			return false
		}
		rows := summary(log.from(max(log.committed, 0))).rows()
		modelExists := protocol.HasModel(view) && !f.archive.lost[view.InService()] || protocol.PhaseOf(view) == protocol.Tracking
		canWarmUp := !owner.settings.MapOnly && (rows >= protocol.LeastToReplace || rows > 0 && !protocol.HasModel(view))
		return log.caughtUp() || !modelExists && !canWarmUp
	})
}

// checkTrickle sends one message at a time, so that no backlog forces a summary.
func (f *fleet) checkTrickle() {
	f.tracef("a trickle arrives")
	f.regime++
	before, start := f.state.view.Guide().Body.Sequence, f.scheduler.now
	for f.state.view.Guide().Body.Sequence == before && f.scheduler.now < start+patience {
		f.send(len(f.source), f.source...)
		f.scheduler.runFor(2 * second)
	}
	f.require(f.state.view.Guide().Body.Sequence > before, "new rows bring no refit")
	f.await("the trickle is not mapped", func(_ int, log *sourceLog) bool { return log.caughtUp() })
}

func (f *fleet) checkBacklog() {
	f.tracef("a backlog arrives")
	silences := f.silences
	f.send(40, f.source...)
	f.await("the backlog is not mapped", func(_ int, log *sourceLog) bool { return log.caughtUp() })
	f.require(f.silences == silences, "a partition gave up on a refitter that is sound")
}

// await requires a condition to come to hold for every partition, and none to be reported as stalled once a model serves.
func (f *fleet) await(failure string, done func(id int, log *sourceLog) bool) {
	var watch protocol.StallWatch
	var late []int
	start := f.scheduler.now
	for ; f.scheduler.now < max(start, f.lastCommit)+patience; f.scheduler.runFor(second) {
		late = nil
		offsets := map[int]protocol.Offsets{}
		for id, log := range f.source {
			if offsets[id] = log.offsets(); !done(id, log) {
				late = append(late, id)
			}
		}
		stalled := watch.Observe(f.settings, f.scheduler.now, f.state.view, f.topic, offsets)
		serving := protocol.HasModel(f.state.view) && !f.archive.lost[f.state.view.InService()]
		f.require(stalled == nil || !serving || f.mixed, "the partitions %v are reported as stalled", stalled)
		if late == nil || f.failure != nil {
			return
		}
	}
	f.require(false, "%s, in the partitions %v", failure, late)
}
