package protocol

import "github.com/otstream/otstream/internal/fleet/state"

// positionGap is the most time for which a crash repeats output, if the group's commits then expire.
const positionGap = 30 * Second

// A savedPosition copies the committed offset to the state topic, since Kafka
// forgets those of a group that has been empty for offsets.retention.minutes.
type savedPosition struct {
	key     state.Key[state.Position]
	last    state.Position
	savedAt timer
}

// savePosition follows the Commit that it copies, so the copy is never ahead.
func (p *Partition) savePosition(out *actions, now Millis) {
	position := state.Position{TopicID: p.lineage.TopicID, Next: p.committed}
	if s := &p.position; p.mapping && position.TopicID != "" && position != s.last {
		s.last, s.savedAt = position, startedAt(now)
		out.write(s.key.Record(position, nil))
	}
}

func (p *Partition) savePositionIfDue(out *actions, now Millis) {
	if p.position.savedAt.runWhile(true, now); p.position.savedAt.reached(positionGap, now) {
		p.savePosition(out, now)
	}
}

// Recovered reports whether the partition resumes from that copy.
func (p *Partition) Recovered() bool { return p.recovered }
