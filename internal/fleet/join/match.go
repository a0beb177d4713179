package join

import (
	"hash/maphash"
	"time"

	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A Label is a late label with its row.
type Label struct {
	X              []float64
	ID, Key, Value string
	// Age is how many of the partition's rows have come since, or negative if the label brought its row itself.
	Age int64
	// Shared says that it is for the partition's learner, and not only for its key.
	Shared bool
	// First says that the row has had no late label before.
	First bool
	// Replayed says that an earlier owner had it too, and gave it to the key if it had that.
	Replayed bool
}

// Bytes returns about how much memory the label takes.
func (l Label) Bytes() int { return 96 + 8*len(l.X) + len(l.ID) + len(l.Key) + len(l.Value) }

// A Batch is some of a partition's labels, in their order.
type Batch struct {
	Lineage protocol.Lineage
	Labels  []Label
	// Checkpoint holds once these and all earlier labels are stored. It may be nil.
	Checkpoint *state.Join
}

// A matcher pairs labels with the rows of a worker's partitions, in either order of arrival. It does no I/O.
type matcher struct {
	table *table
	parts []*part
	keyed bool
	// resetMillis is the time of the last reset, which voids the labels from before it.
	resetMillis int64
}

// A part is one source partition's side of the join.
type part struct {
	id    int
	index *index
	// resumed is the checkpoint that the part started from, and current what one would say now.
	resumed, current state.Join
	// hits wait for their rows to be fetched, and ready for the partition.
	hits  []hit
	ready []Label
}

type hit struct {
	entry *entry
	at    rowPlace
}

// had reports whether an earlier owner has dealt with a label.
func (p *part) had(at labelPlace) bool { return at.offset < p.resumed.Labels[at.partition].Next }

// counter returns the part that counts a label and answers for a bad one, or nil if that is not to be done here.
func (m *matcher) counter(at labelPlace) *part {
	if p := m.parts[0]; p.id == 0 && !p.had(at) {
		return p
	}
	return nil
}

// labels takes in those of one message.
func (m *matcher) labels(labels []delivery.Label, at labelPlace) {
	if len(labels) == 0 {
		m.table.remember(nil, at)
	}
	for _, l := range labels {
		if at.millis < m.resetMillis {
			m.table.remember(nil, at)
			m.counter(at).count(added, at)
			continue
		}
		e, did := m.table.put(identity(l), l.Value, at)
		if m.counter(at).count(did, at); did == repeated || did == outdated {
			continue
		}
		for _, p := range m.parts {
			if l.X != nil {
				p.bring(e, l, did == added, m.keyed)
			} else if row, found := p.index.find(l.ID); found {
				p.hit(e, row)
			}
		}
	}
}

// identity names a label's row: by its id, or else by its values.
func identity(l delivery.Label) string {
	if l.X == nil {
		return l.ID
	}
	var h maphash.Hash
	h.SetSeed(seed)
	for _, v := range l.X {
		maphash.WriteComparable(&h, v)
	}
	h.WriteString(l.Key)
	return string(h.Sum([]byte{0}))
}

// count takes nil.
func (p *part) count(did effect, at labelPlace) {
	switch {
	case p == nil:
	case did == added:
		p.current.Received++
		p.current.Recent[minuteOf(at.millis)]++
	case did == repeated:
		p.current.Repeated++
	default:
		p.current.Corrected++
	}
}

func (p *part) countJoined(e *entry) {
	p.current.Joined++
	p.current.Recent[minuteOf(e.first.millis)]--
}

// bring passes on a label that has its row with it. Partition 0 learns from all such, so that a correction
// reaches the learner that had the label. Only a partition itself knows whether it has the key.
func (p *part) bring(e *entry, l delivery.Label, isFirst, keyed bool) {
	replayed := p.had(e.changed)
	shared := p.id == 0 && (!replayed || e.handed)
	if shared && isFirst {
		p.countJoined(e)
	}
	if e.handed = e.handed || shared; shared || keyed && l.Key != "" {
		p.ready = append(p.ready, Label{X: l.X, Key: l.Key, Value: l.Value, Age: -1, Shared: shared, First: isFirst && !replayed, Replayed: replayed})
	}
}

// rows takes in the ids of a committed message that has rows.
func (m *matcher) rows(p *part, offset int64, ids []string) {
	first := p.index.add(offset, ids)
	for i, id := range ids {
		if e := m.table.entries[id]; e != nil && !e.joined {
			p.hit(e, rowPlace{offset, i, first.number + int64(i)})
		}
	}
}

// hit notes that a label has met its row, unless an earlier owner has passed on all there is to say.
func (p *part) hit(e *entry, row rowPlace) {
	hadRow := row.offset < p.resumed.Rows.Next
	e.joined = e.joined || hadRow && p.had(e.first)
	if isNews := e.handed || !hadRow || !p.had(e.changed); isNews && !e.due {
		e.due, p.hits = true, append(p.hits, hit{e, row})
	}
}

// join makes a hit's label ready, with its row. x is nil if the row cannot be had.
func (p *part) join(h hit, x []float64, key string) {
	e := h.entry
	if e.due = false; x == nil {
		return
	}
	if !e.joined {
		p.countJoined(e)
	}
	p.ready = append(p.ready, Label{X: x, ID: e.id, Key: key, Value: e.value, Age: p.index.rows - 1 - h.at.number, Shared: true, First: !e.joined})
	e.joined, e.handed = true, true
}

// checkpoint returns what holds once the part's hits and ready labels are stored.
func (m *matcher) checkpoint(p *part, now time.Time) state.Join {
	c := &p.current
	if c.Rows.From = c.Rows.Next; len(p.index.messages) > 0 {
		c.Rows.From = p.index.messages[0].offset
	}
	for partition, from := range m.table.from {
		c.Labels[partition] = state.Range{From: from, Next: c.Labels[partition].Next}
	}
	forgetOldMinutes(c, now)
	return c.Clone()
}

// labelsRead notes that a partition of the labels topic is read up to an offset.
func (m *matcher) labelsRead(partition int, next int64) {
	for _, p := range m.parts {
		r := p.current.Labels[partition]
		p.current.Labels[partition] = state.Range{From: r.From, Next: max(r.Next, next)}
	}
}
