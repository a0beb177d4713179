package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"github.com/segmentio/kafka-go/protocol/leavegroup"
	"go.uber.org/zap"
)

const (
	defaultSessionTimeout = 10 * time.Second
	heartbeatEvery        = 250 * time.Millisecond
	watchEvery            = 2 * time.Second
	leaveTimeout          = 2 * time.Second
	groupACL              = "Read on the group and on the topic"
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
	// Assign, if set, shares out a topic's partitions when this member leads. It
	// gets each subscriber's UserData, and returns the partitions of each.
	Assign func(members [][]byte, partitions int) [][]int
}

// Group is a membership of a consumer group.
type Group struct {
	client   *Client
	options  GroupOptions
	group    *kafka.ConsumerGroup
	balancer *balancer
	open     context.Context // ends at Close, and cuts the group's connections
	cut      context.CancelFunc
	current  atomic.Pointer[Generation]
	closing  sync.Once

	coordinator atomic.Pointer[int32] // nil if unknown
}

// Join starts joining a group. Faults are reported by Next.
func (c *Client) Join(o GroupOptions) (*Group, error) {
	o.SessionTimeout = cmp.Or(o.SessionTimeout, defaultSessionTimeout)
	g := &Group{client: c, options: o, balancer: &balancer{options: o}}
	g.open, g.cut = context.WithCancel(context.Background())
	var err error
	g.group, err = kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID:      o.Group,
		Topics:  []string{o.Topic},
		Brokers: c.brokers,
		Dialer: &kafka.Dialer{
			ClientID: clientID, Timeout: connectTimeout, DialFunc: g.dial,
			TLS: c.transport.TLS, SASLMechanism: c.transport.SASL,
		},
		GroupBalancers:    []kafka.GroupBalancer{g.balancer},
		HeartbeatInterval: heartbeatEvery,
		SessionTimeout:    o.SessionTimeout,
		RebalanceTimeout:  o.SessionTimeout,
		JoinGroupBackoff:  heartbeatEvery,
	})
	if err != nil {
		g.cut()
		return nil, fmt.Errorf("join group %s: %w", o.Group, err)
	}
	return g, nil
}

// dial ties a connection to the group, since kafka-go's Close would otherwise
// wait for a rebalance in progress.
func (g *Group) dial(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(g.open, network, address)
	if err != nil {
		return nil, err
	}
	return tiedConn{conn, context.AfterFunc(g.open, func() { conn.Close() })}, nil
}

type tiedConn struct {
	net.Conn
	untie func() bool
}

func (c tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

// Next gives up the previous generation, if any, and waits for the next.
func (g *Group) Next(ctx context.Context) (*Generation, error) {
	if previous := g.current.Load(); previous != nil {
		previous.release()
	}
	var next *kafka.Generation
	err := g.client.retry(ctx, "join group", g.options.Group, func() (err error) {
		next, err = g.group.Next(ctx)
		code, refused := errors.AsType[kafka.Error](err)
		switch {
		case errors.Is(err, kafka.ErrGroupClosed):
			return permanent{err}
		case code == kafka.InvalidSessionTimeout:
			return refusal{fmt.Sprintf("the session timeout of %s is outside the broker's group.min.session.timeout.ms and group.max.session.timeout.ms", g.options.SessionTimeout), code}
		case refused:
			return check(int16(code), "", groupACL)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	generation := g.begin(next)
	g.current.Store(generation)
	return generation, nil
}

// Close ends the current generation and leaves the group, so that the other
// members need not wait for the session to time out. It takes at most two seconds.
func (g *Group) Close() {
	g.closing.Do(func() {
		g.cut()
		g.group.Close()
		current := g.current.Load()
		if current == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		err := g.atCoordinator(ctx, "leave group", func(coordinator int32) error {
			r, err := ask[*leavegroup.Response](ctx, g.client, coordinator, &leavegroup.Request{
				GroupID: g.options.Group, MemberID: current.member,
				Members: []leavegroup.RequestMember{{MemberID: current.member}},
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

// atCoordinator retries try against the group's coordinator, which it looks up
// afresh after each failure.
func (g *Group) atCoordinator(ctx context.Context, action string, try func(coordinator int32) error) error {
	return g.client.retry(ctx, action, g.options.Group, func() error {
		coordinator := g.coordinator.Load()
		if coordinator == nil {
			r, err := ask[*findcoordinator.Response](ctx, g.client, anyBroker, &findcoordinator.Request{Key: g.options.Group})
			if err != nil {
				return err
			}
			if err := check(r.ErrorCode, r.ErrorMessage, groupACL); err != nil {
				return err
			}
			coordinator = &r.NodeID
			g.coordinator.Store(coordinator)
		}
		err := try(*coordinator)
		if err != nil {
			g.coordinator.Store(nil)
		}
		return err
	})
}
