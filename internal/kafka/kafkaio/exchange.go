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
}

func (e *exchange) Broker(protocol.Cluster) (protocol.Broker, error) {
	return protocol.Broker{ID: e.broker}, nil
}

func (e *exchange) Required(versions map[protocol.ApiKey]int16) bool {
	e.version = versions[e.ApiKey()]
	return true
}

// RawExchange has the connection to itself, so any correlation id serves.
func (e *exchange) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	var err error
	if r, ok := e.Message.(ownRequest); ok {
		e.response, err = r.exchange(conn, e.version)
		return e, err
	}
	if e.ApiKey() != protocol.Fetch {
		e.response, err = protocol.RoundTrip(conn, e.version, 0, clientID, e.Message)
		return e, err
	}
	if err = protocol.WriteRequest(conn, e.version, 0, clientID, e.Message); err != nil {
		return nil, err
	}
	body, err := readResponse(conn)
	if err != nil {
		return nil, err
	}
	// Unlike kafka-go's, this type leaves the batches as bytes.
	response := &fetchResponse{kmsg.FetchResponse{Version: e.version}, body}
	e.response = response
	return e, response.ReadFrom(body)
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

// ask sends a request to a broker once and returns the response, of type R.
func ask[R any](ctx context.Context, c *Client, broker int32, request protocol.Message) (response R, err error) {
	timeout := requestTimeout
	if f, ok := request.(*fetch.Request); ok {
		timeout += time.Duration(f.MaxWaitTime) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return roundTrip[R](ctx, c, broker, request)
}

// roundTrip sends a request on the first connection that is not retired.
func roundTrip[R any](ctx context.Context, c *Client, broker int32, request protocol.Message) (response R, err error) {
	for {
		e := &exchange{Message: request, broker: broker}
		switch _, err := c.transport.RoundTrip(ctx, c.addr, e); {
		case err == nil:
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
