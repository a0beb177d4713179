package simulation

import (
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

const heartbeat = second / 4

// A worker stands for one process, and does with each action what package pipeline does.
type worker struct {
	fleet    *fleet
	name     string
	settings protocol.Settings
	host     host
	stopping bool

	// view is the state topic after some of its records.
	view    *state.View
	records int
	loaded  string
	missing state.Pointer
	changed signal
}

// A generation is a worker's part in one generation of the group.
type generation struct {
	id      int
	owned   []int
	over    bool
	running int // roles that have not ended
}

func (w *worker) run(p *process) {
	f := w.fleet
	w.view, w.records = f.state.view, f.state.records
	f.scheduler.spawn(&w.host, w.follow)
	f.scheduler.spawn(&w.host, w.load)
	for !w.stopping {
		f.group.join(w)
		for id := f.group.generation; f.group.rebalancing && f.group.generation == id; {
			p.sleep(heartbeat)
		}
		if f.group.rebalancing || !f.group.current(w, f.group.generation) {
			continue
		}
		g := &generation{id: f.group.generation, owned: f.group.owned[w]}
		w.sync(p)
		w.work(g)
		for !g.over {
			p.sleep(heartbeat)
			g.over = g.over || w.stopping || f.group.rebalancing || !f.group.current(w, g.id)
		}
		w.changed.notify()
		for g.running > 0 {
			p.sleep(heartbeat)
		}
	}
	f.group.leave(w)
	w.host.dead = true
}

func (w *worker) work(g *generation) {
	f := w.fleet
	f.tracef("%s owns %v in generation %d", w.name, g.owned, g.id)
	start := func(role func(*process)) {
		g.running++
		f.scheduler.spawn(&w.host, func(p *process) {
			role(p)
			g.running--
		})
	}
	for _, id := range g.owned {
		l := &learner{worker: w, id: id, machine: protocol.NewLearner(w.settings, f.topic, id)}
		start((&partition{worker: w, generation: g, id: id, log: f.source[id], learner: l}).run)
		start(l.run)
	}
	if w.settings.Refits(g.owned) {
		start((&refitter{worker: w, generation: g}).run)
	}
	start(func(p *process) { w.keepState(p, g) })
}

func (w *worker) follow(p *process) {
	for log := &w.fleet.state; ; {
		p.awaitUntil(&log.grown, func() bool { return log.records > w.records })
		view, records := log.view, log.records
		p.sleep(w.fleet.latency())
		w.view, w.records = view, records
		w.changed.notify()
	}
}

func (w *worker) load(p *process) {
	for f := w.fleet; ; w.changed.notify() {
		var wanted state.Pointer
		p.awaitUntil(&w.changed, func() bool {
			wanted = w.view.InService()
			return wanted.Version != "" && wanted.Version != w.loaded && wanted != w.missing
		})
		p.sleep(f.latency() + max(0, f.archive.unreadableUntil-f.scheduler.now))
		if f.archive.lost[wanted] {
			w.missing = wanted
		} else {
			w.loaded = wanted.Version
		}
	}
}

func (w *worker) keepState(p *process, g *generation) {
	for !g.over {
		in := w.input()
		records := w.settings.Repairs(in.View, g.owned)
		if sequence, due := protocol.Republish(in); due {
			records = append(records, w.publishModel(sequence))
		}
		if !w.settings.MapOnly {
			claim, err := protocol.ClaimSource(w.fleet.topic.Name, "", in.View)
			w.fleet.require(err == nil, "%s is refused: %v", w.name, err)
			records = append(records, claim...)
		}
		if len(records) > 0 {
			w.write(p, records...)
			w.sync(p)
		}
		w.wait(p, g, in, hour)
	}
}

func (w *worker) publishModel(sequence int64) state.Record {
	return state.CurrentKey.Record(state.Current{Pointer: w.fleet.archive.put(), Sequence: sequence}, nil)
}

func (w *worker) input() protocol.Input {
	return protocol.Input{Now: w.fleet.scheduler.now, View: w.view, Loaded: w.loaded, Missing: w.missing}
}

func (w *worker) wait(p *process, g *generation, in protocol.Input, most millis) {
	if !g.over && in.View == w.view && in.Loaded == w.loaded && in.Missing == w.missing {
		p.await(&w.changed, most)
	}
}

// write returns when the records are acknowledged. They land even if the worker dies meanwhile.
func (w *worker) write(p *process, records ...state.Record) {
	f := w.fleet
	delay := f.latency()
	f.scheduler.after(delay, func() { f.write(w.name, records...) })
	p.sleep(delay + f.latency())
}

func (w *worker) sync(p *process) {
	end := w.fleet.state.records
	p.awaitUntil(&w.changed, func() bool { return w.records >= end })
}
