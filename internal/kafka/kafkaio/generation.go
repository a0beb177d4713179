package kafkaio

import (
	"context"
	"errors"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
)

// ErrFenced reports a commit refused because its generation is over.
var ErrFenced = errors.New("the group's generation is over")

// Generation is one assignment of partitions to this member. It lasts until a
// rebalance, and the member does not rejoin before the next call of Next.
type Generation struct {
	// ID does not identify a Generation: a member that has only lost its
	// connection may rejoin under the same one.
	ID int
	// Offsets maps each assigned partition to its committed offset, which is
	// negative if there is none.
	Offsets map[int]int64

	group   *Group
	member  string
	live    context.Context // ends at a rebalance
	held    context.Context // ends at Next or Close
	release context.CancelFunc
}

func (g *Group) begin(inner *kafka.Generation) *Generation {
	gen := &Generation{ID: int(inner.ID), Offsets: map[int]int64{}, group: g, member: inner.MemberID}
	for _, a := range inner.Assignments[g.options.Topic] {
		gen.Offsets[a.ID] = a.Offset
	}
	gen.held, gen.release = context.WithCancel(g.open)
	live, end := context.WithCancel(gen.held)
	gen.live = live
	// kafka-go ends a generation when any function started here returns, and
	// rejoins when all have.
	inner.Start(func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-live.Done():
		}
		end()
		<-gen.held.Done()
	})
	if shared := g.balancer.shared.Swap(nil); shared != nil {
		inner.Start(func(context.Context) { g.watch(live, *shared) })
	}
	return gen
}

// watch returns when ctx ends or the topic has another number of partitions.
// The leader then rejoins, which makes the whole group rebalance.
func (g *Group) watch(ctx context.Context, partitions int) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchEvery):
		}
		if leaders, err := g.client.lookUp(ctx, g.options.Topic); err == nil && len(leaders) != partitions {
			return
		}
	}
}

// Run calls f with a context that ends at a rebalance or at Close, and returns
// when f does. f may still commit after the context has ended, given another.
func (g *Generation) Run(f func(ctx context.Context)) { f(g.live) }

// Commit records next as the offset from which a partition resumes. It returns
// ErrFenced if the generation is over, so it cannot undo a later owner's commit.
func (g *Generation) Commit(ctx context.Context, partition int, next int64) error {
	return g.group.atCoordinator(ctx, "commit for group", func(coordinator int32) error {
		if g.held.Err() != nil {
			return permanent{ErrFenced}
		}
		// Not kafka-go's CommitOffsets: it cannot be cancelled, and it queues
		// with the heartbeats on one connection.
		r, err := ask[*offsetcommit.Response](ctx, g.group.client, coordinator, &offsetcommit.Request{
			GroupID: g.group.options.Group, GenerationID: int32(g.ID), MemberID: g.member, RetentionTimeMs: -1,
			Topics: []offsetcommit.RequestTopic{{Name: g.group.options.Topic, Partitions: []offsetcommit.RequestPartition{
				{PartitionIndex: int32(partition), CommittedOffset: next, CommittedLeaderEpoch: -1},
			}}},
		})
		if err != nil {
			return err
		}
		if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
			return errEmptyResponse
		}
		switch code := r.Topics[0].Partitions[0].ErrorCode; kafka.Error(code) {
		case kafka.IllegalGeneration, kafka.UnknownMemberId, kafka.RebalanceInProgress, kafka.GroupIdNotFound:
			return permanent{ErrFenced}
		default:
			return check(code, "", groupACL)
		}
	})
}
