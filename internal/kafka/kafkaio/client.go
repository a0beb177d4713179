// Package kafkaio is the worker's access to Kafka, built on segmentio/kafka-go.
//
// Every call retries transient faults (a broker restart, a leader change, a
// topic too new to be known) until its context ends, so an error is either the
// context's or permanent.
//
// It uses kafka-go's Transport but not its Reader, Writer or ConsumerGroup. The
// Reader returns aborted records, stalls or panics on batches that compaction
// has emptied, skips lost offsets in silence and decompresses without limit.
// The Writer lingers, and carries on after a batch has failed. The ConsumerGroup
// abandons its member when a join fails, and takes an offset that it could not
// read for none.
package kafkaio

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

const (
	clientID       = "otstream"
	dialPatience   = 8 * time.Second
	connectTimeout = 5 * time.Second
)

// Options say how to reach a cluster.
type Options struct {
	Brokers  []string // host:port
	Security Security
	Log      *zap.Logger // nil logs nothing
	// MessageBytes is the largest message that a compressed batch may hold. It may be zero.
	MessageBytes int
}

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	brokers   []string
	addr      net.Addr
	transport *kafka.Transport
	log       *zap.Logger
	producers idleProducers
	unpacker  *unpacker
	tls       *tls.Config     // nil without TLS
	sasl      *authenticator  // nil without SASL
	open      context.Context // ends at Close, and every connection with it
	hangUp    context.CancelFunc
	throttles throttles
	renewing  sync.WaitGroup

	mu          sync.Mutex
	leaders     map[string][]int32 // by topic, then partition
	topics      map[string]Topic
	lastWarning time.Time
}

// Dial connects to a cluster and checks that a broker answers. It gives up
// after about ten seconds, or at once on a fault that waiting cannot cure.
func Dial(ctx context.Context, o Options) (*Client, error) {
	if len(o.Brokers) == 0 {
		return nil, errors.New("no brokers given")
	}
	for _, b := range o.Brokers {
		_, port, _ := net.SplitHostPort(b)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || strings.Contains(b, ",") {
			return nil, fmt.Errorf("broker %q is not of the form host:port", b)
		}
	}
	tlsConfig, err := o.Security.tlsConfig()
	if err != nil {
		return nil, err
	}
	mechanism, err := o.Security.mechanism(ctx)
	if err != nil {
		return nil, err
	}
	if o.Log == nil {
		o.Log = zap.NewNop()
	}
	open, hangUp := context.WithCancel(context.Background())
	c := &Client{
		open:     open,
		hangUp:   hangUp,
		tls:      tlsConfig,
		brokers:  o.Brokers,
		unpacker: newUnpacker(o.MessageBytes),
		addr:     kafka.TCP(o.Brokers...),
		transport: &kafka.Transport{
			ClientID:    clientID,
			DialTimeout: connectTimeout,
			// The transport tracks only the brokers. Leaders are looked up on
			// demand, which sees a new topic or leader at once and spares a
			// large cluster from listing all its topics every few seconds.
			MetadataTopics: []string{},
			MetadataTTL:    3 * time.Second,
		},
		log:     o.Log,
		leaders: map[string][]int32{},
		topics:  map[string]Topic{},
	}
	c.transport.Dial = c.connect
	if mechanism != nil {
		c.sasl = &authenticator{mechanism: mechanism}
	}
	if b, ok := mechanism.(*bearer); ok {
		c.renewing.Go(func() { b.renew(open, c.log) })
	}
	if err := c.greet(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the client's connections. Calls must have returned first. The transport
// closes only the idle ones: after a cancelled call it goes on waiting for the response.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	c.hangUp()
	c.renewing.Wait()
}
