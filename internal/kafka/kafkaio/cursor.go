package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/fetch"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
)

// Earliest starts a Cursor at a partition's first offset. So does any negative offset.
const Earliest = kafka.FirstOffset

// fetchBytes are asked of the broker, and unpacked by one Fetch. Either may be exceeded by a batch.
const fetchBytes = 2 << 20

// Bounds returns a partition's first offset and its last stable offset, which
// is the end of what a Cursor can read.
func (c *Client) Bounds(ctx context.Context, topic string, partition int) (first, end int64, err error) {
	err = c.atLeader(ctx, "find the offsets of", topic, partition, func(leader int32) (err error) {
		first, end, err = c.bounds(ctx, leader, topic, partition, kafka.ReadCommitted)
		return err
	})
	return first, end, err
}

func (c *Client) bounds(ctx context.Context, leader int32, topic string, partition int, level kafka.IsolationLevel) (first, end int64, err error) {
	if first, err = c.listOffset(ctx, leader, topic, partition, level, kafka.FirstOffset); err == nil {
		end, err = c.listOffset(ctx, leader, topic, partition, level, kafka.LastOffset)
	}
	return first, end, err
}

// listOffset asks for the offset at a time in milliseconds, or at kafka.FirstOffset or kafka.LastOffset.
func (c *Client) listOffset(ctx context.Context, leader int32, topic string, partition int, level kafka.IsolationLevel, when int64) (int64, error) {
	r, err := ask[*listoffsets.Response](ctx, c, leader, &listoffsets.Request{
		ReplicaID:      -1,
		IsolationLevel: int8(level),
		Topics: []listoffsets.RequestTopic{{Topic: topic, Partitions: []listoffsets.RequestPartition{
			{Partition: int32(partition), CurrentLeaderEpoch: -1, Timestamp: when},
		}}},
	})
	if err != nil {
		return 0, err
	}
	if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
		return 0, errEmptyResponse
	}
	p := r.Topics[0].Partitions[0]
	return p.Offset, check(p.ErrorCode, "", "Describe on the topic")
}

// Cursor reads one partition's committed records in order. It holds no
// connection, and is not safe for concurrent use.
type Cursor struct {
	// FetchBytes, if set, takes the place of the two megabytes of a Fetch.
	FetchBytes int

	client    *Client
	topic     string
	partition int
	at        Fetched // the position, and any jump not yet reported
	rest      batches // fetched, and not yet unpacked
	body      []byte  // the last response, until it is recycled
	// batchBytes is the size of the last fetch's first batch.
	batchBytes int
	// sparse asks for one batch at a time.
	sparse bool
	// A cursor that follows asks for the topic's id while in doubt: at first, and after any failure.
	follows, inDoubt bool
	id               topicID
	epoch            *leaderEpoch // nil unless the cursor is from Resume
}

// Fetched is the result of one Fetch.
type Fetched struct {
	// Records share memory with each other: keeping one keeps the whole fetch.
	Records []Record
	// Next is the offset to resume from, and may advance with no records. End
	// is the last stable offset; the cursor has caught up when they are equal.
	Next, End int64
	// Lost counts the offsets skipped because the log now starts after them.
	// The embedded broker's compaction causes this too.
	Lost int64
	// Rewound says that the topic was recreated or truncated, and that reading
	// restarted at its first offset or, for a cursor from Resume, where the logs diverge.
	Rewound bool
}

// Cursor returns a cursor at an offset, or at Earliest.
func (c *Client) Cursor(topic string, partition int, offset int64) *Cursor {
	return &Cursor{client: c, topic: topic, partition: partition, at: Fetched{Next: offset}}
}

// Follow is Cursor for a reader that stays. It also notices a topic that was
// deleted and created again, if that has already grown past its offset.
func (c *Client) Follow(topic string, partition int, offset int64) *Cursor {
	cursor := c.Cursor(topic, partition, offset)
	cursor.follows, cursor.inDoubt = true, true
	return cursor
}

// MoveTo makes the next Fetch start at an offset of the same topic.
func (c *Cursor) MoveTo(offset int64) { c.at, c.rest = Fetched{Next: offset}, batches{} }

// TopicID is [Client.TopicID] of the topic that a cursor from Follow last read.
func (c *Cursor) TopicID() string { return c.id.String() }

// Fetch returns about the next two megabytes of records, or one larger batch.
// At the end of the partition it waits up to wait for more. After an error the
// cursor can be used again, and has skipped nothing.
func (c *Cursor) Fetch(ctx context.Context, wait time.Duration) (Fetched, error) {
	if err := ctx.Err(); err != nil {
		return Fetched{}, err
	}
	if c.rest.peek() == nil {
		err := c.client.atLeader(ctx, "fetch from", c.topic, c.partition, func(leader int32) error {
			if err := c.identify(ctx, leader); err != nil {
				return err
			}
			err := c.refill(ctx, leader, wait)
			c.inDoubt = c.follows && err != nil
			return err
		})
		if err != nil {
			return Fetched{}, err
		}
	}
	f := c.at
	f.Records, f.Next = c.rest.read(f.Next, c.bytes(), c.epoch)
	f.End = max(f.End, f.Next) // a new leader's end may lag for a moment
	c.at = Fetched{Next: f.Next, End: f.End}
	if c.rest.peek() == nil {
		c.rest = batches{}
	}
	return f, nil
}

// Recycle promises that no record fetched so far is used any more, so that
// their memory can serve a later fetch. Calling it is optional.
func (c *Cursor) Recycle() {
	if c.rest.peek() == nil {
		pool.Put(c.body)
		c.body = nil
	}
}

// ReadToEnd yields a partition's committed records from an offset, or from
// Earliest, up to its end when the iteration starts. An error is yielded last.
//
// On meeting a gap in a compacted topic, it reads on to the end that it then
// sees: compaction may have left a key's only record past the earlier end.
func (c *Client) ReadToEnd(ctx context.Context, topic string, partition int, offset int64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		t, err := c.describe(ctx, topic, true)
		if err != nil {
			yield(Record{}, err)
			return
		}
		first, end, err := c.Bounds(ctx, topic, partition)
		if err != nil {
			yield(Record{}, err)
			return
		}
		f := Fetched{Next: max(offset, first)}
		for cursor := c.Cursor(topic, partition, f.Next); f.Next < end; {
			from := f.Next
			// The end is known to be there, but a new leader may lag behind it.
			if f, err = cursor.Fetch(ctx, 100*time.Millisecond); err != nil {
				yield(Record{}, err)
				return
			}
			if f.Rewound || t.Compacted && f.Next-from > int64(len(f.Records)) {
				end = f.End
			}
			for _, r := range f.Records {
				if r.Offset >= end || !yield(r, nil) {
					return
				}
			}
		}
	}
}

// ReadAt yields those of the records at some ascending offsets that the partition still
// holds. It fetches only their batches. A record is valid until the next, and an error is yielded last.
func (c *Client) ReadAt(ctx context.Context, topic string, partition int, offsets []int64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		cursor := &Cursor{client: c, topic: topic, partition: partition, sparse: true}
		for left := offsets; len(left) > 0; cursor.Recycle() {
			cursor.MoveTo(left[0])
			f, err := cursor.Fetch(ctx, 100*time.Millisecond) // as in ReadToEnd
			if err != nil {
				yield(Record{}, err)
			}
			if err != nil || f.Rewound {
				return
			}
			for _, r := range f.Records {
				if _, wanted := slices.BinarySearch(left, r.Offset); wanted && !yield(r, nil) {
					return
				}
			}
			passed, _ := slices.BinarySearch(left, f.Next)
			left = left[max(1, passed):]
		}
	}
}

// identify starts again if the topic is another than it was.
func (c *Cursor) identify(ctx context.Context, leader int32) error {
	if !c.inDoubt {
		return nil
	}
	id, err := c.client.topicID(ctx, leader, c.topic)
	if err != nil || id == (topicID{}) {
		return err
	}
	if c.id != (topicID{}) && c.id != id {
		if c.at.Next, c.at.Rewound = Earliest, true; c.epoch != nil {
			c.epoch.number = NoEpoch
		}
	}
	c.id = id
	return nil
}

func (c *Cursor) refill(ctx context.Context, leader int32, wait time.Duration) error {
	fresh := c.at.Next < 0
	if !fresh {
		if err := c.requestSameLog(ctx, leader, wait); !errors.Is(err, kafka.OffsetOutOfRange) {
			return err
		}
	}
	first, end, err := c.client.bounds(ctx, leader, c.topic, c.partition, kafka.ReadUncommitted)
	switch {
	case err != nil:
		return err
	case fresh:
		c.at.Next = first
	case c.at.Next < first:
		c.at.Lost += first - c.at.Next
		c.at.Next = first
	case c.at.Next > end:
		c.at.Next, c.at.Rewound = first, true
	}
	if err = c.request(ctx, leader, wait); errors.Is(err, kafka.OffsetOutOfRange) {
		if fresh {
			c.at.Next = Earliest
		}
		return kafka.OffsetNotAvailable // the log moved again: retry
	}
	return err
}

// requestSameLog is request, from an earlier offset if the log has diverged.
func (c *Cursor) requestSameLog(ctx context.Context, leader int32, wait time.Duration) error {
	fetchErr := c.request(ctx, leader, wait)
	next := c.rest.peek()
	newEpoch := fetchErr == nil && next != nil && c.epoch != nil && epochOf(next) != c.epoch.number
	if !newEpoch && !errors.Is(fetchErr, kafka.OffsetOutOfRange) {
		return fetchErr
	}
	diverged, err := c.diverged(ctx, leader)
	if err == nil && !diverged {
		return fetchErr
	}
	if c.rest = (batches{}); err != nil {
		return err
	}
	return c.request(ctx, leader, wait)
}

func (c *Cursor) bytes() int { return cmp.Or(c.FetchBytes, fetchBytes) }

// wanted returns how many bytes to ask for. A broker sends that many even if
// they end in mid-batch, and the cut batch has to be fetched again. So it is a
// whole number of batches like the last, with a little to spare.
func (c *Cursor) wanted() int32 {
	if c.sparse {
		return 1 // a broker sends the first batch whatever its size
	}
	size := min(max(c.batchBytes+c.batchBytes/128, 1), c.bytes())
	return int32(c.bytes() / size * size)
}

func (c *Cursor) request(ctx context.Context, leader int32, wait time.Duration) error {
	r, err := ask[*fetchResponse](ctx, c.client, leader, &fetch.Request{
		ReplicaID:      -1,
		MaxWaitTime:    int32(min(max(wait, 0), time.Hour).Milliseconds()),
		MinBytes:       1,
		MaxBytes:       c.wanted(),
		IsolationLevel: int8(kafka.ReadCommitted),
		SessionEpoch:   -1,
		Topics: []fetch.RequestTopic{{Topic: c.topic, Partitions: []fetch.RequestPartition{{
			Partition: int32(c.partition), CurrentLeaderEpoch: -1, LogStartOffset: -1,
			FetchOffset: c.at.Next, PartitionMaxBytes: c.wanted(),
		}}}},
	})
	if err != nil {
		return err
	}
	const acl = "Read on the topic"
	if err := check(r.ErrorCode, "", acl); err != nil {
		return err
	}
	if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
		return errEmptyResponse // as when a quota is exceeded
	}
	p := r.Topics[0].Partitions[0]
	if err := check(p.ErrorCode, "", acl); err != nil {
		return err
	}
	c.body, c.at.End = r.body, p.LastStableOffset
	c.rest = newBatches(c.client.unpacker, p.RecordBatches, p.AbortedTransactions)
	c.batchBytes = len(c.rest.peek())
	return nil
}
