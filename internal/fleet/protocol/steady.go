package protocol

import "github.com/otstream/otstream/internal/fleet/state"

const (
	// suspectRows are those before an alarm that may be of the change already. The quickest test needs fewer to show a step of a deviation.
	suspectRows = 192
	// mostSteady is the longest that a slow stream goes without learning.
	mostSteady = 3600 * Second
	// changeGrace is how long a partition that was at the head may take to fetch its part of a burst, and to say so.
	changeGrace = Second / 4
	// reportsPerRound is how often a free partition tells its position, in the time that a round waits for it.
	reportsPerRound = 3
)

// steady reports whether rows that pass the check are mapped without being learned from.
// A new sample of the target takes a refit first.
func (s Settings) steady(view *state.View) bool {
	guide := view.Guide().Body
	return s.RelearnRows > 0 && guide.Steady && guide.Reference == view.Reference().Body.Sequence
}

// pendingChange returns the earliest change that a partition has found since the last refit, if there is one.
func pendingChange(view *state.View) (change state.Change, found bool) {
	change, guide := state.Get(view, state.ChangeKey).Body, view.Guide()
	return change, guide.Found() && change.Epoch == guide.Body.Epoch && change.Guide == guide.Body.Sequence
}

// relearned reports whether a guide has had enough rows since the last change to be steady again.
func (s Settings) relearned(view *state.View, next state.Guide) bool {
	change := state.Get(view, state.ChangeKey)
	return s.RelearnRows > 0 && (!change.Found() || change.Body.Epoch != next.Epoch || next.Admitted >= change.Body.Admitted+int64(s.RelearnRows))
}

// A steadyRun is a partition's progress under one steady guide.
type steadyRun struct {
	epoch, guide int64
	// begun is set once the check has been started.
	begun bool
	// The messages before the offset checked have passed it. If changed is set, the next ones have not.
	checked int64
	changed bool
	// over is set once the partition has stopped for a change, its own or another's.
	over bool
	// rows and since count from the last time that the partition learned.
	rows  int
	since timer
}

// passSteady maps what the map is known to fit, with no grant and no learning. It reports false if the next message needs those.
//
// After a change, the model must serve all the rows before it first. So the other
// partitions run on up to its timestamp, and the refitter waits for them.
func (p *Partition) passSteady(out *actions, in Input) bool {
	run, q, guide := &p.steady, &p.queue, in.View.Guide().Body
	if !p.settings.steady(in.View) {
		*run = steadyRun{}
		return false
	}
	if run.over && run.guide != guide.Sequence || run.epoch != guide.Epoch {
		*run = steadyRun{epoch: guide.Epoch}
	}
	if run.guide != guide.Sequence {
		run.guide, run.begun = guide.Sequence, false
	}
	run.since.runWhile(true, in.Now)
	change, pending := pendingChange(in.View)
	after := func(m Message) bool { return pending && m.Timestamp() > change.Millis }
	if run.over = run.over || after(q.messages[0]); run.over {
		return false
	}
	n := q.before(run.checked)
	for i, m := range q.messages[:n] {
		if after(m) {
			n = i
			break
		}
	}
	switch {
	case n > 0:
		p.bound.waiting = timer{}
		if backlog := n < len(q.messages) || !q.reachesEnd(); backlog || len(p.request.last.Spans) > 0 {
			p.request.runFree(out, p.settings, in, q.position())
		}
		for _, m := range p.deliver(out, in, n, true) {
			run.rows += weight(m)
		}
	case run.changed || run.rows >= p.settings.SteadyRows || run.since.reached(mostSteady, in.Now):
		run.over = true
		out.write(state.ChangeKey.Record(state.Change{Epoch: guide.Epoch, Guide: guide.Sequence, Admitted: guide.Admitted, Millis: q.messages[0].Timestamp()}, nil))
	default:
		out.add(Check{Messages: q.messages[:q.fitting(len(q.messages), p.size.most(p.settings))], Start: !run.begun})
		run.begun = true
	}
	return true
}

// Checked takes in the result of a Check. If there was a change, rows counts those of its messages up to where it was seen.
func (p *Partition) Checked(a Check, rows int, changed bool) {
	if p.steady.checked, p.steady.changed = a.Messages[len(a.Messages)-1].Offset()+1, changed; !changed {
		return
	}
	for _, m := range a.Messages {
		size, _ := m.Size()
		if p.steady.checked, rows = m.Offset(), rows-size; rows < suspectRows {
			return
		}
	}
}

// runFree tells the refitter that the partition has a backlog and needs no grant. While the refitter waits for it, it shows that it gets on.
func (r *request) runFree(out *actions, s Settings, in Input, position int64) {
	_, awaited := pendingChange(in.View)
	if r.last.Free && (!awaited || r.written.within(s.StalenessTimeout/roundsPerTimeout/reportsPerRound, in.Now)) {
		return
	}
	r.last, r.written = state.Backlog{Next: position, Free: true}, startedAt(in.Now)
	out.write(state.BacklogKey(r.id).Record(r.last, nil))
}

// A freeWait is the refitter's wait for the free partitions to reach a change.
type freeWait struct {
	// offsets is the sum of their positions, and still times how long it has been that.
	offsets int64
	still   timer
}

// awaitFree returns what to do while the model in service still has rows to serve from before a change, or else nil.
// Each empty round tells the partitions that wait that the refitter is alive.
func (r *Refitter) awaitFree(in Input, round round) Action {
	_, pending := pendingChange(in.View)
	someAtHead := len(round.waiting)+len(round.busy)+round.free < r.partitions
	if r.asked.runWhile(pending && len(round.waiting) > 0, in.Now); someAtHead && r.asked.within(changeGrace, in.Now) {
		return Wait{refitterTick}
	}
	// A request from before the steady guide may be of a partition that is about to report a change.
	if round.free == 0 || !pending && len(round.waiting) == 0 {
		r.free = freeWait{}
		return nil
	}
	if !r.free.still.running || r.free.offsets != round.freeOffsets {
		r.free = freeWait{round.freeOffsets, startedAt(in.Now)}
	}
	patience := r.settings.StalenessTimeout / roundsPerTimeout
	switch {
	case r.free.still.reached(patience, in.Now):
		return nil // their owners have died
	case r.granted.reached(patience, in.Now):
		return Write{r.startRound(in, round.busy)}
	default:
		return Wait{refitterTick}
	}
}
