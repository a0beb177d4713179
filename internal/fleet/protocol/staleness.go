package protocol

import (
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// LeastHeadRows is how many rows may always follow a partition's next message
	// without counting as a backlog, so that a short burst is not made to wait.
	LeastHeadRows = 64
	// rewriteAfter is how long a write may take to reach its writer's view. If the
	// view still differs then, a late write has replaced it.
	rewriteAfter = Second
)

// allow returns how many queued messages may be mapped now. When that is none, it
// adds the actions that bring the partition closer to some.
//
// A partition with a backlog must not run ahead of learning, which would map a
// year of drift with its first day's model. It goes in rounds: ask the refitter,
// map what it grants, hand in a summary, and ask again.
func (p *Partition) allow(out *actions, in Input) int {
	s, q := p.settings, &p.queue
	if p.bound.lifted {
		p.leaveRounds(out)
		return len(q.messages)
	}
	// Rows that the learner has had cannot improve the model by waiting.
	if n := max(q.before(p.offered), p.granted(in.View)); n > 0 {
		p.bound.waiting = timer{}
		return n
	}
	if len(q.messages) == 1 && q.reachesEnd() {
		return p.reachHead(out)
	}
	headRows := weight(q.messages[0]) + max(s.MaxStaleness/p.partitions, LeastHeadRows)
	wanted := max(s.MaxStaleness, s.WarmupRows, headRows+1)
	ahead, _ := q.lookAhead(wanted, false)
	p.survey.note(s, in.View, ahead.messages)
	switch whole := len(ahead.messages) == len(q.messages) && q.reachesEnd(); {
	case ahead.exhausted && !whole:
		out.add(Fetch{})
	case whole && ahead.rows <= headRows:
		return p.reachHead(out)
	default:
		p.bound.wait(in.Now)
		p.request.ask(out, in, q.backlog(ahead, wanted))
		out.add(Wait{min(recheck, s.StalenessTimeout)})
	}
	return 0
}

// granted counts the queued messages that the refitter has granted.
func (p *Partition) granted(view *state.View) int {
	if grant := state.Get(view, state.GrantsKey).Body.Partitions[p.id]; grant.Covers(p.queue.position()) {
		return p.queue.before(grant.To)
	}
	return 0
}

// reachHead allows all that is queued. If that ends a backlog, the learner first
// finishes the last grant, or these rows would push some of it out of its window.
func (p *Partition) reachHead(out *actions) int {
	if len(p.request.last.Spans) > 0 {
		out.add(Flush{})
	}
	p.leaveRounds(out)
	return len(p.queue.messages)
}

// leaveRounds ends the partition's part in the rounds.
func (p *Partition) leaveRounds(out *actions) {
	p.bound.waiting = timer{}
	p.request.withdraw(out, p.queue.position())
}

// A request is what a partition last told the refitter of its backlog.
type request struct {
	id      int
	last    state.Backlog
	written timer
}

func sameBacklog(a, b state.Backlog) bool { return a.Next == b.Next && slices.Equal(a.Spans, b.Spans) }

// ask tells the refitter what waits, after a summary of all before it.
func (r *request) ask(out *actions, in Input, backlog state.Backlog) {
	stored := state.Get(in.View, state.BacklogKey(r.id))
	inView, onItsWay := stored.Found() && sameBacklog(stored.Body, backlog), r.written.within(rewriteAfter, in.Now)
	if sameBacklog(r.last, backlog) && (inView || onItsWay) {
		return
	}
	r.last, r.written = backlog, startedAt(in.Now)
	out.add(Flush{})
	out.write(state.BacklogKey(r.id).Record(backlog, nil))
}

// withdraw tells the refitter not to wait for this partition.
func (r *request) withdraw(out *actions, position int64) {
	if len(r.last.Spans) > 0 || r.last.Free {
		r.last = state.Backlog{Next: position}
		out.write(state.BacklogKey(r.id).Record(r.last, nil))
	}
}

// A stalenessBound knows whether max_staleness applies to a partition.
type stalenessBound struct {
	lifted bool
	trend  lagTrend

	heard refitterProgress
	// waiting runs from the start of a wait for a grant, or from the refitter's last progress in it.
	waiting timer
	// silent holds from a timeout of that wait to the next progress.
	silent bool
}

type refitterProgress struct{ round, guide, reference int64 }

func (b *stalenessBound) wait(now Millis) {
	b.waiting.runWhile(true, now)
	b.trend.waited = true
}

func (b *stalenessBound) observe(out *actions, s Settings, in Input, position int64, end Watermark) {
	view := in.View
	progress := refitterProgress{state.Get(view, state.GrantsKey).Body.Round, view.Guide().Body.Sequence, view.Reference().Body.Sequence}
	if progress != b.heard {
		b.heard, b.silent, b.waiting.since = progress, false, in.Now
	}
	if !b.silent && b.waiting.reached(s.StalenessTimeout, in.Now) {
		b.silent = true
		out.add(Warn{Condition: RefitterSilent})
	}
	if b.trend.observe(s.StalenessTimeout/(2*windowsToLift), position, end) {
		out.add(Warn{Condition: StreamOutruns})
	}
	nothingToWaitFor := s.MapOnly || s.MaxStaleness == 0 || view.Pinned() || !HasModel(view) || s.keysLiftStaleness(view)
	b.lifted = nothingToWaitFor || b.silent || b.trend.outrun()
}
