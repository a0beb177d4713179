package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"go.uber.org/zap"
)

const (
	// renewOpaqueEvery is for tokens of unknown life. Amazon MSK's, which are such, last 15 minutes.
	renewOpaqueEvery = time.Minute
	// A source of tokens is asked at most once in leastRenewalPause. While it
	// fails the pause doubles, up to mostRenewalPause, so that a fleet does not swamp it.
	leastRenewalPause = 250 * time.Millisecond
	mostRenewalPause  = 8 * time.Second
)

// bearer is the OAUTHBEARER mechanism (RFC 7628), with its current token.
type bearer struct {
	source   OAuth
	renewNow chan struct{}

	mu    sync.Mutex
	token token
	fault error // of the last renewal
	// inDoubt says that a broker has refused a token, or none has seen one, and none has accepted one since.
	inDoubt   bool
	doubtedAt time.Time
}

// newBearer gets the first token.
func newBearer(ctx context.Context, source OAuth) (*bearer, error) {
	first, err := source.fetch(ctx)
	return &bearer{source: source, renewNow: make(chan struct{}, 1), token: first, inDoubt: true}, err
}

// cached is false for a file, which costs little to read for each connection.
func (b *bearer) cached() bool { return b.source.TokenFile == "" }

// renew replaces the token when half of what remained of its life has passed, until
// ctx ends. So no connection waits for the source, which may be slower than a heartbeat can bear.
func (b *bearer) renew(ctx context.Context, log *zap.Logger) {
	var warned time.Time
	for least := leastRenewalPause; b.cached(); {
		var due time.Duration
		if b.fault == nil { // only this goroutine writes it, and the token
			due = renewOpaqueEvery
			if !b.token.expires.IsZero() {
				due = time.Until(b.token.expires) / 2
			}
		}
		if !lasts(ctx, least) {
			return
		}
		select {
		case <-time.After(due - least):
		case <-b.renewNow:
		case <-ctx.Done():
			return
		}
		next, err := b.source.fetch(ctx)
		b.mu.Lock()
		if b.fault = err; err == nil {
			b.token, least = next, leastRenewalPause
		} else {
			least = min(2*least, mostRenewalPause)
		}
		b.mu.Unlock()
		if err != nil && ctx.Err() == nil && time.Since(warned) > warnEvery {
			warned = time.Now()
			log.Warn("could not renew the SASL token: work pauses if it expires", zap.Error(err))
		}
	}
}

// current returns a token that is not known to have expired.
func (b *bearer) current(ctx context.Context) (token, error) {
	if !b.cached() {
		return b.source.fetch(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.token.expired() {
		return b.token, nil
	}
	b.hurry() // timers stand still while a machine sleeps
	return token{}, b.unrenewed("the SASL token has expired")
}

func (b *bearer) hurry() {
	select {
	case b.renewNow <- struct{}{}:
	default:
	}
}

// unrenewed says why a token that is of no more use is still the current one.
// The error is permanent if the source has refused to give another. b.mu must be held.
func (b *bearer) unrenewed(state string) error {
	if b.fault != nil {
		return fmt.Errorf("%s, and was not renewed: %w", state, b.fault)
	}
	return fmt.Errorf("%s, and is being renewed", state)
}

func (*bearer) Name() string { return "OAUTHBEARER" }

func (b *bearer) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	t, err := b.current(ctx)
	fields := slices.Concat([]string{"n,,", "auth=Bearer " + t.value}, b.source.Extensions, []string{"\x01"})
	return presentation{b, t}, []byte(strings.Join(fields, "\x01")), err
}

// A presentation is one token, sent on one connection.
type presentation struct {
	bearer *bearer
	token  token
}

// Next takes any challenge for a refusal, as which it is defined.
func (p presentation) Next(_ context.Context, challenge []byte) (done bool, _ []byte, _ error) {
	if len(challenge) > 0 {
		return false, nil, p.refused(string(challenge))
	}
	p.bearer.mu.Lock()
	defer p.bearer.mu.Unlock()
	p.bearer.inDoubt = false
	return true, nil, nil
}

// refused returns the error for a broker's refusal. A token may have expired or been
// revoked without our knowing, so after one has worked it takes the refusal of a new one to be permanent.
func (p presentation) refused(reason string) error {
	b := p.bearer
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.inDoubt {
		b.inDoubt, b.doubtedAt = true, time.Now()
	}
	state := fmt.Sprintf("%s (%.300s)", wrongToken, strings.ReplaceAll(reason, p.token.value, "the token"))
	if p.token.asked.After(b.doubtedAt) {
		return permanent{errors.New(state)}
	}
	b.hurry()
	return b.unrenewed(state)
}
