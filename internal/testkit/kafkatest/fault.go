package kafkatest

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Request is a kind of request.
type Request = kmsg.Key

// The requests that delivery rests on.
const (
	Fetch   = kmsg.Fetch
	Produce = kmsg.Produce
	Commit  = kmsg.OffsetCommit
)

// Fault fails one request from kafka-go by cutting its connection.
type Fault struct {
	Request Request
	Topic   string // count only requests that name this topic; "" counts all
	N       int    // which request from now on, counting from 1
	// Applied lets the broker carry the request out, and loses only the answer.
	// Otherwise the broker never sees the request.
	Applied bool
	// Then, if set, runs before the client learns of the failure. Stopping the
	// client here turns a fault that it would retry into a crash.
	Then func()
}

type trap struct {
	Fault
	hit chan struct{}
}

func (t *trap) spring() {
	if t.Then != nil {
		t.Then()
	}
	close(t.hit)
}

// Fail arms a fault. The channel is closed when it has struck.
func (b *Broker) Fail(f Fault) <-chan struct{} {
	t := &trap{f, make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.traps = append(b.traps, t)
	return t.hit
}

// Stall refuses all writes to a topic, as if it were short of replicas, until
// resume is called.
func (b *Broker) Stall(topic string) (resume func()) {
	return b.Fault(kfake.Fault{Keys: []kmsg.Key{Produce}, Topic: topic, Err: kerr.NotEnoughReplicas, Count: -1}).Remove
}

// count counts a request against the armed faults, and returns those now due.
func (b *Broker) count(request []byte) (due []*trap) {
	kind := Request((&kbin.Reader{Src: request}).Int16())
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.traps {
		if t.Request == kind && (t.Topic == "" || bytes.Contains(request, kbin.AppendString(nil, t.Topic))) {
			if t.N--; t.N == 0 {
				due = append(due, t)
			}
		}
	}
	return due
}

type listener struct {
	net.Listener
	broker *Broker
}

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, broker: l.broker}, nil
}

// conn is the broker's end of a connection, read a whole request at a time.
type conn struct {
	net.Conn
	broker *Broker
	unread bytes.Buffer
	opaque bool                    // not plain Kafka: TLS, say
	due    atomic.Pointer[[]*trap] // to strike in place of the next answer
}

func (c *conn) Read(p []byte) (int, error) {
	if c.unread.Len() > 0 {
		return c.unread.Read(p)
	}
	if c.opaque {
		return c.Conn.Read(p)
	}
	if _, err := io.CopyN(&c.unread, c.Conn, 4); err != nil {
		return 0, err
	}
	const maxRequest = 100 << 20
	size := binary.BigEndian.Uint32(c.unread.Bytes())
	if c.opaque = size > maxRequest; c.opaque {
		return c.unread.Read(p)
	}
	if _, err := io.CopyN(&c.unread, c.Conn, int64(size)); err != nil {
		return 0, err
	}
	if due := c.broker.count(c.unread.Bytes()[4:]); len(due) > 0 {
		if !due[0].Applied {
			c.unread.Reset()
			return 0, c.strike(due)
		}
		c.due.Store(&due)
	}
	return c.unread.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	if due := c.due.Swap(nil); due != nil {
		return 0, c.strike(*due)
	}
	return c.Conn.Write(p)
}

func (c *conn) strike(due []*trap) error {
	for _, t := range due {
		t.spring()
	}
	c.Close()
	return net.ErrClosed
}
