package kafkaio

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

const (
	firstPause = 20 * time.Millisecond
	maxPause   = time.Second
	// Faults shorter than quietFor are routine and go unlogged. Longer ones
	// are logged once in warnEvery, however many calls they hold up.
	quietFor  = 2 * time.Second
	warnEvery = 10 * time.Second

	wrongCredentials      = "authentication failed: the broker refused the SASL username or password"
	wrongToken            = "authentication failed: the broker refused the SASL token"
	needlessSASL          = "the broker does not use SASL on this port (unset sasl.mechanism, or give its SASL port)"
	clientCertificateHint = "it may need a client certificate that it trusts (check tls.cert_file and tls.key_file)"
)

// permanent marks an error of our own that retrying cannot cure.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// retry calls try until it succeeds, fails for good or ctx ends. The action
// and its subject, such as "publish to" and a topic, prefix the error.
func (c *Client) retry(ctx context.Context, action, subject string, try func() error) error {
	start := time.Now()
	for attempt := 0; ctx.Err() == nil; attempt++ {
		err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		if !transient(err) {
			return fmt.Errorf("%s %s: %w", action, subject, explain(err))
		}
		if waited := time.Since(start); waited > quietFor && c.mayWarn() {
			c.log.Warn("waiting for Kafka", zap.String("to", action+" "+subject), zap.Duration("waited", waited), zap.Error(err))
		}
		pause(ctx, attempt)
	}
	return ctx.Err()
}

func (c *Client) mayWarn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.lastWarning) < warnEvery {
		return false
	}
	c.lastWarning = time.Now()
	return true
}

// pause sleeps for a jittered time that doubles with each attempt.
func pause(ctx context.Context, attempt int) {
	d := min(firstPause<<min(attempt, 10), maxPause)
	select {
	case <-time.After(d/2 + rand.N(d/2)):
	case <-ctx.Done():
	}
}

func transient(err error) bool {
	if errors.As(err, new(permanent)) || isTLSRefusal(err) {
		return false
	}
	code, ok := errors.AsType[kafka.Error](err)
	if !ok {
		return true // the network
	}
	switch code {
	case kafka.Unknown, kafka.BrokerNotAvailable, kafka.ReplicaNotAvailable,
		kafka.RebalanceInProgress, kafka.UnknownMemberId, kafka.IllegalGeneration:
		return true
	default:
		return code.Temporary()
	}
}

// isTLSRefusal reports whether either side rejected the other's handshake.
func isTLSRefusal(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" || errors.As(err, new(*tls.CertificateVerificationError))
}

// refusal is a broker's error in our words, which replace kafka-go's.
type refusal struct {
	text string
	code kafka.Error
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.code }

// check turns a response's error code into an error, or nil. A denial names
// the ACL that the request needs.
func check(code int16, detail, acl string) error {
	switch e := kafka.Error(code); {
	case code == 0:
		return nil
	case e == kafka.TopicAuthorizationFailed, e == kafka.GroupAuthorizationFailed, e == kafka.ClusterAuthorizationFailed:
		return refusal{fmt.Sprintf("permission denied: this user needs %s (%s)", acl, e.Title()), e}
	case e == kafka.TransactionalIDAuthorizationFailed:
		return refusal{fmt.Sprintf("permission denied: this user needs Write on the transactional id (%s)", e.Title()), e}
	case detail != "":
		return refusal{e.Title() + ": " + detail, e}
	default:
		return e
	}
}

// IsDenied reports whether an error is a broker's refusal of access to a topic.
func IsDenied(err error) bool { return errors.Is(err, kafka.TopicAuthorizationFailed) }

// explain adds the way out to a failure to connect.
func explain(err error) error {
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("the broker's certificate is not trusted (check tls.ca_file and the broker's name): %w", err)
	case isTLSRefusal(err):
		return fmt.Errorf("the broker refused the TLS handshake: %s: %w", clientCertificateHint, err)
	case errors.Is(err, kafka.SASLAuthenticationFailed):
		return refusal{wrongCredentials, kafka.SASLAuthenticationFailed}
	case errors.Is(err, kafka.UnsupportedSASLMechanism):
		return refusal{"the broker does not offer this SASL mechanism (check sasl.mechanism)", kafka.UnsupportedSASLMechanism}
	case errors.Is(err, kafka.IllegalSASLState):
		return refusal{needlessSASL, kafka.IllegalSASLState}
	}
	return err
}
