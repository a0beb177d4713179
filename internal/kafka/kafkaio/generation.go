package kafkaio

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrFenced reports a commit refused because its generation is over.
var ErrFenced = errors.New("the group's generation is over")

// Generation is one assignment of partitions to this member. It lasts until a
// rebalance, and the member does not rejoin before the next call of Next.
type Generation struct {
	// ID does not identify a Generation: a member that has only lost its
	// connection may rejoin under the same one.
	ID int
	// Offsets maps each assigned partition to its committed position, whose offset is
	// negative if there is none.
	Offsets map[int]Position

	group       *Group
	member      string
	coordinator int32
	leads       bool
	shared      int             // how many partitions this member, if it leads, shared out
	live        context.Context // ends at a rebalance
	held        context.Context // ends at Next or Close
	release     context.CancelFunc
}

// Member returns the id under which the group lists this member.
func (g *Generation) Member() string { return g.member }

// begin starts the generation's goroutines, the last of which ends with held.
func (g *Generation) begin(holding *sync.WaitGroup) {
	g.held, g.release = context.WithCancel(g.group.open)
	live, end := context.WithCancel(g.held)
	g.live = live
	endUnless := func(every time.Duration, holds func() bool) {
		holding.Go(func() {
			for lasts(live, every) && holds() { //nolint:revive // the condition is the work
			}
			end()
			<-g.held.Done()
		})
	}
	endUnless(heartbeatEvery, g.heartbeat)
	if g.leads {
		// When the leader rejoins, the whole group rebalances.
		endUnless(watchEvery, g.coversTopic)
	}
}

// lasts waits for d, and reports whether ctx lasted that long.
func lasts(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// heartbeat reports whether the coordinator confirms the generation. A lost
// connection says nothing of that, so it tries others, but for only a quarter of
// the session: the member then needs half of it to finish its work.
func (g *Generation) heartbeat() bool {
	// Every idle connection may be dead too, so the pauses grow slowly.
	const triesPerPause = 4
	repeats, cancel := context.WithTimeout(g.live, min(g.group.options.SessionTimeout/4, coordinatorTimeout))
	defer cancel()
	for ctx, tries := g.live, 0; ctx.Err() == nil; ctx, tries = repeats, tries+1 {
		r, err := askWithin[*kmsg.HeartbeatResponse](ctx, g.group.client, g.coordinator, coordinatorTimeout,
			&kmsg.HeartbeatRequest{Group: g.group.options.Group, Generation: int32(g.ID), MemberID: g.member})
		if !hungUp(err) {
			return err == nil && r.ErrorCode == 0
		}
		pause(repeats, tries/triesPerPause)
	}
	return false
}

// coversTopic is false once the topic is known to have another number of partitions.
func (g *Generation) coversTopic() bool {
	leaders, err := g.group.client.lookUp(g.live, g.group.options.Topic)
	return err != nil || len(leaders) == g.shared
}

// Run calls f with a context that ends at a rebalance or at Close, and returns
// when f does. f may still commit after the context has ended, given another.
func (g *Generation) Run(f func(ctx context.Context)) { f(g.live) }

// Commit records the position from which a partition resumes. It returns
// ErrFenced if the generation is over, so it cannot undo a later owner's commit.
func (g *Generation) Commit(ctx context.Context, partition int, at Position) error {
	return g.group.atCoordinator(ctx, "commit for group", func(coordinator int32) error {
		if g.held.Err() != nil {
			return permanent{ErrFenced}
		}
		r, err := ask[*offsetcommit.Response](ctx, g.group.client, coordinator, &offsetcommit.Request{
			GroupID: g.group.options.Group, GenerationID: int32(g.ID), MemberID: g.member, RetentionTimeMs: -1,
			Topics: []offsetcommit.RequestTopic{{Name: g.group.options.Topic, Partitions: []offsetcommit.RequestPartition{
				{PartitionIndex: int32(partition), CommittedOffset: at.Next, CommittedLeaderEpoch: at.Epoch},
			}}},
		})
		if err != nil {
			return err
		}
		if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
			return errEmptyResponse
		}
		code := r.Topics[0].Partitions[0].ErrorCode
		if isOver(code) {
			return permanent{ErrFenced}
		}
		return check(code, "", groupACL)
	})
}

// isOver reports whether a commit was refused for its generation.
func isOver(code int16) bool {
	return slices.Contains([]kafka.Error{kafka.IllegalGeneration, kafka.UnknownMemberId, kafka.RebalanceInProgress, kafka.GroupIdNotFound}, kafka.Error(code))
}
