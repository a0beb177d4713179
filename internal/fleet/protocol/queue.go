package protocol

import (
	"cmp"
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// DeliveryBytes is about the most input that is mapped between two commits.
	DeliveryBytes = 4 << 20
	// lookAheadBytes bounds the decoded messages that wait in a partition.
	lookAheadBytes = 8 << 20
	// mostSpans bounds the size of a request for a grant.
	mostSpans = 64
	// skewMessages is how many of the following messages may correct a timestamp.
	// It is small because one that is far too old draws that many forward.
	skewMessages = 16
)

// A Message is a source record as the protocol sees it. Size and Survey may
// decode it, which does no I/O.
type Message interface {
	Offset() int64
	// Timestamp is in Unix milliseconds, by the producer's or the broker's clock.
	Timestamp() int64
	// Size returns its rows, none if it is undecodable, and the memory that it takes.
	Size() (rows, bytes int)
	// Survey adds its columns to a set.
	Survey(*ColumnSet)
}

// A queue is the messages of a partition that are fetched and not yet used.
type queue struct {
	messages []Message
	// next is the offset after the last fetch, and end the partition's end then.
	next, end int64
}

// position is the offset of the first message that is not yet used.
func (q *queue) position() int64 {
	if len(q.messages) > 0 {
		return q.messages[0].Offset()
	}
	return q.next
}

func (q *queue) reachesEnd() bool { return q.next >= q.end }

// before counts the messages that come before an offset.
func (q *queue) before(offset int64) int {
	n, _ := slices.BinarySearchFunc(q.messages, offset, func(m Message, offset int64) int { return cmp.Compare(m.Offset(), offset) })
	return n
}

// fitting counts up to n messages, and no more than make one delivery.
func (q *queue) fitting(n, deliveryBytes int) (used int) {
	for bytes := 0; used < n && bytes < deliveryBytes; used++ {
		_, size := q.messages[used].Size()
		bytes += size
	}
	return used
}

// take removes those messages.
func (q *queue) take(n, deliveryBytes int) []Message {
	used := q.fitting(n, deliveryBytes)
	taken := slices.Clone(q.messages[:used])
	clear(q.messages[:used])
	q.messages = q.messages[used:]
	return taken
}

// weight is a message's rows, and at least one, so that each uses up some of a grant.
func weight(m Message) int {
	rows, _ := m.Size()
	return max(1, rows)
}

// A preview describes the start of a queue.
type preview struct {
	messages []Message
	rows     int
	// exhausted is set if the queue ran out before the preview was full.
	exhausted bool
}

// lookAhead returns the first messages that hold the given rows. With skipEmpty
// it drops those that have none, which could otherwise use up its bound in bytes, and
// returns the first of them.
func (q *queue) lookAhead(rows int, skipEmpty bool) (o preview, skipped Message) {
	kept, seen, bytes := 0, 0, 0
	full := func() bool { return o.rows >= rows || bytes >= lookAheadBytes }
	for ; seen < len(q.messages) && !full(); seen++ {
		m := q.messages[seen]
		if n, size := m.Size(); n > 0 || !skipEmpty {
			q.messages[kept], kept, o.rows, bytes = m, kept+1, o.rows+max(1, n), bytes+size
		} else if skipped == nil {
			skipped = m
		}
	}
	q.messages = slices.Delete(q.messages, kept, seen)
	o.messages, o.exhausted = q.messages[:kept], !full()
	return o, skipped
}

// backlog lists a preview's messages, in spans of about equal rows. A span is as
// old as the oldest of its first few messages: a message cannot have come after
// those behind it, so one that is stamped ahead does not hold them back.
func (q *queue) backlog(o preview, rows int) state.Backlog {
	var spans []state.Span
	for i, m := range o.messages {
		if len(spans) == 0 || spans[len(spans)-1].Rows*mostSpans >= rows {
			oldest := m.Timestamp()
			for _, later := range q.messages[i:min(len(q.messages), i+1+skewMessages)] {
				oldest = min(oldest, later.Timestamp())
			}
			spans = append(spans, state.Span{Millis: oldest})
		}
		last := &spans[len(spans)-1]
		last.End, last.Rows = m.Offset()+1, last.Rows+weight(m)
	}
	return state.Backlog{Next: q.position(), Spans: spans}
}
