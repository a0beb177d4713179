package simulation

import (
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A fault is one thing that can happen to a fleet.
type fault struct {
	name   string
	strike func(*fleet)
}

var faults = []fault{
	{"a worker starts", (*fleet).startWorker},
	{"a worker crashes", func(f *fleet) { f.withWorker(func(w *worker) { f.halt(w, hour) }) }},
	{"a worker pauses", func(f *fleet) { f.withWorker(func(w *worker) { f.halt(w, f.between(1, 2*f.group.session)) }) }},
	{"a worker stops", func(f *fleet) { f.withWorker(func(w *worker) { w.stopping = true }) }},
	{"the group rebalances", func(f *fleet) { f.group.rebalance() }},
	{"the source is reset", func(f *fleet) { f.write("the operator", protocol.ResetSource(f.state.view, 0)) }},
	{"the target is reset", func(f *fleet) {
		f.write("the operator", protocol.ResetTarget(f.state.view, map[int]int64{0: f.targetEnd}, 0))
	}},
	{"the target grows", func(f *fleet) { f.targetEnd++ }},
	{"the model is pinned", func(f *fleet) { f.pin(f.state.view.InService()) }},
	{"the pin is lifted", func(f *fleet) { f.pin(state.Pointer{}) }},
	{"the models cannot be read", func(f *fleet) { f.archive.unreadableUntil = f.scheduler.now + f.between(1, 15*second) }},
	{"the current model is lost", func(f *fleet) { f.archive.lost[state.Get(f.state.view, state.CurrentKey).Body.Pointer] = true }},
	{"a producer's clock jumps", func(f *fleet) { pick(f, f.source...).skew = f.between(-hour, hour) }},
	{"the source changes", func(f *fleet) { f.regime++ }},
	{"a key is restarted", (*fleet).restartKey},
	{"a backlog arrives", func(f *fleet) { f.send(f.random.IntN(40), f.source...) }},
	{"one partition gets a backlog", func(f *fleet) { f.send(f.random.IntN(40), pick(f, f.source...)) }},
}

func (f *fleet) withWorker(do func(*worker)) {
	if running := f.running(); len(running) > 0 {
		do(pick(f, running...))
	}
}

// halt stops a worker for a while, or for an hour and so for good. The group
// drops it when its session times out.
func (f *fleet) halt(w *worker, length millis) {
	f.tracef("%s halts for %d ms", w.name, length)
	w.host.pausedUntil, w.host.dead = max(w.host.pausedUntil, f.scheduler.now+length), length == hour
	if length >= f.group.session {
		f.scheduler.after(f.group.session, func() { f.group.leave(w) })
	}
}

func (f *fleet) pin(to state.Pointer) {
	f.state.append([]state.Record{state.PinKey.Record(state.Pin{Pointer: to}, nil)})
}

// write appends to the state topic. While there are faults, the records may land
// again later, as when a request that timed out was carried out after its retry.
func (f *fleet) write(who string, records ...state.Record) {
	for _, r := range records {
		f.tracef("%s writes %s %s", who, r.Key, r.Value)
	}
	f.state.append(records)
	if f.faulty && f.chance(f.repeatedWrites) {
		f.scheduler.after(f.between(1, longestDelay), func() { f.write(who+", late,", records...) })
	}
}

// longestDelay is how late a write may land.
const longestDelay = 20 * second

// latency is the time that one request takes.
func (f *fleet) latency() millis {
	if f.faulty && f.chance(f.slowRequests) {
		return f.between(1, second)
	}
	return f.between(1, 10)
}

// send deals messages to partitions. While there are faults, some are undecodable,
// some are stamped far off, and some end a transaction.
func (f *fleet) send(messages int, partitions ...*sourceLog) {
	odd := func() bool { return f.faulty && f.chance(f.oddMessages) }
	for i := range messages {
		log := partitions[i%len(partitions)]
		m := &message{offset: log.end, timestamp: int64(f.scheduler.now + log.skew), rows: 1 + f.random.IntN(f.messageRows), key: pick(f, keyNames...), regime: f.regime}
		if odd() {
			m.rows = 0
		}
		if odd() {
			m.timestamp += int64(f.between(-hour, hour))
		}
		if log.messages, log.end = append(log.messages, m), log.end+1; odd() {
			log.end++
		}
		log.grown.notify()
	}
}
