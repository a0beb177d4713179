package kafkaio

import (
	"context"
	"io"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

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

// askCoordinator is like ask, for requests that the broker may hold for as long
// as a rebalance takes.
func askCoordinator[R kmsg.Response](ctx context.Context, c *Client, coordinator int32, timeout time.Duration, request kmsg.Request) (response R, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	e := &exchange{Message: groupRequest{ctx, request}, broker: coordinator}
	if _, err := c.transport.RoundTrip(ctx, c.addr, e); err != nil {
		return response, err
	}
	return e.response.(R), nil
}

// groupRequest uses kmsg's types, since kafka-go's reads a heartbeat's error
// code from the wrong place.
type groupRequest struct {
	ctx context.Context
	kmsg.Request
}

func (r groupRequest) ApiKey() protocol.ApiKey { return protocol.ApiKey(r.Key()) } //nolint:revive // kafka-go's spelling

// exchange cuts the connection when the context ends. The Transport would go on
// waiting for the response.
func (r groupRequest) exchange(conn io.ReadWriter, version int16) (any, error) {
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
