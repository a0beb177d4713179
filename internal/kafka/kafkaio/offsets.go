package kafkaio

import (
	"context"
	"sync"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
)

// An Edge is an offset that every partition has.
type Edge struct {
	level kafka.IsolationLevel
	when  int64
}

var (
	// LogStart is a partition's first offset.
	LogStart = Edge{kafka.ReadCommitted, kafka.FirstOffset}
	// LastStable is the end of what a Cursor can read.
	LastStable = Edge{kafka.ReadCommitted, kafka.LastOffset}
	// HighWatermark is the end that counts open transactions too, as Kafka's own lag does.
	HighWatermark = Edge{kafka.ReadUncommitted, kafka.LastOffset}
)

// Offsets returns an edge of some partitions, with one request to each leader.
// It is meant for polling, so it tries once and leaves out those that did not answer.
func (c *Client) Offsets(ctx context.Context, topic string, partitions []int, edge Edge) map[int]int64 {
	leaders, _ := c.lookUp(ctx, topic) // without them, no partition answers
	byLeader := map[int32][]listoffsets.RequestPartition{}
	for _, p := range partitions {
		if p < len(leaders) && leaders[p] >= 0 {
			byLeader[leaders[p]] = append(byLeader[leaders[p]], listoffsets.RequestPartition{Partition: int32(p), CurrentLeaderEpoch: -1, Timestamp: edge.when})
		}
	}
	offsets := map[int]int64{}
	var mu sync.Mutex
	var requests sync.WaitGroup
	for leader, asked := range byLeader {
		requests.Go(func() {
			r, err := ask[*listoffsets.Response](ctx, c, leader, &listoffsets.Request{
				ReplicaID: -1, IsolationLevel: int8(edge.level), Topics: []listoffsets.RequestTopic{{Topic: topic, Partitions: asked}},
			})
			if err != nil || len(r.Topics) != 1 {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, p := range r.Topics[0].Partitions {
				if p.ErrorCode == 0 {
					offsets[int(p.Partition)] = p.Offset
				}
			}
		})
	}
	requests.Wait()
	return offsets
}

// Committed returns the group's offsets in some partitions, whichever member has
// them. One is negative if there is none.
func (g *Group) Committed(ctx context.Context, partitions []int) (offsets map[int]Position, err error) {
	err = g.atCoordinator(ctx, "read the offsets of group", func(coordinator int32) (err error) {
		offsets, err = g.committed(ctx, coordinator, narrow(partitions), false)
		return err
	})
	return offsets, err
}

func narrow(partitions []int) []int32 {
	ids := make([]int32, len(partitions))
	for i, p := range partitions {
		ids[i] = int32(p)
	}
	return ids
}
