package kafkaio

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	anyBroker = -1
	// A broker may work on a request for brokerTimeout. We give it up, and
	// the connection with it, after requestTimeout.
	brokerTimeout  = 10 * time.Second
	requestTimeout = 15 * time.Second
	// maxResponse is well above the 100 MiB that brokers accept by default.
	maxResponse = 256 << 20
)

var errEmptyResponse = errors.New("the broker's response left out what was asked for")

// errAnswered ends the wait for a request that has its response.
var errAnswered = errors.New("answered")

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))

// An ownRequest writes itself and reads its response.
type ownRequest interface {
	exchange(conn io.ReadWriter, version int16) (any, error)
}

// exchange carries one request through kafka-go's Transport to a broker of our
// choosing, past the Transport's cached metadata and its decoding of batches.
type exchange struct {
	protocol.Message // the request
	broker           int32
	version          int16
	response         any
	client           *Client
	answered         context.CancelCauseFunc // lets the caller go
}

func (e *exchange) Broker(protocol.Cluster) (protocol.Broker, error) {
	return protocol.Broker{ID: e.broker}, nil
}

func (e *exchange) Required(versions map[protocol.ApiKey]int16) bool {
	e.version = versions[e.ApiKey()]
	return true
}

// RawExchange keeps a throttled connection from the Transport for as long as the broker
// ignores it. The next request on it, which may be a heartbeat, would time out.
func (e *exchange) RawExchange(conn io.ReadWriter) (_ protocol.Message, err error) {
	if e.response, err = e.send(conn); err != nil {
		return nil, err
	}
	if d := e.client.throttles.note(quota{e.broker, e.ApiKey()}, e.response, e.client.log); d > 0 {
		e.answered(errAnswered)
		lasts(e.client.open, d)
	}
	return e, nil
}

// send has the connection to itself, so any correlation id serves.
func (e *exchange) send(conn io.ReadWriter) (any, error) {
	if r, ok := e.Message.(ownRequest); ok {
		return r.exchange(conn, e.version)
	}
	if e.ApiKey() != protocol.Fetch {
		return protocol.RoundTrip(conn, e.version, 0, clientID, e.Message)
	}
	if err := protocol.WriteRequest(conn, e.version, 0, clientID, e.Message); err != nil {
		return nil, err
	}
	body, err := readResponse(conn)
	if err != nil {
		return nil, err
	}
	// Unlike kafka-go's, this type leaves the batches as bytes.
	response := &fetchResponse{kmsg.FetchResponse{Version: e.version}, body}
	return response, response.ReadFrom(body)
}

// readResponse returns what follows the correlation id, in pooled memory.
func readResponse(conn io.Reader) ([]byte, error) {
	var head [8]byte // size, correlation id
	if _, err := io.ReadFull(conn, head[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[:]) - 4
	if size > maxResponse {
		return nil, permanent{fmt.Errorf("a response of %d bytes is over the limit of %d", size, maxResponse)}
	}
	body := pool.Get(int(size))
	_, err := io.ReadFull(conn, body)
	return body, err
}

// fetchResponse is a response with the pooled bytes that it refers to.
type fetchResponse struct {
	kmsg.FetchResponse
	body []byte
}

// ask sends a request to a broker once and returns the response, of type R. It first
// waits out any throttle, and repeats a fetch that a throttle has left empty.
func ask[R any](ctx context.Context, c *Client, broker int32, request protocol.Message) (response R, err error) {
	timeout := requestTimeout
	if f, ok := request.(*fetch.Request); ok {
		timeout += time.Duration(f.MaxWaitTime) * time.Millisecond
	}
	for {
		if p, ok := request.(*produceRequest); !ok || !p.waited {
			if err := c.throttles.wait(ctx, quota{broker, request.ApiKey()}); err != nil {
				return response, err
			}
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		response, err = roundTrip[R](limited, c, broker, request)
		cancel()
		if r, ok := any(response).(*fetchResponse); err != nil || !ok || r.ThrottleMillis <= 0 || len(r.Topics) > 0 {
			return response, err
		}
		// A broker withholds a response that would exceed the quota, and one
		// that takes most of the quota may never fit beside our other fetches.
		if f, ok := request.(*fetch.Request); ok {
			f.MaxBytes = max(f.MaxBytes/2, 1)
		}
	}
}

// roundTrip sends a request on the first connection that is not retired.
func roundTrip[R any](ctx context.Context, c *Client, broker int32, request protocol.Message) (response R, err error) {
	ctx, answered := context.WithCancelCause(ctx)
	defer answered(nil)
	for {
		e := &exchange{Message: request, broker: broker, client: c, answered: answered}
		switch _, err := c.transport.RoundTrip(ctx, c.addr, e); {
		case err == nil, errors.Is(context.Cause(ctx), errAnswered):
			return e.response.(R), nil
		case !errors.Is(err, errRetired):
			return response, err
		}
	}
}

// lookUp asks for a topic's leaders, one per partition, and remembers them.
func (c *Client) lookUp(ctx context.Context, topic string) ([]int32, error) {
	r, err := ask[*metadata.Response](ctx, c, anyBroker, &metadata.Request{TopicNames: []string{topic}})
	if err != nil {
		return nil, err
	}
	if len(r.Topics) != 1 {
		return nil, errEmptyResponse
	}
	t := r.Topics[0]
	if err := check(t.ErrorCode, "", "Describe on the topic"); err != nil {
		return nil, err
	}
	leaders := make([]int32, len(t.Partitions))
	for _, p := range t.Partitions {
		if p.PartitionIndex < 0 || int(p.PartitionIndex) >= len(leaders) {
			return nil, errEmptyResponse
		}
		leaders[p.PartitionIndex] = p.LeaderID
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaders[topic] = leaders
	return leaders, nil
}

// atLeader retries try against a partition's leader, which it looks up afresh
// after each failure.
func (c *Client) atLeader(ctx context.Context, action, topic string, partition int, try func(leader int32) error) error {
	if partition < 0 {
		return fmt.Errorf("%s %s: partition %d is negative", action, topic, partition)
	}
	c.mu.Lock()
	leaders := c.leaders[topic]
	c.mu.Unlock()
	return c.retry(ctx, action, topic, func() (err error) {
		if partition >= len(leaders) || leaders[partition] < 0 {
			if leaders, err = c.lookUp(ctx, topic); err != nil {
				return err
			}
		}
		switch {
		case partition >= len(leaders):
			err = kafka.UnknownTopicOrPartition
		case leaders[partition] < 0:
			err = kafka.LeaderNotAvailable
		default:
			err = try(leaders[partition])
		}
		leaders = nil
		return err
	})
}
