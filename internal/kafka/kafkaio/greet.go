package kafkaio

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/metadata"
)

const probeTimeout = time.Second

// ErrUnreachable reports that Dial has given up.
var ErrUnreachable = errors.New("no Kafka broker answered")

// greet waits for the cluster to answer, and explains why if it does not.
func (c *Client) greet(parent context.Context) error {
	ctx, cancel := context.WithTimeout(parent, dialPatience)
	defer cancel()
	where := strings.Join(c.brokers, ",")
	var last error
	for attempt := 0; ctx.Err() == nil; attempt++ {
		err := c.reach(ctx)
		switch {
		case err == nil:
			return nil
		case !transient(err):
			return fmt.Errorf("connect to %s: %w", where, explain(err))
		case last == nil || !errors.Is(err, context.DeadlineExceeded):
			last = err
		}
		// One dropped connection may be a restart; three are a refusal, unless the credentials have worked.
		accepted := c.sasl != nil && c.sasl.worked.Load()
		if cause := c.diagnose(ctx, attempt >= 2 && hungUp(err) && !accepted); cause != "" {
			return fmt.Errorf("connect to %s: %s", where, cause)
		}
		c.transport.CloseIdleConnections() // forget the failed attempt's empty list of brokers
		pause(ctx, attempt+2)
	}
	if err := parent.Err(); err != nil {
		return errors.Join(err, last)
	}
	// Not wrapped: the deadline that passed is not the caller's.
	return fmt.Errorf("%w at %s within %s: %s", ErrUnreachable, where, dialPatience, last.Error())
}

// reach asks a given broker for the cluster's brokers, then one of those.
func (c *Client) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout) // leaves time to diagnose
	defer cancel()
	request := &metadata.Request{TopicNames: []string{}}
	cluster, err := ask[*metadata.Response](ctx, c, anyBroker, request)
	if err != nil {
		return err
	}
	err = errors.New("the cluster has no live broker")
	for _, b := range cluster.Brokers {
		if _, err = ask[*metadata.Response](ctx, c, b.NodeID, request); err == nil {
			break
		}
		err = fmt.Errorf("the cluster advertises %s, which does not answer (check its advertised.listeners): %w",
			net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), err)
	}
	return err
}

// diagnose names a mismatch between our security settings and a broker's, or
// returns "". Brokers signal these only by hanging up, so it sees what each
// answers without credentials, with and without TLS.
func (c *Client) diagnose(ctx context.Context, refused bool) string {
	config, sasl := c.tls, c.sasl != nil
	for _, broker := range c.brokers {
		err := probe(ctx, broker, nil, &apiversions.Request{})
		if config != nil {
			if err == nil {
				return "the broker does not use TLS on this port (unset the tls settings, or give its TLS port)"
			}
			err = probe(ctx, broker, config, &apiversions.Request{})
		} else if err != nil {
			if err := probe(ctx, broker, &tls.Config{}, &apiversions.Request{}); err == nil || isTLSRefusal(err) {
				return "the broker expects TLS (set tls.enabled)"
			}
		}
		if refused && config != nil && hungUp(err) {
			return "the broker hung up during the TLS handshake: " + clientCertificateHint
		}
		if !refused || err != nil {
			continue
		}
		switch err := probe(ctx, broker, config, &metadata.Request{TopicNames: []string{}}); {
		case err == nil && sasl:
			return needlessSASL
		case hungUp(err) && sasl:
			if _, ok := c.sasl.mechanism.(*bearer); ok {
				return wrongToken
			}
			return wrongCredentials
		case hungUp(err):
			return "the broker expects SASL authentication (set sasl.mechanism and its credentials)"
		}
	}
	return ""
}

// probe sends version 1 of a request, without authenticating.
func probe(ctx context.Context, broker string, config *tls.Config, request protocol.Message) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if config != nil {
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, err = protocol.RoundTrip(conn, 1, 0, clientID, request)
	return err
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
