package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
)

// usedShare is the part of a SASL session in which requests are sent. The rest
// is for the last of them to reach the broker.
const usedShare = 0.75

// errRetired says that a request was not sent, and needs another connection.
var errRetired = errors.New("the connection's SASL session is about to end")

// An authenticator does SASL on new connections. kafka-go's Transport would
// discard the session's lifetime, and can take a lost connection for a refusal.
type authenticator struct {
	mechanism sasl.Mechanism
	worked    atomic.Bool // a broker has accepted the credentials
}

// authenticate returns the connection to use in place of conn. ctx must have a deadline.
func (a *authenticator) authenticate(ctx context.Context, conn net.Conn) (net.Conn, error) {
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return nil, err
	}
	start := time.Now()
	lifetime, err := a.converse(ctx, protocol.NewConn(conn, clientID))
	if err != nil {
		return nil, err
	}
	a.worked.Store(true)
	if lifetime > 0 {
		conn = &session{Conn: conn, retireAt: start.Add(time.Duration(usedShare * float64(lifetime)))}
	}
	return conn, conn.SetDeadline(time.Time{})
}

// converse returns the lifetime of the session, or zero if it has no end.
func (a *authenticator) converse(ctx context.Context, conn *protocol.Conn) (time.Duration, error) {
	steps, message, err := a.mechanism.Start(ctx)
	if err == nil {
		err = a.handshake(conn)
	}
	for err == nil {
		var r *saslauthenticate.Response
		if r, err = call[*saslauthenticate.Response](conn, &saslauthenticate.Request{AuthBytes: message}); err != nil {
			return 0, fmt.Errorf("SASL authentication was cut short: %w", err)
		}
		if p, ok := steps.(presentation); ok && kafka.Error(r.ErrorCode) == kafka.SASLAuthenticationFailed {
			return 0, p.refused(r.ErrorMessage)
		}
		if err := check(r.ErrorCode, "", ""); err != nil {
			return 0, err
		}
		var done bool
		if done, message, err = steps.Next(ctx, r.AuthBytes); done && err == nil {
			const longest = 365 * 24 * time.Hour // any longer might overflow
			return time.Duration(min(r.SessionLifetimeMs, longest.Milliseconds())) * time.Millisecond, nil
		}
	}
	return 0, err
}

// handshake agrees on the versions of requests, and on the mechanism.
func (a *authenticator) handshake(conn *protocol.Conn) error {
	offered, err := call[*apiversions.Response](conn, &apiversions.Request{})
	if err != nil {
		return err
	}
	versions := map[protocol.ApiKey]int16{}
	for _, k := range offered.ApiKeys {
		key := protocol.ApiKey(k.ApiKey)
		versions[key] = key.SelectVersion(k.MinVersion, k.MaxVersion)
	}
	conn.SetVersions(versions)
	r, err := call[*saslhandshake.Response](conn, &saslhandshake.Request{Mechanism: a.mechanism.Name()})
	if err != nil {
		return err
	}
	return check(r.ErrorCode, "", "")
}

func call[R any](conn *protocol.Conn, request protocol.Message) (R, error) {
	message, err := conn.RoundTrip(request)
	response, _ := message.(R)
	return response, err
}

// A session is a connection that the broker will cut at the first request after
// some time (KIP-368), and that starts no request when that is near. Unlike
// authenticating again, a new connection may follow at once, and as another principal.
//
// It relies on the Transport to read each response before it writes the next request.
type session struct {
	net.Conn
	retireAt time.Time
	writing  bool // a request has begun
	requests int
}

func (s *session) Read(p []byte) (int, error) {
	s.writing = false
	return s.Conn.Read(p)
}

func (s *session) Write(p []byte) (int, error) {
	// However short the session, it carries the Transport's ApiVersions and the request that it was opened for.
	const leastRequests = 2
	if !s.writing {
		if s.requests >= leastRequests && time.Now().After(s.retireAt) {
			return 0, errRetired
		}
		s.writing = true
		s.requests++
	}
	return s.Conn.Write(p)
}
