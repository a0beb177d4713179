package kafkaio

import (
	"context"
	"encoding/binary"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// NoEpoch stands for a leader's epoch that is not known.
const NoEpoch = -1

// epochVersion is the first of OffsetForLeaderEpoch that is meant for consumers. It came with Kafka 2.3.
const epochVersion = 3

// A Position is an offset to resume from, with the leader's epoch of a batch that was read up to it or past it.
type Position struct {
	Next  int64
	Epoch int32
}

// A leaderEpoch is that of the last batch that a cursor has read.
type leaderEpoch struct {
	number int32
	// start is its first offset, or negative if the cursor did not see it begin.
	start int64
}

// Resume is Follow that also notices a log which was cut and has grown again, as
// after an unclean election (KIP-320). It then goes on from where the two logs diverge.
func (c *Client) Resume(topic string, partition int, from Position) *Cursor {
	cursor := c.Follow(topic, partition, from.Next)
	cursor.epoch = &leaderEpoch{from.Epoch, -1}
	return cursor
}

// Epoch returns the Position's epoch for any offset up to which a cursor from Resume has read.
func (c *Cursor) Epoch() int32 { return c.epoch.number }

// note takes in a batch that is about to be read.
func (e *leaderEpoch) note(batch []byte) {
	if number := epochOf(batch); e != nil && number != e.number {
		if e.start = -1; e.number != NoEpoch && number > e.number {
			e.start = int64(binary.BigEndian.Uint64(batch))
		}
		e.number = number
	}
}

func epochOf(batch []byte) int32 {
	if batch[magicAt] != 2 {
		return NoEpoch
	}
	return int32(binary.BigEndian.Uint32(batch[lengthEnd:]))
}

// diverged reports whether records before the cursor's offset are no longer those that were read, and if so moves it back.
// Two logs that agree on a batch's epoch agree up to it, so this is needed only if the next batch has another.
func (c *Cursor) diverged(ctx context.Context, leader int32) (bool, error) {
	if c.epoch == nil || c.epoch.number == NoEpoch {
		return false, nil
	}
	if offered, err := c.client.offers(ctx, leader, protocol.OffsetForLeaderEpoch, epochVersion); !offered {
		return false, err
	}
	p, err := c.endOfEpoch(ctx, leader, c.epoch.number)
	if err != nil || p.EndOffset < 0 {
		return false, err
	}
	end := p.EndOffset
	if p.LeaderEpoch < c.epoch.number && c.epoch.start >= 0 {
		end = min(end, c.epoch.start) // the leader has nothing of our epoch
	}
	if end >= c.at.Next {
		return false, nil
	}
	// A log that was cut under the same leader does not show where, so it must be read from its start.
	if later, err := c.endOfEpoch(ctx, leader, c.epoch.number+1); err != nil || later.EndOffset < 0 {
		return false, err
	}
	c.at.Next, c.at.Rewound, *c.epoch = end, true, leaderEpoch{p.LeaderEpoch, -1}
	return true, nil
}

// endOfEpoch returns the leader's last epoch up to one, and where that ends. The offset is negative for an epoch that is yet to come.
func (c *Cursor) endOfEpoch(ctx context.Context, leader, epoch int32) (*kmsg.OffsetForLeaderEpochResponseTopicPartition, error) {
	r, err := askWithin[*kmsg.OffsetForLeaderEpochResponse](ctx, c.client, leader, requestTimeout, fixedVersion{&kmsg.OffsetForLeaderEpochRequest{
		Version: epochVersion, ReplicaID: -1,
		Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: c.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
			{Partition: int32(c.partition), CurrentLeaderEpoch: -1, LeaderEpoch: epoch},
		}}},
	}})
	if err != nil {
		return nil, err
	}
	if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
		return nil, errEmptyResponse
	}
	p := &r.Topics[0].Partitions[0]
	return p, check(p.ErrorCode, "", "Describe on the topic")
}
