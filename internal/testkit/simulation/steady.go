package simulation

import (
	"slices"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// check passes the messages that are of the newest regime which the guide has seen.
func (t *partition) check(a protocol.Check, view *state.View) {
	t.requireHeld(a.Messages)
	known, rows := 0, 0
	for _, taken := range t.worker.fleet.guides.at(payloadOf(view.Guide())) {
		known = max(known, taken.regime)
	}
	for _, checked := range a.Messages {
		m := checked.(*message)
		if m.regime != known && m.rows > 0 {
			t.machine.Checked(a, rows+1, true)
			return
		}
		rows, t.checked[m] = rows+m.rows, true
	}
	t.machine.Checked(a, rows, false)
}

func (t *partition) pass(messages []protocol.Message) {
	for _, m := range messages {
		t.worker.fleet.require(t.checked[m], "%d/%d is mapped as steady, and has passed no check", t.id, m.Offset())
		m.(*message).passed = true
	}
}

// checkChange sends a steady backlog with a change in its middle, which the partitions reach at different times.
func (f *fleet) checkChange() {
	const half, slack = 150, 30 // messages
	s, view := f.settings, f.state.view
	if f.mixed || f.keyed || s.RelearnRows == 0 || s.MaxStaleness == 0 || view.Pinned() || f.messageRows < 100 {
		return
	}
	caughtUp := func(_ int, log *sourceLog) bool { return log.caughtUp() }
	for start := f.scheduler.now; !f.state.view.Guide().Body.Steady && f.failure == nil; f.scheduler.runFor(second) {
		f.send(len(f.source), f.source...)
		f.require(f.scheduler.now < start+patience, "the fleet does not become steady")
	}
	f.await("the steady rows are not mapped", caughtUp)
	f.tracef("a backlog with a change arrives")
	var sent []*message
	for i := range 2 * half {
		// Partition 0 has a tenth of the messages, and so gets to the change long before them.
		log := f.source[0]
		if others := f.source[1:]; i%10 > 0 && len(others) > 0 {
			log = others[i%len(others)]
		}
		if i == half {
			f.regime++
		}
		f.send(1, log)
		m := log.messages[len(log.messages)-1]
		m.timestamp, sent = int64(f.scheduler.now+2*hour)+int64(i), append(sent, m)
	}
	f.onLearn = func(m *message) {
		late := slices.IndexFunc(sent[:half-slack], func(m *message) bool { return !m.published })
		f.require(m.regime < f.regime || late < 0, "the change is learned while message %d of the %d before it waits", late, half)
	}
	silences := f.silences
	f.await("the backlog with a change is not mapped", caughtUp)
	f.require(f.silences == silences, "a partition gave up on a refitter that is sound")
	passed := func(m *message) bool { return m.passed }
	f.require(slices.ContainsFunc(sent[:half], passed) && slices.ContainsFunc(sent[half:], passed), "steady rows are all learned from")
	f.onLearn = nil
}
