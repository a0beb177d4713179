package join

import "cmp"

// A labelPlace says where a label's message is in the labels topic.
type labelPlace struct {
	millis, offset int64
	partition      int
}

// before orders labels by timestamp, and then by offset.
func (p labelPlace) before(q labelPlace) bool {
	return cmp.Or(cmp.Compare(p.millis, q.millis), cmp.Compare(p.offset, q.offset), cmp.Compare(p.partition, q.partition)) < 0
}

// An entry is what the labels of one row have come to.
type entry struct {
	id, value string
	// first is the label that came first, changed the one that gave the value, and latest the last in the labels' order.
	first, changed, latest labelPlace
	// labels counts those that the table still remembers.
	labels int32
	// joined says that it has been counted as such, and handed that this table has passed a value on. due says that it is among some hits.
	joined, handed, due bool
}

// An effect is what a label did to its row's entry.
type effect int

const (
	added effect = iota
	repeated
	corrected
	outdated // a label that is later in order has corrected it already
)

// A table remembers the last window labels, whether or not they have found a row.
type table struct {
	window  int
	entries map[string]*entry
	arrived []arrival // oldest first
	// from has, for each partition of the labels topic, the offset of the last label that was forgotten.
	from map[int]int64
}

type arrival struct {
	entry     *entry // nil for a message without a label
	partition int
	offset    int64
}

func newTable(window int) *table {
	return &table{window: window, entries: map[string]*entry{}, from: map[int]int64{}}
}

func (t *table) put(id, value string, at labelPlace) (*entry, effect) {
	e, did := t.entries[id], added
	switch {
	case e == nil:
		e = &entry{id: id, value: value, first: at, changed: at, latest: at}
		t.entries[id] = e
	case value == e.value:
		did = repeated
	case at.before(e.latest):
		did = outdated
	default:
		e.value, e.changed, did = value, at, corrected
	}
	if e.labels++; e.latest.before(at) {
		e.latest = at
	}
	t.remember(e, at)
	return e, did
}

// remember gives a place in the window to a label, or to something else that a replay would have to read.
func (t *table) remember(e *entry, at labelPlace) {
	if t.arrived = append(t.arrived, arrival{e, at.partition, at.offset}); len(t.arrived) <= t.window {
		return
	}
	oldest := t.arrived[0]
	t.arrived[0], t.arrived, t.from[oldest.partition] = arrival{}, t.arrived[1:], oldest.offset
	if oldest.entry != nil {
		if oldest.entry.labels--; oldest.entry.labels == 0 {
			delete(t.entries, oldest.entry.id)
		}
	}
}
