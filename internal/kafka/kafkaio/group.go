package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

const (
	defaultSessionTimeout = 10 * time.Second
	heartbeatEvery        = 250 * time.Millisecond
	watchEvery            = 2 * time.Second
	leaveTimeout          = 2 * time.Second
	// coordinatorTimeout is how long the coordinator may take to answer, beyond
	// any wait for other members. It leaves half of the default session in which
	// to find another coordinator.
	coordinatorTimeout = 5 * time.Second
	groupACL           = "Read on the group and on the topic"
)

// GroupOptions name a consumer group and the one topic that it reads.
type GroupOptions struct {
	Group, Topic string
	// SessionTimeout is how long a silent member keeps its partitions: ten
	// seconds if zero. Heartbeats stop when a generation's context ends, so
	// this also bounds the time from then to the next call of Next.
	SessionTimeout time.Duration
	// UserData goes to the group's leader with this member's subscription.
	UserData []byte
	// Assign, if set, shares out the topic in place of the range assignor when this
	// member leads. It gets each subscriber's UserData, and returns the partitions of each.
	Assign func(members [][]byte, partitions int) [][]int
}

// Group is a membership of a consumer group.
type Group struct {
	client  *Client
	options GroupOptions
	open    context.Context // ends at Close
	cut     context.CancelFunc
	joins   chan joinResult // closed when run returns
	current *Generation     // what Next last returned
	closing sync.Once

	member      string // "" until the broker gives an id; run owns it
	coordinator coordinator
}

type joinResult struct {
	generation *Generation
	err        error
}

// Join starts joining a group. Faults are reported by Next.
func (c *Client) Join(o GroupOptions) (*Group, error) {
	if o.Group == "" || o.Topic == "" {
		return nil, errors.New("join group: the group and the topic must have names")
	}
	o.SessionTimeout = cmp.Or(o.SessionTimeout, defaultSessionTimeout)
	g := &Group{client: c, options: o, joins: make(chan joinResult), coordinator: coordinator{key: o.Group}}
	g.open, g.cut = context.WithCancel(context.Background())
	go g.run()
	return g, nil
}

// run joins, hands the result to Next, and joins again once it is given up.
func (g *Group) run() {
	defer close(g.joins)
	for g.open.Err() == nil {
		var r joinResult
		r.err = g.atCoordinator(g.open, "join group", func(coordinator int32) (err error) {
			r.generation, err = g.join(g.open, coordinator)
			return err
		})
		var holding sync.WaitGroup
		if r.err == nil {
			r.generation.begin(&holding)
		}
		g.joins <- r
		holding.Wait()
	}
}

// Next gives up the previous generation, if any, and waits for the next. Calls
// must not overlap.
func (g *Group) Next(ctx context.Context) (*Generation, error) {
	if g.current != nil {
		g.current.release()
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case r := <-g.joins:
		if g.open.Err() != nil {
			return nil, fmt.Errorf("join group %s: %w", g.options.Group, kafka.ErrGroupClosed)
		}
		if r.err != nil {
			return nil, r.err
		}
		g.current = r.generation
		return g.current, nil
	}
}

// Close ends the current generation, or the attempt to join one, and leaves the
// group, so that the other members need not wait for the session to time out.
// It takes at most two seconds.
func (g *Group) Close() {
	g.closing.Do(func() {
		g.cut()
		for range g.joins { // until run has returned
		}
		if g.member == "" {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		err := g.atCoordinator(ctx, "leave group", func(coordinator int32) error {
			r, err := askWithin[*kmsg.LeaveGroupResponse](ctx, g.client, coordinator, leaveTimeout, &kmsg.LeaveGroupRequest{
				Group: g.options.Group, MemberID: g.member, Members: []kmsg.LeaveGroupRequestMember{{MemberID: g.member}},
			})
			if err != nil || kafka.Error(r.ErrorCode) == kafka.UnknownMemberId {
				return err
			}
			return check(r.ErrorCode, "", groupACL)
		})
		if err != nil {
			g.client.log.Warn("could not leave the group: its partitions move when the session times out", zap.Error(err))
		}
	})
}
