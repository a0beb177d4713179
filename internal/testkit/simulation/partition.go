package simulation

import (
	"github.com/otstream/otstream/internal/fleet/protocol"
)

// A partition carries out the actions of a protocol.Partition.
type partition struct {
	worker     *worker
	generation *generation
	id         int
	log        *sourceLog
	learner    *learner

	machine   *protocol.Partition
	cursor    int64
	watermark protocol.Watermark
	// mapped is set once it has published, and so has left the warm-up.
	mapped bool
	keys   *partitionKeys // nil while it has none
	// held has the messages that were fetched, and not recycled since.
	held map[protocol.Message]bool
	// checked has those that were like the guide's rows.
	checked map[protocol.Message]bool
}

func (t *partition) run(p *process) {
	w, f := t.worker, t.worker.fleet
	defer t.learner.close()
	t.held, t.checked = map[protocol.Message]bool{}, map[protocol.Message]bool{}
	t.machine = protocol.NewPartition(w.settings, f.topic, t.id, w.view, t.log.offsets())
	for !t.generation.over {
		in := w.input()
		if in.Now-t.watermark.At >= second {
			t.watermark = protocol.Watermark{Offset: t.log.end, At: in.Now}
		}
		f.step()
		for _, action := range t.machine.Step(in, t.watermark) {
			if !t.do(p, action, in) {
				t.generation.over = true
				return
			}
		}
	}
	for _, action := range t.machine.Stop(f.scheduler.now) {
		t.do(p, action, protocol.Input{})
	}
}

// do reports false if the worker has lost the partition.
func (t *partition) do(p *process, action protocol.Action, in protocol.Input) bool {
	w, f := t.worker, t.worker.fleet
	switch a := action.(type) {
	case protocol.Seek:
		t.cursor = a.Offset
	case protocol.Fetch:
		t.fetch(p, a)
	case protocol.Publish:
		f.require(in.Loaded != "" || w.settings.Passthrough, "%s maps partition %d without a model", w.name, t.id)
		t.requireHeld(a.Messages)
		if a.Steady {
			t.pass(a.Messages)
		}
		if t.keys != nil {
			t.keys.requireUpToDate(a.Messages[0].Offset())
			t.machine.KeysLearned(t.keys.learn(a.Messages))
		}
		t.publish(p, a.Messages)
	case protocol.Commit:
		return t.commit(p, a.Next)
	case protocol.Learn:
		last := a.Messages[len(a.Messages)-1].Offset()
		f.require(!t.mapped || last < t.log.committed, "%s learns %d/%d before it is committed", w.name, t.id, last)
		t.requireHeld(a.Messages)
		t.learner.offer(a)
	case protocol.Check:
		t.check(a, in.View)
	case protocol.Flush:
		t.learner.flush(p)
	case protocol.Write:
		w.write(p, a.Records...)
	case protocol.Warn:
		f.tracef("%s warns of condition %d in partition %d", w.name, a.Condition, t.id)
		if a.Condition == protocol.RefitterSilent {
			f.silences++
		}
	case protocol.Wait:
		w.wait(p, t.generation, in, a.Most)
	default:
		t.doForKeys(p, action, in)
	}
	return true
}

func (t *partition) requireHeld(messages []protocol.Message) {
	for _, m := range messages {
		t.worker.fleet.require(t.held[m], "%d/%d is used after its memory was recycled", t.id, m.Offset())
	}
}

func (t *partition) fetch(p *process, a protocol.Fetch) {
	f := t.worker.fleet
	if a.Recycle {
		clear(t.held)
	}
	if a.Block && t.cursor >= t.log.end {
		p.await(&t.log.grown, second/2)
	}
	fetched := protocol.Fetched{Next: t.log.end, End: t.log.end}
	for i, m := range t.log.from(t.cursor) {
		if i == f.fetchMessages {
			fetched.Next = m.offset
			break
		}
		fetched.Messages, t.held[m] = append(fetched.Messages, m), true
	}
	p.sleep(f.latency())
	t.cursor = fetched.Next
	t.machine.Fetched(f.scheduler.now, fetched)
}

func (t *partition) publish(p *process, messages []protocol.Message) {
	f := t.worker.fleet
	t.mapped = true
	p.sleep(f.latency())
	for _, sent := range messages {
		if m := sent.(*message); !m.published {
			f.require(m == t.log.messages[t.log.published], "the output of %d/%d is out of order", t.id, m.offset)
			m.published = true
			t.log.published++
		}
	}
	p.sleep(f.latency())
}

func (t *partition) commit(p *process, next int64) bool {
	f := t.worker.fleet
	if p.sleep(f.latency()); !f.group.current(t.worker, t.generation.id) {
		return false
	}
	f.tracef("%s commits %d/%d", t.worker.name, t.id, next)
	f.require(len(t.log.messages)-len(t.log.from(next)) <= t.log.published, "%d/%d is committed before all its output is published", t.id, next)
	if next > t.log.committed {
		f.lastCommit = f.scheduler.now
	}
	t.log.committed = next
	p.sleep(f.latency())
	return true
}
