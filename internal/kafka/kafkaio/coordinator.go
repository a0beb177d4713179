package kafkaio

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A coordinator is the broker in charge of a group or of a transactional id.
type coordinator struct {
	key           string
	transactional bool
	node          atomic.Pointer[int32] // nil if unknown
}

// retry retries try against the coordinator, which it looks up afresh after each failure.
func (c *coordinator) retry(ctx context.Context, client *Client, action string, try func(node int32) error) error {
	request := &findcoordinator.Request{Key: c.key}
	if c.transactional {
		request.KeyType = int8(kafka.CoordinatorKeyTypeTransaction)
	}
	return client.retry(ctx, action, c.key, func() error {
		node := c.node.Load()
		if node == nil {
			r, err := ask[*findcoordinator.Response](ctx, client, anyBroker, request)
			if err != nil {
				return err
			}
			if err := check(r.ErrorCode, r.ErrorMessage, groupACL); err != nil {
				return err
			}
			node = &r.NodeID
			c.node.Store(node)
		}
		err := try(*node)
		if err != nil {
			c.node.Store(nil)
		}
		return err
	})
}

func (g *Group) atCoordinator(ctx context.Context, action string, try func(coordinator int32) error) error {
	return g.coordinator.retry(ctx, g.client, action, try)
}

// askWithin is like ask, for one of kmsg's requests and with a timeout of the
// caller's: a coordinator may hold a request for as long as a rebalance takes.
func askWithin[R kmsg.Response](ctx context.Context, c *Client, broker int32, timeout time.Duration, request kmsg.Request) (response R, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return roundTrip[R](ctx, c, broker, kmsgRequest{ctx, request})
}

// kmsgRequest uses kmsg's types, since kafka-go's reads a heartbeat's error
// code from the wrong place.
type kmsgRequest struct {
	ctx context.Context
	kmsg.Request
}

func (r kmsgRequest) ApiKey() protocol.ApiKey { return protocol.ApiKey(r.Key()) } //nolint:revive // kafka-go's spelling

// exchange cuts the connection when the context ends. The Transport would go on
// waiting for the response.
func (r kmsgRequest) exchange(conn io.ReadWriter, version int16) (any, error) {
	spare := context.AfterFunc(r.ctx, func() { conn.(io.Closer).Close() })
	defer spare()
	r.SetVersion(version)
	if _, err := conn.Write(formatter.AppendRequest(nil, r.Request, 0)); err != nil {
		return nil, err
	}
	body, err := readResponse(conn)
	if err != nil {
		return nil, err
	}
	if !spare() {
		return nil, r.ctx.Err() // keeps the cut connection out of the Transport's pool
	}
	response, rest := r.ResponseKind(), kbin.Reader{Src: body}
	if response.IsFlexible() {
		kmsg.SkipTags(&rest)
	}
	return response, response.ReadFrom(rest.Src)
}

// fixedVersion keeps a request's own version in place of the Transport's choice.
type fixedVersion struct{ kmsg.Request }

func (fixedVersion) SetVersion(int16) {}
