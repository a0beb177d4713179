package simulation

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A message is a source record. Only its size and its time matter.
type message struct {
	offset, timestamp int64
	rows              int // none if it is undecodable
	published         bool
	key               string
	// regime counts the changes of the source before it. passed is set once it has been mapped as steady.
	regime int
	passed bool
}

var columns = []codec.Column{{Name: "x"}}

func (m *message) Offset() int64                  { return m.offset }
func (m *message) Timestamp() int64               { return m.timestamp }
func (m *message) Survey(set *protocol.ColumnSet) { set.Add(columns, 1) }

// Size takes rows to be wide, so that the protocol's bounds in bytes come into play.
func (m *message) Size() (rows, bytes int) { return m.rows, 1000 + 8000*m.rows }

// A sourceLog is a partition of the source topic, with the group's place in it.
type sourceLog struct {
	messages []*message
	// end may be past the last message, as after the marker of a transaction.
	end, committed int64
	// published counts the messages, from the first on, that have had output.
	published int
	// skew is how far the clock of its producer is off.
	skew  millis
	keys  keyLog
	grown signal
}

func (l *sourceLog) from(offset int64) []*message {
	i, _ := slices.BinarySearchFunc(l.messages, offset, func(m *message, offset int64) int { return cmp.Compare(m.offset, offset) })
	return l.messages[i:]
}

func (l *sourceLog) offsets() protocol.Offsets {
	return protocol.Offsets{Committed: l.committed, End: l.end}
}

func (l *sourceLog) caughtUp() bool { return max(l.committed, 0) >= l.end }

// A stateLog is the state topic.
type stateLog struct {
	view    *state.View
	records int
	grown   signal
}

func (l *stateLog) append(records []state.Record) {
	view, err := l.view.With(records...)
	if err != nil {
		panic(err)
	}
	l.view, l.records = view, l.records+len(records)
	l.grown.notify()
}

// An archive is the models topic.
type archive struct {
	lost            map[state.Pointer]bool
	end             int64
	unreadableUntil millis
}

func (a *archive) put() state.Pointer {
	a.end++
	return state.Pointer{Version: strconv.FormatInt(a.end, 16), Offset: a.end}
}

// A group is the consumer group's coordinator. A rebalance ends when every member
// has rejoined, or has been dropped for not doing so within the session timeout.
type group struct {
	scheduler  *scheduler
	partitions int
	session    millis

	members     []*worker
	generation  int
	rebalancing bool
	rejoined    map[*worker]bool
	owned       map[*worker][]int
}

// current reports whether a worker may commit in a generation.
func (g *group) current(w *worker, generation int) bool {
	return generation == g.generation && slices.Contains(g.members, w)
}

func (g *group) join(w *worker) {
	if !slices.Contains(g.members, w) {
		g.members = append(g.members, w)
	}
	g.rebalance()
	g.rejoined[w] = true
	g.complete()
}

func (g *group) leave(w *worker) {
	if i := slices.Index(g.members, w); i >= 0 {
		g.members = slices.Delete(g.members, i, i+1)
		g.rebalance()
		g.complete()
	}
}

func (g *group) rebalance() {
	if g.rebalancing {
		return
	}
	g.rebalancing, g.rejoined = true, map[*worker]bool{}
	generation := g.generation
	g.scheduler.after(g.session, func() {
		if g.generation == generation {
			g.members = slices.DeleteFunc(g.members, func(w *worker) bool { return !g.rejoined[w] })
			g.complete()
		}
	})
}

func (g *group) complete() {
	if slices.ContainsFunc(g.members, func(w *worker) bool { return !g.rejoined[w] }) {
		return
	}
	g.generation, g.rebalancing, g.owned = g.generation+1, false, map[*worker][]int{}
	data := make([][]byte, len(g.members))
	for i, w := range g.members {
		data[i] = w.settings.MemberData()
	}
	for i, share := range protocol.Assign(data, g.partitions) {
		g.owned[g.members[i]] = share
	}
}

func (g *group) owner(partition int) *worker {
	for _, w := range g.members {
		if slices.Contains(g.owned[w], partition) {
			return w
		}
	}
	return nil
}
