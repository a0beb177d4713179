package pipeline

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// idleFetch is how long a fetch at the head of the stream waits for data.
	idleFetch = 500 * time.Millisecond
	// lookAheadBytes bounds the decoded messages that wait in a feed.
	lookAheadBytes = 8 << 20
	// mostSpans bounds the size of a request for a grant.
	mostSpans = 64
)

// A feed is the messages of a source partition that are fetched and not yet used.
type feed struct {
	*partition
	cursor *kafkaio.Cursor
	queue  []message
	// next is the offset after the last fetch, and end the partition's end then.
	next, end int64
}

func (p *partition) feedFrom(offset int64) *feed {
	return &feed{partition: p, cursor: p.client.Follow(p.topics.source.Name, p.id, offset), next: offset, end: offset}
}

// position is the offset of the first message that is not yet used.
func (f *feed) position() int64 {
	if len(f.queue) > 0 {
		return f.queue[0].Offset
	}
	return f.next
}

func (f *feed) drop(messages int) {
	clear(f.queue[:messages])
	f.queue = f.queue[messages:]
}

// before counts the queued messages that come before an offset.
func (f *feed) before(offset int64) int {
	n := 0
	for n < len(f.queue) && f.queue[n].Offset < offset {
		n++
	}
	return n
}

func (f *feed) fetch(ctx context.Context, wait time.Duration) error {
	fetched, err := f.cursor.Fetch(ctx, wait)
	if err != nil {
		return fmt.Errorf("read %s: %w", f.topics.source.Name, err)
	}
	if fetched.Lost > 0 {
		f.metrics.lostOffsets.Add(float64(fetched.Lost))
		f.log.Error("retention deleted source messages before they were mapped",
			zap.Int64("from", f.next), zap.Int64("offsets", fetched.Lost))
	}
	if fetched.Rewound {
		f.log.Error("the source partition was created anew or truncated, so it is read again from its start", zap.Int64("offset", f.next))
		f.learning.rewind()
	}
	for _, record := range fetched.Records {
		f.queue = append(f.queue, message{Record: record})
	}
	f.next, f.end = fetched.Next, fetched.End
	return nil
}

func (f *feed) decode(m *message) {
	if m.decode(f.cfg.Limits) && !f.cfg.MapOnly {
		f.survey.note(f.board.View(), m.batch)
	}
}

// An outlook describes the start of a feed.
type outlook struct {
	backlog state.Backlog
	// behind counts the rows after the first message.
	behind int
	// whole is set if it reaches the partition's end.
	whole bool
}

// lookAhead fetches and decodes until it has seen the given rows.
func (f *feed) lookAhead(ctx context.Context, rows int) (outlook, error) {
	var o outlook
	var spans []state.Span
	seen, bytes, i := 0, 0, 0
	for seen < rows && bytes < lookAheadBytes {
		if i == len(f.queue) {
			reached := f.next
			if reached >= f.end {
				break
			}
			if err := f.fetch(ctx, 0); err != nil {
				return o, err
			}
			if f.next == reached {
				break
			}
			continue
		}
		m := &f.queue[i]
		f.decode(m)
		if len(spans) == 0 || spans[len(spans)-1].Rows*mostSpans >= rows {
			spans = append(spans, state.Span{Millis: m.Time.UnixMilli()})
		}
		last := &spans[len(spans)-1]
		last.End, last.Rows = m.Offset+1, last.Rows+m.rows()
		if i > 0 {
			o.behind += m.rows()
		}
		seen, bytes, i = seen+m.rows(), bytes+m.bytes, i+1
	}
	o.backlog = state.Backlog{Next: f.position(), Spans: spans}
	o.whole = i == len(f.queue) && f.next >= f.end
	return o, nil
}
