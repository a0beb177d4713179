package simulation

import (
	"fmt"
	"maps"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A guide stands for what the refits have taken in of each partition.
type guide map[int]taken

// taken is a count of rows, by which a real guide knows what is new in a summary,
// and the offset after the last message that it took for new, which was of a regime.
type taken struct {
	rows, next int64
	regime     int
}

// A refitter carries out the actions of a protocol.Refitter.
type refitter struct {
	worker     *worker
	generation *generation
	machine    *protocol.Refitter

	// The target has one partition, and every message of it is good.
	targetNext int64
	status     protocol.TargetStatus
}

func (r *refitter) run(p *process) {
	w, f := r.worker, r.worker.fleet
	r.machine = protocol.NewRefitter(w.settings, f.topic, f.scheduler.now)
	for !r.generation.over {
		in := w.input()
		f.step()
		if records := r.do(p, r.machine.Step(in), in); len(records) > 0 {
			w.write(p, records...)
			w.sync(p)
		}
	}
}

func (r *refitter) do(p *process, action protocol.Action, in protocol.Input) []state.Record {
	f := r.worker.fleet
	switch a := action.(type) {
	case protocol.RestartTarget:
		r.targetNext, r.status = in.View.Reset().TargetFrom[0], protocol.TargetStatus{}
		if stored := in.View.Reference(); stored.Found() {
			r.targetNext, r.status = stored.Body.Next[0], protocol.TargetStatus{HasColumns: true, Chosen: true, HasRows: true}
		}
	case protocol.ReadTarget:
		p.sleep(f.latency())
		r.readTarget(a)
		r.machine.TargetRead(f.scheduler.now, r.status)
	case protocol.WriteReference:
		header := state.Reference{TargetEpoch: a.TargetEpoch, Sequence: a.Sequence, Next: map[int]int64{0: r.targetNext}, Features: columns}
		return []state.Record{state.ReferenceKey.Record(header, nil)}
	case protocol.Refit:
		p.sleep(10 * f.latency())
		records := r.refit(in.View, a)
		r.machine.Refitted(f.scheduler.now, records == nil)
		return append(records, a.Grants...)
	case protocol.Write:
		return a.Records
	case protocol.Wait:
		r.worker.wait(p, r.generation, in, a.Most)
	default:
		panic(fmt.Sprintf("a refitter cannot carry out %T", a))
	}
	return nil
}

func (r *refitter) readTarget(a protocol.ReadTarget) {
	f, s := r.worker.fleet, &r.status
	s.HasColumns = s.HasColumns || f.targetEnd > r.targetNext
	if a.Choose && s.HasColumns {
		f.require(len(a.Source) > 0, "%s chooses the features from no source columns", r.worker.name)
		s.Chosen = true
	}
	if s.Grew = s.Chosen && f.targetEnd > r.targetNext; s.Grew {
		s.HasRows, r.targetNext = true, f.targetEnd
	}
}

func (r *refitter) refit(view *state.View, a protocol.Refit) (records []state.Record) {
	f := r.worker.fleet
	if f.faulty && f.chance(f.refitFailures) {
		f.tracef("%s fails to refit", r.worker.name)
		return nil
	}
	next := guide{}
	maps.Copy(next, f.guides.at(payloadOf(view.Guide())))
	for id := range f.source {
		rows, t := int64(0), next[id]
		for _, m := range f.summaries.at(payloadOf(view.Summary(id))) {
			if rows += int64(m.rows); rows > t.rows {
				f.require(m.offset >= t.next, "%d/%d enters a guide twice", id, m.offset)
				if t = (taken{rows, m.offset + 1, m.regime}); f.onLearn != nil {
					f.onLearn(m)
				}
			}
		}
		next[id] = t
	}
	const gateRefusals = 0.3
	a.Guide.Steady = a.Guide.Steady && (!f.faulty || !f.chance(gateRefusals))
	if !view.Guide().Found() || !f.chance(gateRefusals) {
		records = append(records, r.worker.publishModel(a.ModelSequence))
	}
	return append(records, state.GuideKey.Record(a.Guide, f.guides.store(next)))
}
